# The control experiment: everything else as usual, with nothing to learn from the reward.
_target_: pipeline.rewards.constant.ConstantReward
value: 1
