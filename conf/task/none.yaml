# Data from a real robot or another simulator. It can be inspected, cloned and exported.
defaults: [auto, _self_]
name: none
id: none
