"""A person at the controls as a policy: alone, or correcting another policy."""

from collections.abc import Callable

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.envs.arm import ArmSimulation
from pipeline.envs.rollout import Policy
from pipeline.envs.task import TaskEnvs
from pipeline.teleop.device import Device, Legend, Posture, Reading
from pipeline.teleop.keys import ActionKeys, KeyMap

HAND_BACK_STEPS = 10  # Longer than the gap between two key presses, in which the policy must not cut in.
_LEADER_MOVED = 0.01, 0.05  # In a step: a joint, and the gripper. Less is the jitter of its encoders.


class Teleoperator(Policy):
    """Acts in one environment, on the controls that it was last given."""

    def __init__(
        self,
        source: str,
        key_map: KeyMap,
        corrected: Policy | None = None,
        convert: Callable[[Array], Array] = lambda actions: actions,
    ) -> None:
        """`convert` turns the key map's actions into the task's."""
        self.source, self.corrected, self.key_map, self._convert = source, corrected, key_map, convert
        self.controls = Reading()
        self.driven: list[bool] = []
        """For each step of the episode, whether the action was the person's."""
        self._steps_in_charge = 0

    @property
    def legend(self) -> Legend:
        return self.key_map.legend

    @property
    def touched(self) -> bool:
        return self.key_map.touched(self.controls.keys, self.controls.twist)

    def feel(self, controls: Reading) -> None:
        """Call once per control period."""
        self.controls = controls

    def begin(self, row: int, seed: int) -> None:
        self.key_map.reset()
        self.driven, self._steps_in_charge = [], 0
        if self.corrected:
            self.corrected.begin(row, seed)

    def act(self, obs: Obs) -> Array:
        action = self._own_action()
        self._steps_in_charge = HAND_BACK_STEPS if self.touched else self._steps_in_charge - 1
        self.driven.append(self.corrected is None or self._steps_in_charge > 0)
        if not self.corrected:
            return action
        proposed = self.corrected.act(obs)  # At every step, for a policy that has a memory.
        if self.driven[-1]:
            return action
        self.key_map.follow(proposed[0])  # Taking over must not drop what the policy holds.
        return proposed

    def _own_action(self) -> Array:
        return self._convert(self.key_map.action(self.controls.keys, self.controls.twist)[np.newaxis])


class Follower(Teleoperator):
    """The robot's joints follow a leader arm's. If that is lost, they keep to its last posture."""

    def __init__(
        self, source: str, simulation: ArmSimulation, corrected: Policy | None, first: Posture
    ) -> None:
        super().__init__(source, KeyMap(turns=False, gripper=False), corrected)
        self._simulation, self._posture, self._moved = simulation, first, False

    @property
    def legend(self) -> Legend:
        return ()

    @property
    def touched(self) -> bool:
        return self._moved

    def feel(self, controls: Reading) -> None:
        super().feel(controls)
        then, self._posture = self._posture, controls.posture or self._posture
        changes = np.abs(self._posture.joints - then.joints).max(), abs(self._posture.grip - then.grip)
        self._moved = bool(np.greater(changes, _LEADER_MOVED).any())

    def _own_action(self) -> Array:
        simulation, posture = self._simulation, self._posture
        low, high = simulation.controller.low, simulation.controller.high
        joints = posture.joints if posture.in_radians else low + (posture.joints + 1) / 2 * (high - low)
        action = np.r_[joints, posture.grip][: len(simulation.action_low)]
        return np.array([action.clip(simulation.action_low, simulation.action_high)], np.float32)


def hand_keys(envs: TaskEnvs) -> KeyMap:
    """For a task whose actions are, or can be made of, a shift and perhaps a turn and a gripper."""
    if simulation := envs.simulation:
        return KeyMap(True, bool(simulation.robot.gripper), simulation.starts_open)
    size = envs.record.spaces.action_size
    return KeyMap(turns=size >= 6, gripper=size % 3 == 1)


def teleoperator_for(
    envs: TaskEnvs, device: Device, corrected: Policy | None, first: Reading
) -> Teleoperator:
    """Or an InputError, if this device cannot drive this task. `first` is a reading of the device."""
    simulation, spaces, task = envs.simulation, envs.record.spaces, envs.record.task
    if device.moves_joints:
        if not simulation or not simulation.joint_actions:
            raise InputError("a leader arm gives joint targets, so it needs a scene with `actions: joints`")
        if not first.posture or len(first.posture.joints) != len(simulation.robot.joints):
            raise InputError(
                first.fault
                or f"the leader arm does not have the robot's {len(simulation.robot.joints)} joints"
            )
        return Follower(device.source, simulation, corrected, first.posture)
    if spaces.choices:
        raise InputError(f"{task.id} cannot be driven by hand, since its actions are discrete")
    if device.keys is not None:
        return Teleoperator(
            device.source, ActionKeys(device.keys, spaces.action_low, spaces.action_high), corrected
        )
    if simulation:
        return Teleoperator(device.source, hand_keys(envs), corrected, simulation.actions_for)
    if envs.entry.displacements and spaces.action_size in (3, 4, 6, 7):
        return Teleoperator(device.source, hand_keys(envs), corrected)
    raise InputError(
        f"{task.id} cannot be driven by hand without keys for its {spaces.action_size} action numbers, "
        "as in demonstrator=keyboard 'demonstrator.keys=[D/A,W/S]'"
    )
