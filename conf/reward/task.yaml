# @package _global_
# For stage=rl: the environment's own reward.
reward:
  _target_: pipeline.rewards.base.TaskRewardChoice
  scale: 1 # Learners get it times this. At 0 they get only shaping terms and curiosity.
  clip: null # It is first clipped to this size. Reports show it as it is.
training:
  discount: 0.99
