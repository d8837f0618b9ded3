# Plain regression, for actions that are joint targets and not displacements. task=door starts from this.
defaults: [default, _self_]
feature_penalty: 0
error_memory: 0
