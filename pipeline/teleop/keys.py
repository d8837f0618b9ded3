"""The key map: from the keys that are held to an action. It knows nothing of windows."""

from collections.abc import Set

import numpy as np

from pipeline.common.arrays import Array

AXIS_KEYS = (("S", "W"), ("D", "A"), ("E", "Q"), ("J", "L"), ("K", "I"), ("U", "O"))
"""The keys for plus and minus: along the world's x, y and z, then about them."""
SLOW_KEY = "Shift"
GRIPPER_KEY = "Space"
KEEP_KEY, DISCARD_KEY, RETRY_KEY, PAUSE_KEY = "Enter", "X", "R", "P"
UNDO_KEY, REDO_KEY = "Z", "Y"

_AXIS_WORDS = (
    "towards you / away",
    "right / left",
    "up / down",
    "tip left / right",
    "tip towards you / away",
    "turn left / right",
)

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

    @property
    def legend(self) -> tuple[tuple[str, str], ...]:
        """The keys with what they do, as seen from in front of the robot."""
        axes = [(" / ".join(keys), words) for keys, words in zip(self._axes, _AXIS_WORDS, strict=False)]
        grip = [(GRIPPER_KEY, "open / close gripper")] if self._gripper else []
        return (*axes, *grip, (SLOW_KEY, "hold to move slowly"))

    def touched(self, held: Set[str], twist: Array) -> bool:
        """Whether these controls ask for anything that the task has."""
        moving = twist[: len(self._axes)].any() or any(key in held for keys in self._axes for key in keys)
        return bool(moving or (self._gripper and GRIPPER_KEY in held))

    def action(self, held: Set[str], twist: Array | None = None) -> Array:
        """Call once per control step. `twist` is the deflection of an analogue device, in [-1, 1]."""
        direction = np.array([(plus in held) - (minus in held) for plus, minus in self._axes], float)
        self._steps_held = np.where(direction == self._direction, self._steps_held + 1, 0)
        self._direction = direction
        self.gripper_open ^= GRIPPER_KEY in held and not self._gripper_key_was_held
        self._gripper_key_was_held = GRIPPER_KEY in held
        speed = SLOW_SPEED if SLOW_KEY in held else FULL_SPEED
        motion = direction * speed * np.take(_RAMP, self._steps_held, mode="clip")
        if twist is not None:
            motion = np.clip(motion + speed * twist[: len(motion)], -speed, speed)
        grip = [1 if self.gripper_open else -1] if self._gripper else []
        return np.array([*motion, *grip], np.float32)
