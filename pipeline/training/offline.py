"""Train from demos alone."""

from statistics import fmean

from pipeline.console import tracked
from pipeline.data.trajectory import Trajectory
from pipeline.learners.bc import Cloning, CloningSettings
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Actor

_LOG_EVERY = 100


def clone(
    demos: list[Trajectory], settings: CloningSettings, device: str
) -> tuple[Actor, list[dict[str, float]]]:
    """A new actor fitted to the demos, and rows of metrics."""
    actor = Actor(Encoder.fitted(demos), settings.hidden, demos[0].actions.shape[1]).to(device)
    learner = Cloning(actor, demos, settings)
    updates = tracked(range(settings.updates), "cloning", settings.updates)
    losses = [learner.update(update / settings.updates) for update in updates]
    metrics = [
        {
            "cloning_updates": min(start + _LOG_EVERY, len(losses)),
            "cloning_loss": fmean(losses[start : start + _LOG_EVERY]),
        }
        for start in range(0, len(losses), _LOG_EVERY)
    ]
    return actor, metrics
