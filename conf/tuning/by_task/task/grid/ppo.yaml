# @package _global_
# A maze rewards so seldom that a policy must stay random for longer.
learner:
  entropy_weight: 0.15
  epochs: 4
  trace: 0.9
