_target_: pipeline.training.loop.TrainingSettings
envs: null # How many step together. Unset: as many episodes as fit in a round, up to 16.
round_steps: 1000 # At most about this many steps pass between updates of the reward.
updates_per_step: 0.25
batch_size: 256
demo_share: 0.25 # Of each batch.
absorbing_weight: 0.1 # How often steps at the goal, or beyond saving, are replayed, where others are 1.
discount: null # Unset: from the demos' duration.
shaping: 0 # At 1, a step gets the rise in the reward and not its level. The best policy stays the same.
most_reward_scale: 1 # Rewards from replay are multiplied by up to this, so that the first episodes average 0.1 a step.
n_step: null # Rewards in each TD target from replay. Unset: from the demos' duration, or else 1.
priority: 0 # Prioritised replay: steps are drawn by their TD error to this power.
least_noise: 0 # Each environment explores with its own level of action noise, between these.
most_noise: 0.25
noise_memory: 0 # Correlation of the noise from one step to the next.
jump_chance: 0 # The most often that a number of an action is drawn afresh from its whole range.
capacity: 200000 # Steps that replay holds.
goal_streak: 70 # irl stops once this many episodes in a row pass the learned goal test, or late in the budget nearly so. 0 uses all of steps.
keep_better: true # Whether irl keeps the policy that it began with, if the goal test shows no gain.
