# A person at the keyboard, in the viewer.
_target_: pipeline.demonstrators.device.Keyboard
