"""From raw observations to the features that every network reads."""

import copy
from typing import Annotated, TypeAlias

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from pipeline.analysis.goal import Ending
from pipeline.common.arrays import Array
from pipeline.data.trajectory import MIN_OBS_SCALE, Trajectory
from pipeline.nets.eyes import Eyes

History: TypeAlias = Annotated[int, Field(gt=0, le=16)]
_CLIP = 6.0  # Deviations. A feature that demos hold constant would otherwise swamp the rest.
# Numbers that only say where the scene stands are made faint, so a lasso drops them unless they are needed.
_DIMMING, _UNSEEN_SCALE = 10, 1e12
_CLOSE_UP_WIDTH = 3.0  # Deviations of the demos' ends.
_MOTION_GAIN = 4


class Encoder(nn.Module):
    """Each number twice: on the scale of whole demos, and in close-up around where they end.

    The last millimetres of a task decide it, and on the first scale they are hardly visible.
    With a `history`, the changes since earlier observations follow. Nothing here is trained further.
    """

    mean: Tensor
    scale: Tensor
    end_mean: Tensor
    end_scale: Tensor

    def __init__(self, obs_size: int, history: int = 1, eyes: Eyes | None = None) -> None:
        super().__init__()
        self.history, self.feature_size = history, (1 + history) * obs_size
        self.eyes = eyes
        """What supplies the last of the observed numbers."""
        for name in ("mean", "scale", "end_mean", "end_scale"):
            self.register_buffer(name, torch.ones(obs_size))

    @classmethod
    def fitted(
        cls, demos: list[Trajectory], ending: Ending, history: int = 1, eyes: Eyes | None = None
    ) -> "Encoder":
        mean = np.concatenate([demo.obs for demo in demos]).mean(0)
        scale, end_scale = np.where(ending.telling, 1, _DIMMING) * np.array([ending.spread, ending.scale])
        values = {"mean": mean, "scale": scale, "end_mean": ending.mean, "end_scale": end_scale}
        encoder = cls(len(mean), history, eyes)
        for name, value in values.items():
            encoder.get_buffer(name).copy_(torch.from_numpy(value))
        return encoder

    @classmethod
    def surveyed(cls, sample: Array, one_hot: Array) -> "Encoder":
        """From a random policy's observations, which a trained policy will go well beyond."""
        encoder, varies = cls(len(one_hot)), ~one_hot & (sample.std(0) > MIN_OBS_SCALE / 10)
        mean, spread = np.where(one_hot, 0, sample.mean(0)), np.where(varies, sample.std(0), 0.5)
        # A discrete state is made loud, or a new one would inherit what the others have in common.
        scale = np.where(one_hot, 1 / _CLIP, np.maximum(2 * spread, 1))
        values = {"mean": mean, "scale": scale, "end_mean": mean, "end_scale": spread / 2}
        for name, value in values.items():
            encoder.get_buffer(name).copy_(torch.from_numpy(value))
        return encoder

    @property
    def unseen(self) -> Tensor:
        """The mask of observed numbers that it is blind to."""
        return self.scale > _UNSEEN_SCALE / 2

    def blind_to(self, numbers: Tensor) -> "Encoder":
        """A copy whose features stay at 0 for this mask of the observed numbers."""
        blind = copy.deepcopy(self)
        blind.scale[numbers] = blind.end_scale[numbers] = _UNSEEN_SCALE
        return blind

    def present(self) -> "Encoder":
        """One that reads the newest observation alone. Its features are the first of this one's."""
        if self.history == 1:
            return self
        present = copy.deepcopy(self)
        present.history, present.feature_size = 1, 2 * len(self.mean)
        return present

    def along(self, obs: Array | Tensor) -> Tensor:
        """The features at each of an episode's observations."""
        rows = torch.as_tensor(obs, dtype=self.mean.dtype, device=self.mean.device)
        return self.forward(self.with_history(rows))

    def with_history(self, rows: Tensor) -> Tensor:
        if self.history == 1:
            return rows
        return rows[(torch.arange(len(rows))[:, None] - torch.arange(self.history)).relu()].flatten(1)

    def per_feature(self, values: Array) -> Tensor:
        """A value for each observed number, repeated for each of its features."""
        return self.mean.new_tensor(values).repeat(2)

    def forward(self, obs: Tensor) -> Tensor:
        """Each row is an observation, followed by those before it."""
        obs, *earlier = obs.chunk(self.history, -1) if self.history > 1 else [obs]
        changes = [(_MOTION_GAIN * (obs - old) / self.scale).clamp(-_CLIP, _CLIP) for old in earlier]
        overview = ((obs - self.mean) / self.scale).clamp(-_CLIP, _CLIP)
        close_up = 2 * torch.tanh((obs - self.end_mean) / (_CLOSE_UP_WIDTH * self.end_scale))
        return torch.cat([overview, close_up, *changes], -1)
