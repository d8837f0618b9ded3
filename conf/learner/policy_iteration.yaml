# For stage=plan. value_iteration.yaml explains each.
defaults: [value_iteration, _self_]
rule: policy_iteration
