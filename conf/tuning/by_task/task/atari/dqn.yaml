# @package _global_
# A stack of frames is 28 kB, and an update costs as much as many steps.
steps: 1000000
episodes: 10
reward:
  clip: 1
learner:
  hidden: 256
  lr: 2.5e-4
  target_period: 250
training:
  batch_size: 32
  capacity: 50000
