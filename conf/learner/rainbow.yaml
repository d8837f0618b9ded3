# @package _global_
# DQN with every switch on. dqn.yaml explains each.
defaults: [dqn, _self_]
learner:
  double: true
  dueling: true
  noisy: true
  quantiles: 8
  first_epsilon: 0
  last_epsilon: 0
training:
  priority: 0.5
