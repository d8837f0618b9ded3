# @package _global_
defaults: [/tuning/by_reward/task/ddpg, _self_]
learner:
  temperature: 0.1
training:
  least_noise: 0
  most_noise: 0
