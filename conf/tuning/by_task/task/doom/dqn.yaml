# @package _global_
# As for Atari, with a kill worth 1.
steps: 30000
reward:
  scale: 0.01
learner:
  hidden: 128
  lr: 5e-4
  target_period: 100
  first_temperature: 0.3
  last_temperature: 0.01
  decay_share: 0.3
training:
  envs: 4
  batch_size: 32
  capacity: 50000
