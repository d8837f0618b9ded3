"""Train from demos alone."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from pipeline.common.console import progress_bar
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.learners.bc import Cloning
from pipeline.learners.vision import VisionSettings, VisionTraining
from pipeline.nets.vision import VisionEncoder
from pipeline.training.jobs import Job, Rows, Runner

_LOG_EVERY = 100


def train_vision(
    episodes: Sequence[Episode], spaces: Spaces, settings: VisionSettings, device: str, run: Runner
) -> VisionEncoder:
    learner = VisionTraining(episodes, spaces, settings, device)
    run("vision", OfflineLoop("vision", learner, settings.updates))
    return learner.finished()


class OfflineLoop(Job):
    checkpointed = "_learner", "_done"

    def __init__(self, name: str, learner: Cloning | VisionTraining, updates: int, earlier: int = 0) -> None:
        """The log counts on from `earlier` updates."""
        self._earlier = earlier
        self._name, self._learner, self._updates, self._done = name, learner, updates, 0

    def run(self) -> Rows:
        with progress_bar(self._name, self._updates, self._done) as advance:
            while due := range(self._done, min(self._done + _LOG_EVERY, self._updates)):
                losses = [self._learner.update(done / self._updates) for done in due]
                if not np.isfinite(losses).all():
                    raise InputError(f"{self._name} diverged: try a lower learning rate")
                self._done = due.stop
                advance(len(due))
                yield {
                    f"{self._name}_updates": self._earlier + self._done,
                    f"{self._name}_loss": fmean(losses),
                }
