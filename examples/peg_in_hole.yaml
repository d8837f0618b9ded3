goal: Put the peg all the way into the hole.
scene: peg_in_hole.xml
robot: ur5e
start:
  hand: {x: [0.45, 0.55], y: [-0.1, 0.1], z: [0.2, 0.26]}
  peg: {held: true, z: -0.075}
  hole: {x: [0.42, 0.58], y: [-0.15, 0.15]}
success:
  peg: {near: hole, within: 0.005}
