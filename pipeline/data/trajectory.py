"""What learners get to see of an episode."""

from dataclasses import dataclass

import numpy as np

from pipeline.common.arrays import Array
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces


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
    extrinsic: Array | None = None
    """As in `Episode`. In IRL, it holds the user's shaping terms alone."""
    images: tuple[Array, ...] = ()
    """Only for a learner that reads them by itself."""
    doubtful: Array | None = None
    """The steps of a demo that may have led to a failure. They count for less, and are no positives."""

    @classmethod
    def of(
        cls, episode: Episode, spaces: Spaces, numbers: Array | None = None, with_images: bool = False
    ) -> "Trajectory":
        """`numbers` stand in for the flattened observations, where a vision encoder adds to them."""
        obs = spaces.flatten(episode.obs) if numbers is None else numbers
        rows = obs if episode.final_seen else np.r_[obs, obs[-1:]]
        return cls(
            rows,
            spaces.to_unit(episode.actions, rows[:-1]),
            episode.terminated,
            episode.driven,
            episode.final_seen,
            episode.extrinsic,
            tuple(episode.obs[key] for key in spaces.images if with_images),
        )

    def transitions(self) -> "Trajectory":
        """Without a last action whose result is not known."""
        if self.final_seen:
            return self
        return self.until(len(self) - 1)

    def until(self, steps: int) -> "Trajectory":
        """Its first steps."""
        if steps >= len(self):
            return self
        driven = None if self.driven is None else self.driven[:steps]
        return Trajectory(
            self.obs[: steps + 1], self.actions[:steps], driven=driven, doubtful=self.doubted[:steps]
        )

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def taught(self) -> Array:
        """The steps to imitate: all of a demo's, and of a correction's those that the person drove."""
        return np.ones(len(self), bool) if self.driven is None else self.driven

    @property
    def doubted(self) -> Array:
        return np.zeros(len(self), bool) if self.doubtful is None else self.doubtful

    @property
    def exemplary(self) -> Array:
        """The states that a reward may take for good. What led to a takeover or to a failure is not."""
        after_last_takeover = self.taught[::-1].cumsum()[::-1] == 0
        good = (self.taught | after_last_takeover) & ~self.doubted
        return np.concatenate([good, good[-1:]])


def replayable(demos: list[Trajectory]) -> list[Trajectory]:
    """With only the steps whose result is known."""
    return [demo for demo in map(Trajectory.transitions, demos) if len(demo)]
