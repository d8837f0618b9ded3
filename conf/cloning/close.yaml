# A closer fit: 3,000 updates, at half the rate.
defaults: [default, _self_]
updates: 3000
lr: 2e-3
