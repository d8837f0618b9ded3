# @package _global_
# A beginner on a saved reward has further to go. docs/rewards.md gives the reasons.
learner:
  actor_lr: ${if_set:${policy},2e-4,1e-3}
  feature_penalty: 0
training:
  most_noise: 0
  jump_chance: 0.02
  shaping: 1
