# Soft actor-critic. What it shares with DDPG is explained in ddpg.yaml.
defaults: [ddpg, _self_]
_target_: pipeline.learners.sac.SacSettings
target_noise: 0
temperature: 0.01 # The reward for a nat of entropy, at first.
temperature_rate: 2e-3 # How fast that changes to hold the entropy at its target. 0 fixes it.
target_entropy: -1 # Nats for each number of an action.
