# For episodes of hundreds of short steps.
defaults: [default, _self_]
round_steps: 2400
discount: 0.98
n_step: 5
most_noise: 0.15
