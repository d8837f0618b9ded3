"""The key map: from the keys that are held to an action. It knows nothing of windows."""

from collections.abc import Sequence, Set

import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError

AXIS_KEYS = (("S", "W"), ("D", "A"), ("E", "Q"), ("J", "L"), ("K", "I"), ("U", "O"))
"""The keys for plus and minus: along the world's x, y and z, then about them."""
SLOW_KEY = "Shift"
GRIPPER_KEY = "Space"
KEEP_KEY, DISCARD_KEY, RETRY_KEY, PAUSE_KEY = "Enter", "X", "R", "P"
UNDO_KEY, REDO_KEY = "Z", "Y"
_FREE_KEYS = "ABDEFGIJKLMNOQSTUVW"  # The other letters are the recorder's and the viewer's.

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

    _speeds = FULL_SPEED, SLOW_SPEED
    _words: tuple[str, ...] = _AXIS_WORDS

    def __init__(self, turns: bool, gripper: bool, starts_open: bool = False) -> None:
        self._axes: tuple[tuple[str, str], ...] = AXIS_KEYS if turns else AXIS_KEYS[:3]
        self._gripper, self._starts_open = gripper, starts_open
        self.reset()

    def reset(self) -> None:
        """For a new episode: at rest, with the gripper as the task starts it."""
        self.gripper_open = self._starts_open
        self._gripper_key_was_held = False
        self._direction = np.zeros(len(self._axes))
        self._steps_held = np.zeros(len(self._axes), int)

    @property
    def legend(self) -> tuple[tuple[str, str], ...]:
        """The keys with what they do, as seen from in front of the robot."""
        axes = [(" / ".join(keys), words) for keys, words in zip(self._axes, self._words, strict=False)]
        grip = [(GRIPPER_KEY, "open / close gripper")] if self._gripper else []
        return (*axes, *grip, (SLOW_KEY, "hold to move slowly"))

    def follow(self, action: Array) -> None:
        """Leave the gripper as another's action has it."""
        self.gripper_open = self._gripper and bool(action[-1] > 0)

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
        speed = self._speeds[SLOW_KEY in held]
        motion = direction * speed * np.take(_RAMP, self._steps_held, mode="clip")
        if twist is not None:
            motion = np.clip(motion + speed * twist[: len(motion)], -speed, speed)
        grip = [1 if self.gripper_open else -1] if self._gripper else []
        return np.array([*motion, *grip], np.float32)


class ActionKeys(KeyMap):
    """For any task: a pair of keys for each action number, as in "D/A", or the gripper key, or None.

    A held key asks for that end of the number's range. With no key held it is 0, or as near as it can be.
    """

    _speeds = 1.0, 0.25

    def __init__(self, keys: Sequence[str | None], low: Sequence[float], high: Sequence[float]) -> None:
        if len(keys) > len(low):
            raise InputError(
                f"demonstrator.keys has {len(keys)} entries, but an action has {len(low)} numbers"
            )
        named = {index: key.upper().replace(" ", "") for index, key in enumerate(keys) if key}
        self._toggled = [index for index, key in named.items() if key == GRIPPER_KEY.upper()]
        pairs = {index: key.split("/") for index, key in named.items() if index not in self._toggled}
        if not named or any(len(pair) != 2 or len({*pair} & {*_FREE_KEYS}) != 2 for pair in pairs.values()):
            raise InputError(
                f"each of demonstrator.keys should be null, {GRIPPER_KEY}, or two keys as in D/A, "
                f"from {' '.join(_FREE_KEYS)}"
            )
        self._moved = list(pairs)
        self._axes = tuple((plus, minus) for plus, minus in pairs.values())
        self._words = tuple(f"action {index}: more / less" for index in pairs)
        self._gripper, self._starts_open = bool(self._toggled), False
        self._rest = np.clip(0, low, high)
        self._low, self._high = (
            np.where(np.isfinite(bound), bound, self._rest + side) for bound, side in ((low, -1), (high, 1))
        )
        self.reset()

    def follow(self, action: Array) -> None:
        self.gripper_open = any(
            action[index] > (self._low + self._high)[index] / 2 for index in self._toggled
        )

    def action(self, held: Set[str], twist: Array | None = None) -> Array:
        shares, pressed = np.zeros(len(self._rest)), super().action(held, twist)
        shares[self._moved], shares[self._toggled] = pressed[: len(self._moved)], pressed[-1]
        room = np.where(shares > 0, self._high - self._rest, self._rest - self._low)
        return np.asarray(self._rest + shares * room, np.float32)
