# A discriminator of states, whose labels say how far along a demo they lie.
# gail.yaml explains the rest.
defaults: [gail, _self_]
_target_: pipeline.rewards.progress.ProgressSettings
updates: 30
feature_penalty: 2e-3
steepness: 3 # Labels are progress to this power. Higher gives less for stopping short.
distillation: # The network of reward.pt, fitted to the discriminator times a phase potential after training.
  _target_: pipeline.rewards.distillation.DistillationSettings
  hidden: 128
  depth: 2 # These three are as in cloning/default.yaml.
  activation: relu
  network: null
  updates: 3000
  steepness: 4 # The potential is e to this power higher at the goal than at a usual start.
