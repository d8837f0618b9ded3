# The state values of policy=, which is a table, or else of acting at random. q_learning.yaml explains each.
defaults: [q_learning, _self_]
rule: td_evaluation
first_epsilon: 0
last_epsilon: 0
