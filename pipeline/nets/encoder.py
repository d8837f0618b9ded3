"""From raw observations to the features that every network reads."""

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.data.ending import Ending
from pipeline.data.trajectory import Trajectory, obs_scale

_CLIP = 6.0  # Deviations. A feature that demos hold constant would otherwise swamp the rest.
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
    def fitted(cls, demos: list[Trajectory]) -> "Encoder":
        mean, ending = np.concatenate([demo.obs for demo in demos]).mean(0), Ending.of(demos)
        values = {"mean": mean, "scale": obs_scale(demos), "end_mean": ending.mean, "end_scale": ending.scale}
        encoder = cls(len(mean))
        encoder.load_state_dict({name: torch.from_numpy(value) for name, value in values.items()})
        return encoder

    def forward(self, obs: Tensor) -> Tensor:
        overview = ((obs - self.mean) / self.scale).clamp(-_CLIP, _CLIP)
        close_up = 2 * torch.tanh((obs - self.end_mean) / (_CLOSE_UP_WIDTH * self.end_scale))
        return torch.cat([overview, close_up], -1)
