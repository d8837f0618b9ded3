"""Train from demos alone."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.console import progress_bar
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.data.trajectory import Trajectory
from pipeline.learners.bc import Cloning, CloningSettings
from pipeline.learners.vision import VisionSettings, VisionTraining
from pipeline.nets.encoder import Encoder, EncoderDesign
from pipeline.nets.models import Actor, ActorDesign
from pipeline.nets.vision import VisionEncoder
from pipeline.training.jobs import Job, Rows, Runner

_LOG_EVERY = 100


def clone(
    demos: list[Trajectory],
    spec: TaskSpec,
    settings: CloningSettings,
    device: str,
    given: Actor | None = None,
    vision: VisionEncoder | None = None,
    discrete: bool = False,
    run: Runner | None = None,
) -> Actor:
    """An actor fitted to the demos.

    A `given` actor is trained further, in place, if the demos hold corrections, and else left as it is.
    """
    if given is None:
        sequence = settings.network is not None and settings.history > 1
        encoder = Encoder.fitted(demos, spec, EncoderDesign(settings.history, sequence), vision)
        design = ActorDesign(discrete, settings.chunk, settings.chunk, 1 if discrete else settings.modes)
        actor = Actor(encoder, settings, demos[0].actions.shape[1], design).to(device)
    elif all(demo.driven is None for demo in demos):
        return given.to(device)
    else:
        demos = [_with_own_actions(demo, given) for demo in demos]
        actor = given.to(device)
    if settings.updates:
        (run or Runner())(
            "cloning", OfflineLoop("cloning", Cloning(actor, demos, spec, settings), settings.updates)
        )
    return actor


def train_vision(
    episodes: Sequence[Episode], spaces: Spaces, settings: VisionSettings, device: str, run: Runner
) -> VisionEncoder:
    learner = VisionTraining(episodes, spaces, settings, device)
    run("vision", OfflineLoop("vision", learner, settings.updates))
    return learner.finished()


class OfflineLoop(Job):
    checkpointed = "_learner", "_done"

    def __init__(self, name: str, learner: Cloning | VisionTraining, updates: int) -> None:
        self._name, self._learner, self._updates, self._done = name, learner, updates, 0

    def run(self) -> Rows:
        with progress_bar(self._name, self._updates, self._done) as advance:
            while due := range(self._done, min(self._done + _LOG_EVERY, self._updates)):
                losses = [self._learner.update(done / self._updates) for done in due]
                if not np.isfinite(losses).all():
                    raise InputError(f"{self._name} diverged: try a lower learning rate")
                self._done = due.stop
                advance(len(due))
                yield {f"{self._name}_updates": self._done, f"{self._name}_loss": fmean(losses)}


def _with_own_actions(demo: Trajectory, actor: Actor) -> Trajectory:
    """Where nobody corrected it, the actor is to go on acting as it does, or it would forget how."""
    with torch.no_grad():
        own = actor.head(actor.encoder.along(demo.obs[:-1])).cpu().numpy()
    return replace(demo, actions=np.where(demo.taught[:, None], demo.actions, own), driven=None)
