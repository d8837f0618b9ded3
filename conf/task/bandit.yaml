# One state and one pull. What is unset comes from a given file, or else is as in brackets.
defaults: [auto, _self_]
name: bandit
id: Bandit-v0
kwargs:
  arms: null # (10)
  layout: null # The seed of the arms' means (0).
