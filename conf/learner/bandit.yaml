# An epsilon-greedy bandit is Q-learning in one state, with each value the mean of its rewards.
defaults: [q_learning, _self_]
rate_decay: 1
first_epsilon: 0.1
