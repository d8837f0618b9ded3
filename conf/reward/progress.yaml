# A discriminator of states whose labels say how far along a demo they lie, and a phase potential of good episodes.
# gail.yaml explains the rest.
defaults: [gail, _self_]
_target_: pipeline.rewards.progress.ProgressSettings
feature_penalty: 6e-3
steepness: 3 # Labels are progress to this power. Higher gives less for stopping short.
potential_steepness: 4 # The phase potential is e to this power higher at the goal than at a usual start.
distillation: # The network of reward.pt, which is fitted to the two once training is over.
  _target_: pipeline.rewards.distillation.DistillationSettings
  hidden: 128
  depth: 2 # These three are as in cloning/default.yaml.
  activation: relu
  network: null
  updates: 3000
