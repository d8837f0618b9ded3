# Q-learning in a table. dqn.yaml explains the exploration.
_target_: pipeline.learners.classic.tabular.TabularSettings
rule: q_learning
trace: 0 # Lambda: how far back eligibility traces carry an error.
rate_decay: 0.6 # An entry's step size is its visits to the minus this power.
least_rate: 0 # A floor under the step size.
bins: 4 # For each observed number that is not discrete.
exploration: epsilon_greedy
first_epsilon: 1
last_epsilon: 0.1
first_temperature: 1
last_temperature: 0.02
decay_share: 0.2
