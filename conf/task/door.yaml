# Unlatch and open a door with gymnasium-robotics' Adroit hand. Success at any step counts.
defaults: [auto, _self_]
name: door
id: AdroitHandDoor-v1
horizon: 300
