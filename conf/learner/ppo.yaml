# @package _global_
# Proximal policy optimisation. a2c.yaml explains the rest.
defaults: [a2c, _self_]
learner:
  _target_: pipeline.learners.ppo.PpoSettings
  critic_lr: 2e-3
  target: gae
  trace: 0.9
  fragment_steps: 32
  entropy_weight: 0.001
  epochs: 8 # Passes over each fragment.
  batch_size: 256
  clip: 0.2 # An action's chance gains nothing from changing by more than this share.
training:
  envs: 16
  discount: 0.97
