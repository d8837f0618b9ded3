# @package _global_
# Advantage actor-critic, for discrete or continuous actions.
learner:
  _target_: pipeline.learners.classic.policy_gradient.PolicyGradientSettings
  hidden: 64 # Width of the critic's hidden layers.
  depth: 2 # These three are as in cloning/default.yaml.
  activation: relu
  network: null
  actor_lr: 1e-3 # Both fall to zero over the run.
  critic_lr: 5e-3
  target: n_step # The critic's: td, n_step (to the fragment's end), monte_carlo (the episode's) or gae.
  trace: 0.95 # Lambda, for gae.
  fragment_steps: 32 # In each environment, between updates.
  workers: 0 # Processes that act and update by themselves.
  entropy_weight: 0.01
  parameter_noise: 4 # Early episodes add a random linear policy of this size to a new actor's logits.
  advantage_floor: 0.5 # Advantages are divided by their deviation, but by at least this. Values span about 10.
  spread: 0.5 # The first deviation of continuous actions, where 1 is half their range.
  clone_spread: 0.15 # The same when starting from a clone or a given policy.
  cloning_weight: 1 # Pull towards that policy.
training:
  envs: 8
  discount: 0.99
