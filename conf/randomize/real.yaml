# What a policy should expect of a real arm. none.yaml explains each.
defaults: [none, _self_]
delay: [0, 0.2]
bias: 0.002
noise: 0.001
mass: 2
friction: 2
servo: 1.4
camera_shift: [0, 0.01]
camera_turn: [0, 2]
light: 0.3
colours: 0.2
