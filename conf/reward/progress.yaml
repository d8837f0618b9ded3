# A discriminator of states whose labels say how far along a demo they lie, and a funnel of good episodes.
# gail.yaml explains the rest.
defaults: [gail, _self_]
_target_: pipeline.rewards.progress.ProgressSettings
feature_penalty: 6e-3
steepness: 3 # Labels are progress to this power. Higher pays less for stopping short.
funnel_steepness: 4 # The funnel pays e to this power more at the goal than at a usual start.
hardening: # The network of reward.pt, which is fitted to the two once training is over.
  _target_: pipeline.rewards.hardening.HardeningSettings
  hidden: 128
  updates: 3000
