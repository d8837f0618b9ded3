# @package _global_
# DQN with every switch on. dqn.yaml explains each.
defaults: [dqn, _self_]
learner:
  double: true
  dueling: true
  noisy: true
  quantiles: 8
training:
  priority: 0.5
