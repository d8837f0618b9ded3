# AIRL: a reward of the state and a shaping term. Needs learner=sac. gail.yaml explains the rest.
defaults: [gail, _self_]
_target_: pipeline.rewards.airl.AirlSettings
scale: 10 # Nats that the reward spans in the discriminator.
