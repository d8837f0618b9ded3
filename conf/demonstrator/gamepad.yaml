# A person with a gamepad. Needs the gamepad extra.
_target_: pipeline.teleop.gamepad.Gamepad
dead_zone: 0.15 # The share of a full deflection that is ignored.
