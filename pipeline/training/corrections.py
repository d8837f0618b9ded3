"""Teach a given policy the corrections that a person made to it."""

from dataclasses import replace

import numpy as np
import torch

from pipeline.data.trajectory import Trajectory
from pipeline.learners.bc import Cloning, CloningSettings
from pipeline.nets.models import Actor
from pipeline.training.dataset import Dataset
from pipeline.training.jobs import Runner
from pipeline.training.offline import OfflineLoop


def corrected(actor: Actor, dataset: Dataset, settings: CloningSettings, run: Runner) -> None:
    variant = settings.variants(dataset.spec)[0]
    own = [_with_own_actions(demo, actor) for demo in dataset.trajectories]
    run("cloning", OfflineLoop("cloning", Cloning(actor, own, dataset.spec, variant), variant.updates or 0))


def _with_own_actions(demo: Trajectory, actor: Actor) -> Trajectory:
    """Where nobody corrected it, the actor is to go on acting as it does, or it would forget how."""
    with torch.no_grad():
        own = actor.head(actor.encoder.along(demo.obs[:-1])).cpu().numpy()
    return replace(demo, actions=np.where(demo.taught[:, None], demo.actions, own), driven=None)
