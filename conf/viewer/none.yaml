# No viewer: stage=replay then only measures the drift.
defaults: [auto, _self_]
kind: none
