# Pick a block up and hold it at a goal, with gymnasium-robotics' Fetch arm.
defaults: [auto, _self_]
name: fetch_pick
id: FetchPickAndPlace-v4
