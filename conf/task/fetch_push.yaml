# @package _global_
# Push a block to a goal, with gymnasium-robotics' Fetch arm.
defaults: [auto@task, _self_]

steps: 100000
task:
  name: fetch_push
  id: FetchPush-v4
