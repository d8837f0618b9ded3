"""Teach a given policy the corrections that a person made to it, and keep what it knew."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pipeline.data.trajectory import Trajectory
from pipeline.learners.bc import CloningSettings
from pipeline.learners.correcting import Correcting, Rehearsal, remoteness
from pipeline.learners.policies import TrainedPolicy
from pipeline.nets.models import Actor
from pipeline.training.dataset import Dataset
from pipeline.training.goal_test import GoalTest
from pipeline.training.jobs import Runner
from pipeline.training.offline import OfflineLoop

_REHEARSED_EPISODES, _COMPARED_EPISODES = 60, 80
_CLEARLY_BETTER, _CLEARLY_WORSE = 0.1, 0.02  # Shares of the compared episodes.
_REHEARSED_STATES = 20_000
_LARGEST_ACTION = 1.001  # Without a simulator, the first demos set the range that 1 stands for.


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
    """The most noise that is added to a rehearsed state, in deviations."""
    doubted_stride: int
    """Of the states of a failure or a takeover, and those before it, one in this many is rehearsed."""
    yields: bool
    """Whether rehearsal leaves out the states among the corrections, where it would repeat the mistakes."""


_GENTLE = _Fit("gentle", rate=0.05, lasso=0, rehearsal=4, scatter=0.1, doubted_stride=10, yields=False)
# A poor policy reads features that do not matter, and only the lasso makes it unlearn them.
_THOROUGH = _Fit("thorough", rate=1, lasso=1, rehearsal=25, scatter=0.2, doubted_stride=1000, yields=True)
# Nothing will check the result, so all of the file's states are rehearsed, and stand for the rest.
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
    taught = np.concatenate(
        [demo.actions[demo.driven] for demo in dataset.trajectories if demo.driven is not None]
    )
    if beyond := int((np.abs(taught) > _LARGEST_ACTION).any(1).sum()):
        decisions.append(
            f"{beyond} of {len(taught)} corrected steps lie beyond the policy's range of actions, and are "
            "learned only up to its edge. To widen it, clone its demos and these together without policy="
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
    corrections = [demo for demo in dataset.trajectories if demo.driven is not None and demo.driven.any()]
    usual = settings.variants(dataset.spec)[0]
    updates = settings.updates or (usual.updates or 0) // 2
    lasso = fit.lasso * settings.feature_penalty / actor.encoder.stages  # As for a new clone.
    settings = replace(usual, lr=fit.rate * settings.lr, feature_penalty=lasso)
    states = [_rehearsed(actor, each, fit.doubted_stride) for each in (*played, *dataset.trajectories)]
    rehearsal = _rehearsal(actor, fit, torch.cat(states), corrections)
    learner = Correcting(actor, corrections, dataset.spec, settings, rehearsal)
    run(f"cloning {number}", OfflineLoop("cloning", learner, updates, number * updates))
    return actor


def _rehearsal(actor: Actor, fit: _Fit, states: Tensor, corrections: list[Trajectory]) -> Rehearsal:
    rng = np.random.default_rng(0)  # Its own, so that a resumed run draws the same.
    states = states[rng.integers(len(states), size=_REHEARSED_STATES)]
    staged = actor.encoder.stages > 1  # Then the first feature is the stage.
    noisy = states[:, int(staged) :]
    noisy += noisy.new_tensor(fit.scatter * rng.random((len(noisy), 1)) * rng.normal(size=noisy.shape))
    if not fit.yields:
        return Rehearsal(states, fit.rehearsal)
    # A speed-up makes several copies of a correction, with the same ends.
    distinct = {each.obs[[0, -1]].tobytes(): each for each in corrections}.values()
    encoded = ((actor.encoder.along(each.obs), each.taught) for each in distinct)
    remote = remoteness(states, [(path[:-1][taught], path[1:][taught]) for path, taught in encoded], staged)
    kept = states[remote >= remote.max().clamp(max=1)]
    return Rehearsal(kept, fit.rehearsal * len(kept) / len(states))


def _rehearsed(actor: Actor, episode: Trajectory, doubted_stride: int) -> Tensor:
    """The features of the states in which it did well by itself, and of one in so many of the others."""
    its_own = np.ones(len(episode), bool) if episode.driven is None else ~episode.driven
    chosen = episode.exemplary[:-1] & its_own | (np.arange(len(episode)) % doubted_stride == 0)
    return actor.encoder.along(episode.obs[:-1])[chosen]
