"""A scripted stand-in for a person at the keyboard, which drives the product's own key map.

It sees the scene 200-400 ms late, holds one or two movement keys at a time, overshoots, and pauses.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.hdf5 import write_demos
from pipeline.data.task import Task
from pipeline.envs.registry import Script
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import TaskEnvs, make
from pipeline.teleop.keys import AXIS_KEYS, GRIPPER_KEY, SLOW_KEY, SLOW_SPEED
from pipeline.teleop.teleoperator import hand_keys

_GIVE_UP_STEPS, _GIVE_UP_HORIZONS = 900, 6  # Whichever is longer.
_NOTICED = np.repeat([0.08, 0.15], 3)  # Smaller wishes are not worth a key press.
_FAR = 0.9  # A wish this strong is worth full speed.


class _Person:
    def __init__(self, envs: TaskEnvs, seed: int) -> None:
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._delay = int(self._rng.integers(2, 5))
        self._seen: deque[tuple[Array, bool]] = deque(maxlen=self._delay + 1)
        self._keys = hand_keys(envs)
        self._presses = self._press()
        self.finished = False

    def act(self, wish: Array, over: bool) -> Array:
        self._seen.append((wish, over))
        return self._keys.action(next(self._presses, set()))

    def _press(self) -> Iterator[set[str]]:
        rng = self._rng
        while not self._seen[0][1]:
            wish = self._seen[0][0]
            urgency = np.abs(wish[:6]) / _NOTICED * rng.uniform(0.8, 1.2, 6)
            axes = [axis for axis in np.argsort(-urgency)[: rng.integers(1, 3)] if urgency[axis] > 1]
            keys = {axis: AXIS_KEYS[axis][int(wish[axis] < 0)] for axis in axes}
            if len(wish) == 7 and (wish[6] > 0) != self._keys.gripper_open:
                yield {GRIPPER_KEY}
            elif far := [axis for axis in axes if abs(wish[axis]) > _FAR]:
                # Held until it looks near enough, which is late.
                while far := [axis for axis in far if self._seen[0][0][axis] * np.sign(wish[axis]) > _FAR]:
                    yield {keys[axis] for axis in far}
            elif axes:
                steps = {axis: abs(wish[axis]) / SLOW_SPEED * rng.lognormal(0.2, 0.3) for axis in axes}
                for step in range(int(np.ceil(max(steps.values())))):
                    yield {SLOW_KEY, *(keys[axis] for axis in axes if step < steps[axis])}
            thinking = rng.integers(5, 20) if rng.random() < 0.1 else rng.integers(0, 3)
            yield from [set()] * (self._delay + thinking)
        yield from [set()] * rng.integers(3, 15)
        self.finished = True


class KeyPresser(Policy):
    source = "scripted"

    def __init__(self, envs: TaskEnvs, script: Script | None = None) -> None:
        self._envs, self._script = envs, script or envs.entry.script
        self._people: dict[int, _Person] = {}

    def begin(self, row: int, seed: int) -> None:
        self._people[row] = _Person(self._envs, seed)

    def act(self, obs: Obs) -> Array:
        wishes, over = self._script(obs)
        pressed = [person.act(wishes[row], over[row]) for row, person in self._people.items()]
        return self._envs.simulation.actions_for(np.array(pressed))

    def finished(self) -> Array:
        return np.array([person.finished for person in self._people.values()])


def record(task: Task, path: Path, count: int, seed: int, script: Script | None = None) -> None:
    """Write `count` successful episodes, untrimmed."""
    probe = make(task, 1)
    envs = make(replace(task, horizon=max(_GIVE_UP_STEPS, _GIVE_UP_HORIZONS * probe.horizon)), 10)
    attempts = play(envs, KeyPresser(envs, script), episode_seeds(Purpose.RECORD, seed))
    kept = list(islice((episode for episode in attempts if episode.success), count))
    write_demos(path, probe.record, kept)
