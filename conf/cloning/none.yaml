# For stage=irl: start from a random policy.
defaults: [default, _self_]
updates: 0
