# As td_evaluation, from the mean return after every visit.
defaults: [td_evaluation, _self_]
rule: mc_evaluation
rate_decay: 1
