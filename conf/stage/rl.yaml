# @package _global_
defaults:
  - override /learner: sac
  - override /reward: task

stage:
  _target_: pipeline.stages.rl.run
  task: ${task}
  reward: ${reward}
  terms: ${shaping.terms}
  curiosity: ${curiosity}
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
