"""A person at the controls as a policy: alone, or correcting another policy."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.rollout import Policy
from pipeline.teleop.device import Reading
from pipeline.teleop.keys import KeyMap

HAND_BACK_STEPS = 10  # Longer than the gap between two key presses, in which the policy must not cut in.


class Teleoperator(Policy):
    """Acts in one environment, on the `controls` that it was last given.

    Actions are a shift, then a turn if there are six or more, then the gripper if one is left over.
    """

    def __init__(self, source: str, action_size: int, corrected: Policy | None = None) -> None:
        self.source, self.corrected = source, corrected
        self._has_gripper = action_size % 3 == 1
        self.key_map = KeyMap(turns=action_size >= 6, gripper=self._has_gripper)
        self.controls = Reading()
        self.driven: list[bool] = []
        """For each step of the episode, whether the action was the person's."""
        self._steps_in_charge = 0

    @property
    def touched(self) -> bool:
        return self.key_map.touched(self.controls.keys, self.controls.twist)

    def begin(self, row: int, seed: int) -> None:
        self.key_map.reset()
        self.driven, self._steps_in_charge = [], 0
        if self.corrected:
            self.corrected.begin(row, seed)

    def act(self, obs: Obs) -> Array:
        action = self.key_map.action(self.controls.keys, self.controls.twist)[np.newaxis]
        self._steps_in_charge = HAND_BACK_STEPS if self.touched else self._steps_in_charge - 1
        self.driven.append(self.corrected is None or self._steps_in_charge > 0)
        if not self.corrected:
            return action
        proposed = self.corrected.act(obs)  # At every step, for a policy that has a memory.
        if self.driven[-1]:
            return action
        # Taking over must not drop what the policy holds.
        self.key_map.gripper_open = self._has_gripper and bool(proposed[0, -1] > 0)
        return proposed
