"""Episodes in which a teacher, who sees the true state, says at each step what should have been done."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.data.episode import Episode
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import TaskEnvs
from pipeline.training.learned import LearnedPolicy

_ARRIVAL_STEPS = 3  # In a row within the teacher's goal, whose edge may lie short of success.
_REST_STEPS = 6  # That an episode goes on for after that.


@dataclass(frozen=True)
class Labelled:
    episode: Episode
    labels: Array
    """The teacher's actions, for the episode's first steps."""


def labelled_episodes(
    envs: TaskEnvs,
    teacher: LearnedPolicy,
    student: Policy | None,
    seeds: Sequence[int],
    noise: float,
    most_steps: int,
) -> list[Labelled]:
    """The student drives, or without one the teacher, with `noise`."""
    labeller = _Labeller(envs, teacher, student, noise, most_steps)
    played = (episode for episode in play(envs, labeller, seeds) if not episode.blew_up)
    return [Labelled(episode, when_due(*labeller.notes[episode.seed])) for episode in played]


def when_due(advice: Sequence[Array], delay: float) -> Array:
    """For each step, the teacher's action in the state that a late action meets, `delay` steps on.

    In hindsight that state is known, so a teacher that cannot bear any delay still teaches how to.
    """
    actions, whole, part = np.array(advice), int(delay), delay % 1
    later = actions[ceil(delay) :]
    labels: Array = (1 - part) * actions[whole : whole + len(later)] + part * later
    return labels


class _Labeller(Policy):
    def __init__(
        self, envs: TaskEnvs, teacher: LearnedPolicy, student: Policy | None, noise: float, most_steps: int
    ) -> None:
        assert envs.simulation
        self._simulation, self._arm, count = envs.simulation, envs.arm, envs.vector.num_envs
        self._teacher, self._student, self._noise, self._most_steps = teacher, student, noise, most_steps
        self._has_goal = teacher.net.goal is not None and not teacher.net.goal.ongoing
        self._seeds, self._generators = [0] * count, [np.random.default_rng(0)] * count
        self._steps, self._at_goal = np.zeros(count, int), np.zeros(count, int)
        self._advice: list[list[Array]] = [[] for _ in range(count)]
        self.notes: dict[int | None, tuple[list[Array], float]] = {}
        """By seed: the teacher's action at each step, and the episode's delay."""

    def begin(self, row: int, seed: int) -> None:
        self._teacher.reset(row)
        if self._student:
            self._student.begin(row, seed)
        self._seeds[row], self._generators[row] = seed, np.random.default_rng(seed).spawn(1)[0]
        self._steps[row] = self._at_goal[row] = 0

    def act(self, obs: Obs) -> Array:
        advice = self._advise()
        for row, action in enumerate(advice):
            if self._steps[row] == 0:
                self._advice[row] = []
                self.notes.setdefault(self._seeds[row], (self._advice[row], self._arm.delays[row]))
            self._advice[row].append(action)
        self._steps += 1
        return self._student.act(obs) if self._student else self._disturbed(advice)

    def finished(self) -> Array:
        return (self._at_goal >= _ARRIVAL_STEPS + _REST_STEPS) | (self._steps >= self._most_steps)

    def _advise(self) -> Array:
        """The teacher's actions, except that the arm rests once it has arrived."""
        simulation = self._simulation
        truth = simulation.observe()
        advice = self._teacher(truth)
        if self._has_goal:
            self._at_goal = np.where(self._teacher.at_goal(truth), self._at_goal + 1, 0)
        motions, arrived = advice.shape[1] - bool(simulation.robot.gripper), self._at_goal >= _ARRIVAL_STEPS
        advice[arrived, :motions] = simulation.idle_actions()[arrived, :motions]
        return advice

    def _disturbed(self, actions: Array) -> Array:
        simulation = self._simulation
        twists = np.zeros((len(actions), 6 + bool(simulation.robot.gripper)))
        still = simulation.actions_for(twists.copy())
        twists[:, :6] = [rng.normal(0, self._noise, 6) for rng in self._generators]
        disturbed: Array = actions + simulation.actions_for(twists) - still
        return disturbed.clip(simulation.action_low, simulation.action_high).astype(np.float32)
