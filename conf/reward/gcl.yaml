# Guided cost learning. Needs learner=sac. gail.yaml explains the rest.
defaults: [gail, _self_]
_target_: pipeline.rewards.gcl.GclSettings
batch_size: 5 # Whole episodes.
updates: 20
scale: 5 # Nats that a step's cost spans.
smoothness: 1 # Penalty on changes in the cost's rate of change.
monotony: 1 # Penalty on a cost that rises along a demo.
