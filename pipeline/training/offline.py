"""Train from demos alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch

from pipeline.console import tracked
from pipeline.data.ending import Ending
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.data.trajectory import Trajectory
from pipeline.errors import InputError
from pipeline.learners.bc import Cloning, CloningSettings
from pipeline.learners.seeing import Seeing, VisionSettings
from pipeline.nets.encoder import Encoder
from pipeline.nets.eyes import Eyes
from pipeline.nets.mlp import Actor, ActorDesign

_LOG_EVERY = 100
_SELECTED_AT = 0.6  # Of the eyes' training.


def clone(
    demos: list[Trajectory],
    ending: Ending,
    settings: CloningSettings,
    device: str,
    given: Actor | None = None,
    eyes: Eyes | None = None,
    discrete: bool = False,
) -> tuple[Actor, list[dict[str, float]]]:
    """An actor fitted to the demos, and rows of metrics.

    A `given` actor is trained further, in place, if the demos hold corrections, and else left as it is.
    """
    if given is None:
        encoder = Encoder.fitted(demos, ending, settings.history, eyes)
        design = ActorDesign(discrete, settings.chunk, settings.chunk, 1 if discrete else settings.modes)
        actor = Actor(encoder, settings.hidden, demos[0].actions.shape[1], design).to(device)
    elif all(demo.driven is None for demo in demos):
        return given.to(device), []
    else:
        demos = [_with_own_actions(demo, given) for demo in demos]
        actor = given.to(device)
    return actor, _run("cloning", Cloning(actor, demos, settings).update, settings.updates)


def learn_to_see(
    episodes: Sequence[Episode], spaces: Spaces, settings: VisionSettings, device: str
) -> tuple[Eyes, list[dict[str, float]]]:
    learner = Seeing(episodes, spaces, settings, device)

    def update(progress: float) -> float:
        if progress >= _SELECTED_AT:
            learner.select()
        return learner.update(progress)

    metrics = _run("vision", update, settings.updates)
    return learner.finished(), metrics


def _run(name: str, update: Callable[[float], float], updates: int) -> list[dict[str, float]]:
    losses = [update(done / updates) for done in tracked(range(updates), name, updates)]
    if not np.isfinite(losses).all():
        raise InputError(f"{name} diverged: try a lower learning rate")
    return [
        {
            f"{name}_updates": min(start + _LOG_EVERY, updates),
            f"{name}_loss": fmean(losses[start : start + _LOG_EVERY]),
        }
        for start in range(0, updates, _LOG_EVERY)
    ]


def _with_own_actions(demo: Trajectory, actor: Actor) -> Trajectory:
    """Where nobody corrected it, the actor is to go on acting as it does, or it would forget how."""
    with torch.no_grad():
        own = actor.head(actor.encoder.along(demo.obs[:-1])).cpu().numpy()
    return replace(demo, actions=np.where(demo.taught[:, None], demo.actions, own), driven=None)
