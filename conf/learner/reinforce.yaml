# @package _global_
# REINFORCE, with a learned baseline. a2c.yaml explains each.
defaults: [a2c, _self_]
learner:
  target: monte_carlo
  actor_lr: 2e-3
  parameter_noise: 0
  advantage_floor: 1e-8
training:
  envs: 1
