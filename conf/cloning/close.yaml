# A closer fit: more updates, at a lower rate.
defaults: [default, _self_]
updates: 3000
lr: 2e-3
