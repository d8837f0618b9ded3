"""Turn demos as people record them into brisk ones, so that nobody has to trim a recording."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory

_STILL = 0.05  # A step this much smaller than a brisk one may be part of a pause.
_UNCHANGED = 0.25  # Of each number's scale, over a whole pause.
_CLOSING_STEPS = 4  # These stay as they are, since they show how to hold the result.
_LARGEST_MERGED_ACTION = 0.8
_MOST_COPIES = 4
_BEFORE_FALL = 0.75  # The share of a demo that ends in a fall which is not in doubt.


@dataclass(frozen=True)
class Preprocessing:
    """How recorded demos become the ones that are learned from. No demo is left out."""

    scale: Array
    """Of each observed number."""
    switches: Array
    """Which numbers of an action are on-off controls, as a gripper is."""
    targets: Array
    """And which are targets."""
    rest: Array
    """The environment's action 0, as networks take it."""
    skip_pauses: bool = True
    speed_up: int = 1
    """Up to how many steps are merged into one."""
    odd_demos: tuple[int, ...] = ()
    """The places, in the list of demos, of those that may be failures."""
    falls: bool = False
    """Whether the task is to stay up, so that a demo which terminates has fallen."""

    def __call__(self, demos: list[Trajectory]) -> list[Trajectory]:
        """Not one for each demo: a sped-up demo gives several."""
        marked = []
        for place, demo in enumerate(demos):
            sound = ceil(_BEFORE_FALL * len(demo)) if self.falls and demo.terminated else len(demo)
            marked.append(replace(demo, doubtful=(np.arange(len(demo)) >= sound) | (place in self.odd_demos)))
        brisk = without_pauses(marked, self.scale, self.targets, self.rest) if self.skip_pauses else marked
        return sped_up(brisk, self.speed_up, self.switches)


def without_pauses(demos: list[Trajectory], scale: Array, is_target: Array, rest: Array) -> list[Trajectory]:
    """Cut the stretches in which the controls were at rest and nothing changed.

    A policy has no clock, so one that imitates such a pause never leaves it. A wait for something that can
    be seen to change, however slowly, stays.
    """
    moves = [np.linalg.norm(np.diff(demo.obs, axis=0) / scale, axis=1) for demo in demos]
    brisk = np.percentile(np.concatenate(moves), 90)
    trimmed = []
    for demo, move in zip(demos, moves, strict=True):
        # Not every control: a gripper's command stays on while the hand waits.
        held = np.abs(np.diff(demo.actions, axis=0, prepend=demo.actions[:1])) < _STILL
        idle = (np.where(is_target, held, (demo.actions == 0) | (demo.actions == rest)).mean(1) > 0.5) & (
            move < _STILL * brisk
        )
        idle[-_CLOSING_STEPS:] = False
        for start, stop in np.flatnonzero(np.diff(np.r_[False, idle, False])).reshape(-1, 2):
            idle[start:stop] = (np.abs(demo.obs[stop] - demo.obs[start]) < _UNCHANGED * scale).all()
        trimmed.append(_subset(demo, np.flatnonzero(~idle), demo.actions[~idle]))
    return trimmed


def sped_up(demos: list[Trajectory], factor: int, is_switch: Array) -> list[Trajectory]:
    """Merge up to `factor` steps into one. Valid only where actions are displacements, which add.

    Moves along one axis at a time become one diagonal move, and an overshoot cancels its correction.
    Each demo gives several copies, cut at different places, so that few of its states are lost.
    """
    if factor <= 1:
        return demos
    first_spans = np.linspace(1, factor, min(factor, _MOST_COPIES)).round().astype(int)
    return [_merged(demo, span, factor, is_switch) for demo in demos for span in first_spans]


def _merged(demo: Trajectory, span: int, factor: int, is_switch: Array) -> Trajectory:
    # A merged step never spans a flip of a switch, or a change of driver.
    modes = np.c_[demo.actions[:, is_switch] > 0, demo.taught]
    starts, actions = [0], [demo.actions[0]]
    for step in range(1, len(demo)):
        total = np.where(is_switch, actions[-1], actions[-1] + demo.actions[step])
        fits = step - starts[-1] < span and (np.abs(total[~is_switch]) <= _LARGEST_MERGED_ACTION).all()
        if fits and (modes[step] == modes[step - 1]).all() and step < len(demo) - _CLOSING_STEPS:
            actions[-1] = total
        else:
            starts.append(step)
            actions.append(demo.actions[step])
            span = factor
    return _subset(demo, np.array(starts), np.array(actions))


def _subset(demo: Trajectory, steps: Array, actions: Array) -> Trajectory:
    driven = None if demo.driven is None else demo.driven[steps]
    obs = demo.obs[np.r_[steps, len(demo)]]
    return replace(demo, obs=obs, actions=actions, driven=driven, doubtful=demo.doubted[steps])
