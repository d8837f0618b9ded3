# @package _global_
# Unlatch and open a door with gymnasium-robotics' Adroit hand. Success at any step counts.
defaults: [auto@task, _self_]

steps: 200000
task:
  name: door
  id: AdroitHandDoor-v1
  horizon: 300
