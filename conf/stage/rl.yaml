# @package _global_
defaults:
  - override /learner: sac
  - override /reward: frozen

stage:
  _target_: pipeline.stages.rl.run
  task: ${task}
  reward: ${reward}
  demos: ${demos}
  max_demos: ${max_demos}
  policy: ${policy}
  hidden: ${cloning.hidden} # Of a new actor.
  learner: ${learner}
  training: ${training}
  steps: ${steps}
  episodes: ${episodes}
  seed: ${seed}
  device: ${device}
  report: ${report}

steps: 100000
learner: # A beginner has no good start to be held near, and further to go.
  actor_lr: ${if_set:${policy},2e-4,1e-3}
  cloning_weight: ${if_set:${policy},0.2,0}
  feature_penalty: 0
training:
  most_noise: 0
  jump_chance: 0.02
  shaping: 1
