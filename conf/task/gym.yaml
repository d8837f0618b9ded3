# Any Gymnasium environment with continuous actions: give task.id.
defaults: [auto, _self_]
name: gym
id: null
