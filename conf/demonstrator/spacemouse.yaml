# A person with a 3Dconnexion SpaceMouse. Needs the spacemouse extra.
_target_: pipeline.teleop.spacemouse.SpaceMouse
dead_zone: 0.1 # The share of a full deflection that is ignored.
