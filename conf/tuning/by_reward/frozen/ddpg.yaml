# @package _global_
# A beginner on a saved reward has further to go. docs/rewards.md gives the reasons.
learner:
  actor_lr: ${if_set:${policy},2e-4,1e-3}
  anchor_rate: 1.5e-4
  warmup_updates: 500
  feature_penalty: 0
  averaging_rate: 0.005
training:
  round_steps: 1280
  discount: 0.95
  n_step: 1
  most_noise: 0
  jump_chance: 0.008
  updates_per_step: 0.4
  batch_size: 128
  priority: 0.6
  most_reward_scale: 20
  shaping: 1
