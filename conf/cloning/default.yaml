_target_: pipeline.learners.bc.CloningSettings
hidden: 128 # Width of the actor's hidden layers.
depth: 2 # How many there are.
activation: relu # Or silu, gelu, elu or tanh.
network: null # Your own module in their place, as module:Class. docs/extending.md shows how.
updates: null # Unset: one for each step of the demos, from 1500 to 8000. 0 starts IRL from a random policy.
batch_size: 128
lr: 4e-3 # Falls to zero over the updates.
weight_decay: 0.1
input_noise: 0.02 # In deviations of each feature.
feature_penalty: 0.01 # Group lasso: makes the actor ignore the features that it does not need. Less on clean demos.
error_memory: 0.6 # How much of the demonstrator's error is taken to carry over to the next step. Likewise.
history: 1 # How many observations the policy reads.
chunk: 1 # How many actions it predicts and carries out before it looks again.
modes: null # Components of a mixture, which keep it from averaging two good actions. Unset: one for each route.
candidates: 4 # The most clones to train. The learned goal test picks one.
vision: # The vision encoder, which reads images, where there are any.
  _target_: pipeline.learners.vision.VisionSettings
  updates: 12000
  batch_size: 64
  lr: 3e-3
  shift: 3 # Images are moved at random by up to this many pixels.
  caution: 8 # IRL pulls towards the clone this many times harder, as its reward sees only what the encoder tells.
