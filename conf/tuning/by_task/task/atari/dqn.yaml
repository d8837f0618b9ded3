# @package _global_
# For one core, where an update costs as much as a dozen steps.
steps: 300000
episodes: 10
task:
  kwargs:
    screen_size: 42 # Pixels each way. The usual 84 costs three times the time and four times the memory.
reward:
  clip: 1
learner:
  hidden: 256
  lr: 5e-4
  target_period: 250
  dueling: true
  centred: true
  last_epsilon: 0.01
training:
  envs: 4 # Steps reach replay when their episode ends, so more would keep it waiting.
  batch_size: 32
  capacity: 100000
  discount: 0.98
  priority: 0.5
