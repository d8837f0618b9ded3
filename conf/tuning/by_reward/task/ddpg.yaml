# @package _global_
# From nothing, on rewards of any size.
learner:
  actor_lr: ${if_set:${policy},2e-4,1e-3}
  critic_lr: 2e-3
  pessimism: 0.5
  saturation_penalty: 2e-4
  warmup_updates: 50
  feature_penalty: 0
  averaging_rate: 0.02
training:
  envs: 2
  round_steps: 200
  updates_per_step: 0.5
  least_noise: 0.1
  most_noise: 0.3
  n_step: 3
