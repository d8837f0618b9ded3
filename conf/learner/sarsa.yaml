# SARSA in a table: it learns the value of its own exploring. q_learning.yaml explains each.
defaults: [q_learning, _self_]
rule: sarsa
first_epsilon: 0.1
rate_decay: 0.4
