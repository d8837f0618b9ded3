"""stage=rl on the plate task, with a reward written by hand in place of the saved one.

    python benchmarks/hand_written.py <seated|shaped> stage=rl reward.path=<a plate reward.pt> ...

The saved reward still lends its scaling of the observations, so nothing else differs.
"""

import sys
from math import prod

import torch

from pipeline.cli import main as command_line
from pipeline.data.task import DEFAULT_TASK
from pipeline.envs.task import make
from pipeline.nets.steps import Steps
from pipeline.rewards.base import Reward
from pipeline.training import rl


class HandWritten(Reward):
    """Half for the plate in its slot, and half more once the hand has left it."""

    def __init__(self, distance_share: float) -> None:
        self._distance_share = distance_share
        self._shapes = make(DEFAULT_TASK, 1).record.spaces.obs_shapes

    def score(self, steps: Steps) -> torch.Tensor:
        parts = steps.next_obs.split([prod(shape) for shape in self._shapes.values()], 1)
        obs = dict(zip(self._shapes, parts, strict=True))
        distance = obs["plate_to_slot"].norm(dim=1)
        in_rack = (distance < 0.015) * (1 + (obs["hand_to_plate"].norm(dim=1) > 0.14)) / 2
        return in_rack.lerp(1 - torch.tanh(distance / 0.1), self._distance_share)


if __name__ == "__main__":
    reward = HandWritten({"seated": 0.0, "shaped": 0.3}[sys.argv.pop(1)])
    rl.SavedReward = lambda _: reward
    command_line.main()
