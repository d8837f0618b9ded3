_target_: pipeline.learners.bc.CloningSettings
hidden: 128 # Width of the actor's two hidden layers.
updates: 1500
batch_size: 128
lr: 4e-3 # Falls to zero over the updates.
weight_decay: 0.1
input_noise: 0.02 # In deviations of each feature.
feature_penalty: 0.01 # Group lasso: makes the actor ignore the features that it does not need.
error_memory: 0.6 # How much of the demonstrator's error is taken to carry over to the next step.
