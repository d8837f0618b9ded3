# Any Gymnasium environment: give task.id.
defaults: [auto, _self_]
name: gym
id: null
