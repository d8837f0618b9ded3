"""What learners get to see of an episode."""

from dataclasses import dataclass

import numpy as np

from pipeline.common.arrays import Array
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces

_AMPLE_STEPS = 800
MIN_OBS_SCALE = np.float32(0.01)
_SWITCH_LEVEL, _SWITCH_SHARE = 0.5, 0.85


@dataclass(frozen=True)
class Trajectory:
    """An episode without its rewards and success flag, so that nothing can learn from them."""

    obs: Array
    """(T + 1, obs size), flattened."""
    actions: Array
    """(T, action size), in [-1, 1]."""
    terminated: bool = False
    driven: Array | None = None
    """As in `Episode`."""
    final_seen: bool = True
    """If not, the last row of `obs` only repeats the one before."""
    earned: Array | None = None
    """As in `Episode`. In IRL, it holds the user's shaping terms alone."""
    pictures: tuple[Array, ...] = ()
    """Only for a learner that reads them by itself."""

    @classmethod
    def of(
        cls, episode: Episode, spaces: Spaces, sensed: Array | None = None, with_pictures: bool = False
    ) -> "Trajectory":
        """`sensed` is the observations, if they are to be more than flattened."""
        obs = spaces.flatten(episode.obs) if sensed is None else sensed
        rows = obs if episode.final_seen else np.r_[obs, obs[-1:]]
        return cls(
            rows,
            spaces.to_unit(episode.actions),
            episode.terminated,
            episode.driven,
            episode.final_seen,
            episode.earned,
            tuple(episode.obs[key] for key in spaces.images if with_pictures),
        )

    def transitions(self) -> "Trajectory":
        """Without a last action whose result is not known."""
        if self.final_seen:
            return self
        return Trajectory(
            self.obs[:-1], self.actions[:-1], driven=None if self.driven is None else self.driven[:-1]
        )

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def taught(self) -> Array:
        """The steps to imitate: all of a demo's, and of a correction's those that the person drove."""
        return np.ones(len(self), bool) if self.driven is None else self.driven


def replayable(demos: list[Trajectory]) -> list[Trajectory]:
    """With only the steps whose result is known."""
    return [demo for demo in map(Trajectory.transitions, demos) if len(demo)]


def obs_scale(demos: list[Trajectory]) -> Array:
    """Each feature's deviation, with a floor for those that demos hold constant."""
    scale: Array = np.maximum(np.concatenate([demo.obs for demo in demos]).std(0), MIN_OBS_SCALE)
    return scale


def scarcity(demos: list[Trajectory]) -> float:
    """How many times too few steps they hold for a clone to be trusted, from 1 to 4."""
    return float(np.clip(_AMPLE_STEPS / sum(map(len, demos)), 1, 4))


def switches(demos: list[Trajectory]) -> Array:
    """Which controls are on-off ones, as a gripper is: those seldom near the middle of their range."""
    actions = np.concatenate([demo.actions for demo in demos])
    is_switch: Array = (np.abs(actions) > _SWITCH_LEVEL).mean(0) > _SWITCH_SHARE
    return is_switch
