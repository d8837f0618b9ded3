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
  cloning: # A new actor has the shape that a clone would.
    _target_: pipeline.nets.mlp.Architecture
    hidden: ${cloning.hidden}
    depth: ${cloning.depth}
    activation: ${cloning.activation}
    network: ${cloning.network}
  learner: ${learner}
  training: ${training}
  steps: ${steps}
  episodes: ${episodes}
  seed: ${seed}
  device: ${device}
  report: ${report}

steps: 100000
