# @package _global_
# Deep Q-learning, for discrete actions. rainbow.yaml turns every switch on.
learner:
  _target_: pipeline.learners.classic.dqn.DqnSettings
  hidden: 128 # Width of the hidden layers.
  depth: 2 # These three are as in cloning/default.yaml.
  activation: relu
  network: null
  lr: 1e-3 # Falls to zero in the second half.
  target_period: 40 # Updates between copies to the target network.
  double: false # The online network picks the next action, and the target network values it.
  dueling: false # A state's value and each action's advantage, apart.
  noisy: false # Noise on the last layer's weights.
  quantiles: 1 # More than one learns the distribution of the return.
  centred: false # A new network takes the mean of the first images away from all that it sees.
  cloning_weight: 0.1 # Pull towards a clone's or a given actor's choices.
  exploration: epsilon_greedy # Or softmax.
  first_epsilon: 1
  last_epsilon: 0.03
  first_temperature: 1 # Softmax's, in units of value.
  last_temperature: 0.02
  decay_share: 0.1 # Of the run, over which either falls from first to last.
training:
  envs: 8
  round_steps: 256
  updates_per_step: 0.25
  n_step: 5 # 1 is the first DQN, which takes several times the steps.
  discount: 0.99
