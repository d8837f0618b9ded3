# @package _global_
defaults:
  - override /learner: value_iteration
  - override /reward: task

stage:
  _target_: pipeline.stages.plan.run
  task: ${task}
  learner: ${learner}
  discount: ${training.discount}
  episodes: ${episodes}
  seed: ${seed}
