"""Train from demos alone."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import torch

from pipeline.console import tracked
from pipeline.data.ending import Ending
from pipeline.data.trajectory import Trajectory
from pipeline.errors import InputError
from pipeline.learners.bc import Cloning, CloningSettings
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Actor

_LOG_EVERY = 100


def clone(
    demos: list[Trajectory],
    ending: Ending,
    settings: CloningSettings,
    device: str,
    given: Actor | None = None,
) -> tuple[Actor, list[dict[str, float]]]:
    """An actor fitted to the demos, and rows of metrics.

    A `given` actor is trained further, in place, if the demos hold corrections, and else left as it is.
    """
    if given is None:
        actor = Actor(Encoder.fitted(demos, ending), settings.hidden, demos[0].actions.shape[1]).to(device)
    elif all(demo.driven is None for demo in demos):
        return given.to(device), []
    else:
        demos = [_with_own_actions(demo, given) for demo in demos]
        actor = given.to(device)
    learner = Cloning(actor, demos, settings)
    updates = tracked(range(settings.updates), "cloning", settings.updates)
    losses = [learner.update(update / settings.updates) for update in updates]
    if not np.isfinite(losses).all():
        raise InputError(f"cloning diverged: try less than cloning.lr={settings.lr}")
    metrics = [
        {
            "cloning_updates": min(start + _LOG_EVERY, len(losses)),
            "cloning_loss": fmean(losses[start : start + _LOG_EVERY]),
        }
        for start in range(0, len(losses), _LOG_EVERY)
    ]
    return actor, metrics


def _with_own_actions(demo: Trajectory, actor: Actor) -> Trajectory:
    """Where nobody corrected it, the actor is to go on acting as it does, or it would forget how."""
    with torch.no_grad():
        own = actor(torch.as_tensor(demo.obs[:-1], device=actor.device)).cpu().numpy()
    return replace(demo, actions=np.where(demo.taught[:, None], demo.actions, own), driven=None)
