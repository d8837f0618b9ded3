# One state and one pull.
defaults: [auto, _self_]
name: bandit
id: Bandit-v0
kwargs:
  arms: 10
  layout: 0 # The seed of the arms' means.
