# @package _global_
# A2C in worker processes that share its weights and optimiser. a2c.yaml explains each.
defaults: [a2c, _self_]
learner:
  workers: 2
