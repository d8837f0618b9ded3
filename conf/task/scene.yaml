# Your own robot and scene: give task.file.
defaults: [auto, _self_]
name: scene
id: Scene-v0
