# A closer fit, for clean demos such as a trained policy's. task=gym starts from this.
defaults: [default, _self_]
updates: 3000
lr: 2e-3
