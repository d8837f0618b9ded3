"""How well a reward ranks good episodes over failed ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.data.episode import Episode

ALL_FAILURES = "all failures"


@dataclass(frozen=True)
class Ranking:
    """Against one kind of failure."""

    episodes: int
    auc: float
    """By the mean reward over an episode."""
    last_step_auc: float


def rank(
    reward: Callable[[Obs], Array], episodes: Iterable[tuple[str, Episode]]
) -> tuple[int, dict[str, Ranking]]:
    """The number of successes, and their ranking over each kind of failure. Episodes come with their kind."""
    good: list[tuple[float, float]] = []
    failed: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for kind, episode in episodes:
        scores = reward(episode.obs)[1:]
        if episode.success is not None:
            (good if episode.success else failed[kind]).append((scores.mean(), scores[-1]))
    if not good or not failed:
        return len(good), {}
    failed[ALL_FAILURES] = [scores for of_kind in failed.values() for scores in of_kind]
    return len(good), {
        kind: Ranking(len(of_kind), *map(area_under_curve, np.transpose(good), np.transpose(of_kind)))
        for kind, of_kind in failed.items()
    }


def area_under_curve(good: Array, failed: Array) -> float:
    """The chance that a good episode outscores a failed one, with a tie counting as a half."""
    ordered = np.sort(failed)
    beaten = ordered.searchsorted(good, "left") + ordered.searchsorted(good, "right")
    return float(beaten.mean() / (2 * len(failed)))
