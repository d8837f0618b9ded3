# For stage=rl: a reward that stage=irl saved.
_target_: pipeline.rewards.saved.SavedRewardChoice
path: null # A reward.pt
