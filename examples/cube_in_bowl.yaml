goal: Pick up the cube, put it in the bowl and lift the hand clear.
scene: cube_in_bowl.xml
robot: so101
actions: joints
start:
  cube: {x: [0.17, 0.25], y: [-0.11, -0.02], yaw: [-30, 30]}
  bowl: {x: [0.17, 0.23], y: [0.06, 0.12]}
success:
  cube: {near: bowl, within: 0.035, z: [0, 0.025], resting: true, hand_away: 0.035}
