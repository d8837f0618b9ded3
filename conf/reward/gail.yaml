# GAIL: a discriminator of state and action. It leaves no reward.pt.
_target_: pipeline.rewards.gail.GailSettings
hidden: 64 # Width of the hidden layers.
depth: 2 # These three are as in cloning/default.yaml.
activation: relu
network: null
lr: 1e-3
batch_size: 128 # From the demos, and as many from the policy.
updates: 50 # In each round.
feature_penalty: 1e-3 # As in cloning.
