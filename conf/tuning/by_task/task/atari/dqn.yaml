# @package _global_
# A stack of frames is 28 kB, and an update costs as much as many steps.
steps: 800000
episodes: 10
reward:
  clip: 1
learner:
  hidden: 256
  image_side: 48 # Half the size, for a quarter of the work.
  last_epsilon: 0.02
  lr: 2.5e-4
  target_period: 250
training:
  batch_size: 32
  capacity: 50000
