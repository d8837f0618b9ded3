# Push a block to a goal, with gymnasium-robotics' Fetch arm.
defaults: [auto, _self_]
name: fetch_push
id: FetchPush-v4
