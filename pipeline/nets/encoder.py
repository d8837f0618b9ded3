"""From raw observations to the features that every network reads."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.arrays import Array
from pipeline.data.ending import Ending
from pipeline.data.trajectory import Trajectory

_CLIP = 6.0  # Deviations. A feature that demos hold constant would otherwise swamp the rest.
# Numbers that only say where the scene stands are made faint, so a lasso drops them unless they are needed.
_DIMMING, _UNSEEN_SCALE = 10, 1e12
_CLOSE_UP_WIDTH = 3.0  # Deviations of the demos' ends.


class Encoder(nn.Module):
    """Each number twice: on the scale of whole demos, and in close-up around where they end.

    The last millimetres of a task decide it, and on the first scale they are hardly visible.
    Nothing here is trained.
    """

    mean: Tensor
    scale: Tensor
    end_mean: Tensor
    end_scale: Tensor

    def __init__(self, obs_size: int) -> None:
        super().__init__()
        self.feature_size = 2 * obs_size
        for name in ("mean", "scale", "end_mean", "end_scale"):
            self.register_buffer(name, torch.ones(obs_size))

    @classmethod
    def fitted(cls, demos: list[Trajectory], ending: Ending) -> "Encoder":
        mean = np.concatenate([demo.obs for demo in demos]).mean(0)
        scale, end_scale = np.where(ending.telling, 1, _DIMMING) * np.array([ending.spread, ending.scale])
        values = {"mean": mean, "scale": scale, "end_mean": ending.mean, "end_scale": end_scale}
        encoder = cls(len(mean))
        encoder.load_state_dict({name: torch.from_numpy(value) for name, value in values.items()})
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

    def per_feature(self, values: Array) -> Tensor:
        """A value for each observed number, repeated for each of its features."""
        return self.mean.new_tensor(values).repeat(2)

    def forward(self, obs: Tensor) -> Tensor:
        overview = ((obs - self.mean) / self.scale).clamp(-_CLIP, _CLIP)
        close_up = 2 * torch.tanh((obs - self.end_mean) / (_CLOSE_UP_WIDTH * self.end_scale))
        return torch.cat([overview, close_up], -1)
