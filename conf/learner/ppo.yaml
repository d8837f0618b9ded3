# @package _global_
# Proximal policy optimisation. a2c.yaml explains the rest.
defaults: [a2c, _self_]
learner:
  _target_: pipeline.learners.classic.ppo.PpoSettings
  actor_lr: 5e-4
  critic_lr: 2e-3
  target: gae
  entropy_weight: 0.001
  parameter_noise: 0
  advantage_floor: 1e-8
  epochs: 8 # Passes over each fragment.
  batch_size: 256
  clip: 0.2 # An action's chance gains nothing from changing by more than this share.
training:
  envs: 16
