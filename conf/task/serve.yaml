# Pick up a cup, pour it into a mug, and put it back.
defaults: [auto, _self_]
name: serve
id: Serve-v0
