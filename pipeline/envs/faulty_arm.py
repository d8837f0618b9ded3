"""A simulation with a real arm's faults: late actions, wrong readings, and other physics."""

from math import ceil

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.faults import Faults
from pipeline.envs.actions import CONTROL_PERIOD
from pipeline.envs.arm import ArmSimulation

_RADIANS_PER_METRE = np.radians(0.5) / 0.001  # A reading that errs by 1 mm errs by half a degree too.
_ENCODER_SHARE = 0.1  # The arm knows its own joints this much better than a tracker knows the objects.


class FaultyArm:
    """Stands between an environment and its simulation. With no faults it changes nothing.

    Readings are those of a state whose joints and objects are a little off, so they agree with each other,
    and a task needs to say nothing about their units.
    """

    def __init__(self, simulation: ArmSimulation, faults: Faults) -> None:
        self._simulation, self._faults = simulation, faults
        model, count = simulation.model, simulation.batch.nsim
        self.delays = np.zeros(count)
        """Of each copy's episode, in steps."""
        longest = ceil(faults.delay[1] / CONTROL_PERIOD)
        self._sent = np.zeros((count, longest + 2, len(simulation.action_low)))  # The newest first.
        self._is_robot = model.body_rootid == model.body_rootid[model.body(simulation.robot.base).id]
        self._error_scales = _error_scales(model, self._is_robot)
        self._biases = np.zeros((count, len(self._error_scales)))
        self._errors = self._biases.copy()
        self._generators = [np.random.default_rng(0)] * count

    def begin(self, rows: Array, generators: list[np.random.Generator]) -> None:
        """Draw the faults of these copies, which have just been reset."""
        faults = self._faults
        for row, rng in zip(rows, generators, strict=True):
            self._generators[row] = rng
            self.delays[row] = rng.uniform(*faults.delay) / CONTROL_PERIOD
            self._biases[row] = faults.bias * rng.uniform(-1, 1, len(self._error_scales))
            self._vary_physics(row, rng)
        if faults.mass > 1:
            self._simulation.batch.set_const(rows)
            self._simulation.refresh(rows)
        self._sent[rows] = self._simulation.idle_actions()[rows, None]
        self._draw_errors(rows)

    def step(self, actions: Array) -> Array:
        """As `ArmSimulation.step`."""
        blew_up = self._simulation.step(self._due(actions) if self._faults.delay[1] else actions)
        self._draw_errors(np.arange(len(actions)))
        return blew_up

    def observe(self) -> Obs:
        simulation = self._simulation
        if not (self._faults.bias or self._faults.noise):
            return simulation.observe()
        batch, errors = simulation.batch, self._errors * self._error_scales
        true_state = batch.state.copy()
        for field in (batch.qpos, batch.mocap_pos, batch.mocap_quat):
            field += errors[:, : field[0].size].reshape(field.shape)
            errors = errors[:, field[0].size :]
        simulation.refresh()
        readings = simulation.observe()
        batch.state[:] = true_state
        simulation.refresh()
        return readings

    def _due(self, actions: Array) -> Array:
        """A delay between whole steps shares the step between two actions. A gripper takes the nearer."""
        simulation, rows = self._simulation, np.arange(len(actions))
        self._sent[:, 1:] = self._sent[:, :-1]
        self._sent[:, 0] = actions.clip(simulation.action_low, simulation.action_high)
        whole, part = self.delays.astype(int), self.delays[:, None] % 1
        due: Array = (1 - part) * self._sent[rows, whole] + part * self._sent[rows, whole + 1]
        if simulation.robot.gripper:
            due[:, -1] = self._sent[rows, self.delays.round().astype(int), -1]
        return due

    def _draw_errors(self, rows: Array) -> None:
        for row in rows if self._faults.bias or self._faults.noise else ():
            noise = self._generators[row].normal(0, self._faults.noise, len(self._error_scales))
            self._errors[row] = self._biases[row] + noise

    def _vary_physics(self, row: int, rng: np.random.Generator) -> None:
        model, batch, faults = self._simulation.model, self._simulation.batch, self._faults
        masses = np.where(self._is_robot, 1, faults.mass ** rng.uniform(-1, 1, model.nbody))
        # One factor for all, since a contact takes the larger friction of its two geoms.
        friction, servo = np.power([faults.friction, faults.servo], rng.uniform(-1, 1, 2))
        factors = {
            "body_mass": masses,
            "body_inertia": masses[:, None],
            "geom_friction": friction,
            "pair_friction": friction,
            "actuator_gainprm": servo,
            # Damping stays, so a weak servo also lags more.
            "actuator_biasprm": np.where(np.arange(model.actuator_biasprm.shape[1]) < 2, servo, 1),
            "actuator_forcerange": servo,
            "jnt_actfrcrange": servo,
        }
        for name, factor in factors.items():
            if np.any(factor != 1) and getattr(model, name).size:
                batch.expand(name)[row] = factor * getattr(model, name)


def _error_scales(model: mujoco.MjModel, is_robot: Array) -> Array:
    """For `qpos`, `mocap_pos` and `mocap_quat` in a row: each number's error where a position's is 1."""
    position, quat = [1.0] * 3, [_RADIANS_PER_METRE / 2] * 4  # MuJoCo normalises a quaternion.
    by_type = [position + quat, quat, [1.0], [_RADIANS_PER_METRE]]  # Free, ball, slide and hinge.
    joints = [
        np.multiply(by_type[kind], _ENCODER_SHARE if is_robot[body] else 1)
        for kind, body in zip(model.jnt_type, model.jnt_bodyid, strict=True)
    ]
    return np.concatenate([*joints, position * model.nmocap, quat * model.nmocap])
