# A person at the keyboard, in the viewer.
_target_: pipeline.teleop.device.Keyboard
keys: null # For another Gymnasium task: the keys of each action number, as in [D/A,W/S,Space].
