"""Scripted demonstrators: a task's script, carried out cleanly or as a person at a controller would."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.envs.actions import limit
from pipeline.envs.registry import Script
from pipeline.envs.rollout import Policy
from pipeline.envs.task import TaskEnvs

_DRIFT_MEMORY = 0.8  # Correlation of the error from one step to the next.
_PAUSE_STEPS = (2, 7)
_SETTLE_STEPS = 4  # How long the result is watched before the episode is closed.


@dataclass(frozen=True)
class Scripted:
    """How well the script is carried out."""

    name: str
    drift: NonNegativeFloat
    """Standard deviation of the drifting error on each action, where a full action is 1."""
    slowest_pace: Annotated[float, Field(gt=0, le=1)]
    """Each episode's top speed is drawn between this and 1."""
    pause_chance: Annotated[float, Field(ge=0, lt=1)]
    """The chance at each step that a pause begins."""

    def policy(self, envs: TaskEnvs, stops: bool, script: Script | None = None) -> "ScriptedPolicy":
        """With `stops`, the demonstrator closes each episode once the job is over."""
        task = envs.record.task
        rule, simulation = script or envs.entry.script, envs.simulation
        if rule is None:
            raise InputError(
                f"there is no scripted demonstrator for {task.id}: use demonstrator=keyboard or stage=import"
            )

        def sighted(obs: Obs) -> tuple[Array, Array]:
            """A script cannot read images. It looks at the scene itself, as a person does."""
            return rule(simulation.observe() if simulation and task.cameras else obs)

        return ScriptedPolicy(self, sighted, envs.vector.num_envs, envs.record.spaces.action_size, stops)


class ScriptedPolicy(Policy):
    source = "scripted"

    def __init__(self, manner: Scripted, script: Script, count: int, action_size: int, stops: bool) -> None:
        self._manner, self._script, self._stops = manner, script, stops
        self._generators = [np.random.default_rng(0)] * count
        self._error = np.zeros((count, action_size))
        self._pace = np.ones((count, 1))
        self._pause_left = np.zeros(count, int)
        self._steps_over = np.zeros(count, int)

    def begin(self, row: int, seed: int) -> None:
        # A child of the seed, since the environment draws the start from the seed itself.
        rng = self._generators[row] = np.random.default_rng(seed).spawn(1)[0]
        self._error[row] = rng.normal(size=self._error.shape[1])
        self._pace[row] = rng.uniform(self._manner.slowest_pace, 1)
        self._pause_left[row] = self._steps_over[row] = 0

    def act(self, obs: Obs) -> Array:
        actions, over = self._script(obs)
        self._steps_over = np.where(over, self._steps_over + 1, 0)
        for row, rng in enumerate(self._generators):
            fresh = rng.normal(size=self._error.shape[1])
            self._error[row] = _DRIFT_MEMORY * self._error[row] + np.sqrt(1 - _DRIFT_MEMORY**2) * fresh
            if self._pause_left[row] > 0:
                self._pause_left[row] -= 1
            elif rng.random() < self._manner.pause_chance:
                self._pause_left[row] = rng.integers(*_PAUSE_STEPS)
        motions = actions.shape[1] - actions.shape[1] % 3  # A shift, perhaps a turn, perhaps a gripper.
        for first in range(0, motions, 3):
            actions[:, first : first + 3] = limit(actions[:, first : first + 3], self._pace)
        actions += self._manner.drift * self._error
        actions[self._pause_left > 0, :motions] = 0
        return np.clip(actions, -1, 1).astype(np.float32)

    def finished(self) -> Array:
        return self._stops & (self._steps_over >= _SETTLE_STEPS)
