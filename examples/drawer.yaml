goal: Take the drawer by its knob and pull it open.
scene: drawer.xml
robot: panda
start:
  hand: {x: [0.4, 0.55], y: [-0.15, 0.05], z: [0.2, 0.28], yaw: 90}
  cabinet: {x: [0.4, 0.6], y: [0.2, 0.3], yaw: [-20, 20]}
  slide: [0, 0.02]
success:
  slide: [0.12, 0.2]
