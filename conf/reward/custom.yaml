# A reward of your own. docs/extending.md shows how to write one.
_target_: pipeline.rewards.base.CustomReward
factory: null # Its module:Class.
kwargs: {} # Further arguments, as in +reward.kwargs.penalty=10
