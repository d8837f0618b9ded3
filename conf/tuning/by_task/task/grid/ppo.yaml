# @package _global_
# A maze pays so seldom that a policy must stay random for longer, and look further ahead.
learner:
  entropy_weight: 0.15
  actor_lr: 5e-4
  epochs: 4
training:
  discount: 0.99
