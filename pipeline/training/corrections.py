"""Teach a given policy the corrections that a person made to it, and keep what it knew."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pipeline.data.trajectory import Trajectory
from pipeline.learners.bc import CloningSettings
from pipeline.learners.correcting import Correcting, Rehearsal
from pipeline.learners.policies import TrainedPolicy
from pipeline.nets.models import Actor
from pipeline.training.dataset import Dataset
from pipeline.training.goal_test import GoalTest
from pipeline.training.jobs import Runner
from pipeline.training.offline import OfflineLoop

_REHEARSED_EPISODES, _COMPARED_EPISODES = 60, 80
_CLEARLY_BETTER, _CLEARLY_WORSE = 0.1, 0.02  # Shares of the compared episodes.


@dataclass(frozen=True)
class _Fit:
    """How far the policy may move."""

    name: str
    rate: float
    """As a share of that at which a new network is cloned."""
    lasso: float
    """Likewise."""
    rehearsal: float
    scatter: float
    doubted_stride: int
    """Of the states that led to a failure or a takeover, one in this many is rehearsed."""


_GENTLE = _Fit("gentle", rate=0.05, lasso=0, rehearsal=4, scatter=0.1, doubted_stride=10)
# A poor policy reads features that do not matter, and only the lasso makes it unlearn them.
_THOROUGH = _Fit("thorough", rate=1, lasso=1, rehearsal=0.4, scatter=0, doubted_stride=1000)
# A few episodes' states have to stand for all, and nothing will check the result.
_UNPLAYED = replace(_GENTLE, scatter=1, doubted_stride=1)


@dataclass(frozen=True)
class Corrected:
    actor: Actor | None
    """None if it came out worse than the given one."""
    steps: int
    decisions: list[str]


def correct(
    given: Actor, dataset: Dataset, settings: CloningSettings, budget: int, seed: int, run: Runner
) -> Corrected:
    """Train a copy of the given actor on the steps that a person drove, and on its own actions elsewhere."""
    decisions = []
    if any(demo.driven is None for demo in dataset.trajectories):
        decisions.append(
            "The file's plain demos only give states to rehearse. Leave policy= out to clone them"
        )
    test = GoalTest(dataset.envs, dataset.spec, budget, seed) if dataset.envs else None
    if not (test and (compared := test.affordable(_COMPARED_EPISODES))):
        decisions.append(
            "No episode could be played, so the policy learned the corrections gently, rehearsed its own "
            "actions around the file's states, and was not put to the goal test"
        )
        return Corrected(_trained(given, _UNPLAYED, dataset, [], settings, run), 0, decisions)

    played, steps = _own_episodes(given, dataset, test)
    before = test.play(given, compared, _REHEARSED_EPISODES)
    steps += before.steps
    decisions.append(f"The given policy passed the goal test in {before.passed} of {compared} episodes")
    needed = {_THOROUGH: _CLEARLY_BETTER, _GENTLE: -_CLEARLY_WORSE}
    # A goal that is guessed from the corrections would favour whatever copies them.
    if not given.goal or before.passed > (1 - _CLEARLY_BETTER) * compared:
        del needed[_THOROUGH]
    for number, (fit, gain) in enumerate(needed.items()):
        actor = _trained(given, fit, dataset, played, settings, run, number)
        after = test.play(actor, compared, _REHEARSED_EPISODES)
        steps += after.steps
        taken = after.passed - before.passed >= gain * compared
        decisions.append(
            f"A {fit.name} fit to the corrections passed {after.passed}" + ", and is taken" * taken
        )
        if taken:
            return Corrected(actor, steps, decisions)
    return Corrected(None, steps, [*decisions, "So the given policy is kept, without the corrections"])


def _own_episodes(actor: Actor, dataset: Dataset, test: GoalTest) -> tuple[list[Trajectory], int]:
    """Whole episodes, of which those that fail the goal test are doubtful, and the steps that they took."""
    spaces, goal = dataset.record.spaces, dataset.spec.goal
    trial = test.play(actor, test.affordable(_REHEARSED_EPISODES), 0, linger=dataset.probe.horizon)
    numbers = TrainedPolicy(actor, spaces).numbers
    played = [Trajectory.of(each, spaces, numbers(each.obs)) for each in trial.episodes if not each.blew_up]
    return [replace(each, doubtful=np.full(len(each), not goal.passes(each))) for each in played], trial.steps


def _trained(
    given: Actor,
    fit: _Fit,
    dataset: Dataset,
    played: list[Trajectory],
    settings: CloningSettings,
    run: Runner,
    number: int = 0,
) -> Actor:
    actor = copy.deepcopy(given)
    updates = settings.updates or (settings.variants(dataset.spec)[0].updates or 0) // 2
    settings = replace(
        settings, lr=fit.rate * settings.lr, feature_penalty=fit.lasso * settings.feature_penalty
    )
    corrections = [demo for demo in dataset.trajectories if demo.driven is not None and demo.driven.any()]
    states = [_rehearsed(actor, each, fit.doubted_stride) for each in (*played, *dataset.trajectories)]
    rehearsal = Rehearsal(torch.cat(states), fit.rehearsal, fit.scatter)
    learner = Correcting(actor, corrections, dataset.spec, settings, rehearsal)
    run(f"cloning {number}", OfflineLoop("cloning", learner, updates, number * updates))
    return actor


def _rehearsed(actor: Actor, episode: Trajectory, doubted_stride: int) -> Tensor:
    """The features of the states in which nobody corrected it. The first always counts, so there are some."""
    chosen = episode.exemplary[:-1] | (np.arange(len(episode)) % doubted_stride == 0)
    if episode.driven is not None:
        chosen[1:] &= ~episode.driven[1:]
    return actor.encoder.along(episode.obs[:-1])[chosen]
