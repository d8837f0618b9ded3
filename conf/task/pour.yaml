# Pour a cup into a mug.
defaults: [auto, _self_]
name: pour
id: Pour-v0
