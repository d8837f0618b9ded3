# @package _global_
defaults: [/tuning/by_reward/task/ddpg, _self_]
learner:
  temperature: 0.1
  saturation_penalty: 0 # Entropy does the same.
training:
  least_noise: 0
  most_noise: 0
