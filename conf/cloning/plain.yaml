# Plain regression: no lasso, and no drifting errors.
defaults: [default, _self_]
feature_penalty: 0
error_memory: 0
