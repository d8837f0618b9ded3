# A person at the keyboard, in the viewer.
_target_: pipeline.teleop.device.Keyboard
