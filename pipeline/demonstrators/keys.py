"""The key map: from the keys that are held to an action. It knows nothing of windows."""

from collections.abc import Set

import numpy as np

from pipeline.arrays import Array

AXIS_KEYS = (("S", "W"), ("D", "A"), ("E", "Q"), ("J", "L"), ("K", "I"), ("U", "O"))
"""The keys for plus and minus: along the world's x, y and z, then about them."""
SLOW_KEY = "Shift"
GRIPPER_KEY = "Space"

FULL_SPEED, SLOW_SPEED = 0.6, 0.15
_RAMP = (0.4, 0.7, 1.0)  # Shares of the speed in a key's first steps, so that a tap is a nudge.


class KeyMap:
    """Held keys move the hand, and each press of the gripper key opens or closes it."""

    def __init__(self, turns: bool, gripper: bool) -> None:
        self._axes = AXIS_KEYS if turns else AXIS_KEYS[:3]
        self._gripper = gripper
        self.reset()

    def reset(self) -> None:
        """For a new episode: at rest, with the gripper closed."""
        self.gripper_open = False
        self._gripper_key_was_held = False
        self._direction = np.zeros(len(self._axes))
        self._steps_held = np.zeros(len(self._axes), int)

    def action(self, held: Set[str]) -> Array:
        """Call once per control step."""
        direction = np.array([(plus in held) - (minus in held) for plus, minus in self._axes], float)
        self._steps_held = np.where(direction == self._direction, self._steps_held + 1, 0)
        self._direction = direction
        self.gripper_open ^= GRIPPER_KEY in held and not self._gripper_key_was_held
        self._gripper_key_was_held = GRIPPER_KEY in held
        speed = SLOW_SPEED if SLOW_KEY in held else FULL_SPEED
        motion = direction * speed * np.take(_RAMP, self._steps_held, mode="clip")
        grip = [1 if self.gripper_open else -1] if self._gripper else []
        return np.array([*motion, *grip], np.float32)
