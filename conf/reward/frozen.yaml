# For stage=rl: a reward that stage=irl saved.
_target_: pipeline.rewards.base.SavedRewardChoice
path: null # A reward.pt, or the folder of its run.
network: null # If it was learned with a custom network, that module:Class.
