# @package _global_
# Any Gymnasium environment: give task.id.
defaults:
  - auto@task
  - _self_
  - override /cloning: close

task:
  name: gym
  id: null
