"""What learners get to see of an episode."""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Array
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces

_STILL = 0.05  # A step this much smaller than a brisk one changes nothing.
_CLOSING_STEPS = 4


@dataclass(frozen=True)
class Trajectory:
    """An episode without its rewards and success flag, so that nothing can learn from them."""

    obs: Array
    """(T + 1, obs size), flattened."""
    actions: Array
    """(T, action size), in [-1, 1]."""
    terminated: bool = False

    @classmethod
    def of(cls, episode: Episode, spaces: Spaces) -> "Trajectory":
        return cls(spaces.flatten(episode.obs), spaces.to_unit(episode.actions), episode.terminated)

    def __len__(self) -> int:
        return len(self.actions)


def without_pauses(demos: list[Trajectory]) -> list[Trajectory]:
    """Cut the steps in which the controls were at rest and nothing moved.

    A policy has no clock, so one that imitates a pause never leaves it. The last few steps stay,
    since they show how to hold the result.
    """
    scale = obs_scale(demos)
    moves = [np.linalg.norm(np.diff(demo.obs, axis=0) / scale, axis=1) for demo in demos]
    brisk = np.percentile(np.concatenate(moves), 90)
    trimmed = []
    for demo, move in zip(demos, moves, strict=True):
        # Not every control: a gripper's command stays on while the hand waits.
        at_rest = (demo.actions == 0).mean(1) > 0.5
        keep = ~(at_rest & (move < _STILL * brisk))
        keep[-_CLOSING_STEPS:] = True
        trimmed.append(Trajectory(demo.obs[np.r_[keep, True]], demo.actions[keep], demo.terminated))
    return trimmed


def obs_scale(demos: list[Trajectory]) -> Array:
    """Each feature's deviation, with a floor for those that demos hold constant."""
    scale: Array = np.maximum(np.concatenate([demo.obs for demo in demos]).std(0), 0.01)
    return scale
