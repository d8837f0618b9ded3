# @package _global_
# Any Gymnasium environment with continuous actions: give task.id.
defaults:
  - auto@task
  - _self_
  - override /cloning: close

task:
  name: gym
  id: null
