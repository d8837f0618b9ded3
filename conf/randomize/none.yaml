# The faults of a real arm, drawn anew for each episode. These values turn them off.
_target_: pipeline.common.faults.Faults
delay: [0, 0] # The least and most seconds by which actions arrive late.
bias: 0 # The most metres by which an object is misread for a whole episode, along each axis. 1 mm goes with 0.5 degrees.
noise: 0 # The deviation of a fresh error at each step, likewise. The arm's own joints get a tenth of both.
mass: 1 # Each object is up to this many times as heavy, or as light.
friction: 1 # The same for all friction.
servo: 1 # The same for the servos' stiffness and force limits.
camera_shift: [0, 0] # The least and most metres by which each camera is moved.
camera_turn: [0, 0] # The same in degrees.
light: 0 # The share by which light is brighter or dimmer, at most. Its direction changes too.
colours: 0 # The most by which each colour's red, green and blue change, out of 1.
