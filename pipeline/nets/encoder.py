"""From raw observations to the features that every network reads."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, TypeAlias

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from pipeline.analysis.features import Relations
from pipeline.analysis.goal import Region
from pipeline.analysis.milestones import MOST_MILESTONES, Milestone, StageModel
from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array
from pipeline.data.spaces import Spaces
from pipeline.nets.frame_stack import stacked_episode
from pipeline.nets.vision import VisionEncoder

History: TypeAlias = Annotated[int, Field(gt=0, le=16)]
_CLIP = 6.0  # Deviations. A feature that demos hold constant would otherwise swamp the rest.
# Context features are scaled down, so that a lasso drops them unless they are needed.
_DIMMING, _IGNORED_SCALE = 10, 1e12
_CLOSE_UP_WIDTH = 3.0  # Deviations of the demos, where they agree most.
_LEAST_SAMPLED_SPREAD = 1e-3
_MOTION_GAIN = 4


@dataclass(frozen=True)
class EncoderDesign:
    """The plain values from which a checkpoint builds an encoder again."""

    history: History = 1
    """How many observations it reads."""
    sequence: bool = False
    """Whether the earlier ones are encoded like the newest, and not as changes since then."""
    relations: Relations = ()
    milestones: Annotated[tuple[Milestone, ...], Field(max_length=MOST_MILESTONES + 1)] = ()
    sound: Region = ()


class Encoder(nn.Module):
    """The observed numbers and their relations z, each twice: on the scale of whole demos, and in close-up.

        (z - mean) / scale,    2 tanh((z - close_mean) / (3 close_scale))

    The close-up lies where the demos agree most, as they do at a grasp or at the goal. The last millimetres
    there decide a task, and on the first scale they hardly show.
    In a task of several stages, each has its own means and scales, and the first feature is the stage.
    The newest observation's features come first. Nothing here is trained by gradients.
    """

    mean: Tensor
    scale: Tensor
    close_mean: Tensor
    close_scale: Tensor
    pairs: Tensor
    bounded: Tensor
    bounds: Tensor
    needs: Tensor
    ranks: Tensor

    def __init__(
        self, obs_size: int, design: EncoderDesign | None = None, vision: VisionEncoder | None = None
    ) -> None:
        super().__init__()
        self.obs_size, self.design = obs_size, design or EncoderDesign()
        self.vision = vision
        """What supplies the last of the observed numbers."""
        self.stage_of = StageModel(self.design.relations, self.design.milestones, self.design.sound)
        self._width = obs_size + len(self.design.relations)
        for name in ("mean", "scale", "close_mean", "close_scale"):
            self.register_buffer(name, torch.ones(self.stages, self._width).squeeze(0))
        pairs = torch.tensor(self.design.relations, dtype=torch.long).view(-1, 2).T
        if ((pairs < 0) | (pairs >= obs_size)).any():
            raise ValueError("a relation is of numbers that are not observed")
        self.register_buffer("pairs", pairs, persistent=False)
        # The milestones' bounds side by side, and which of them each stage needs.
        regions = [set(), *map(set, self.stage_of.regions)]
        bounds = sorted({bound for region in regions for bound in region})
        if not all(0 <= bound.feature < self._width for bound in bounds):
            raise ValueError("a milestone is of numbers that are not observed")
        for name, values, dtype in (
            ("bounded", [bound.feature for bound in bounds], torch.long),
            ("bounds", [[bound.low for bound in bounds], [bound.high for bound in bounds]], torch.float32),
            ("needs", [[bound in region for region in regions] for bound in bounds], torch.float32),
            ("ranks", self.stage_of.ranks + 1, torch.long),
        ):
            self.register_buffer(name, torch.tensor(values, dtype=dtype), persistent=False)

    @classmethod
    def fitted(
        cls, spec: TaskSpec, design: EncoderDesign | None = None, vision: VisionEncoder | None = None
    ) -> "Encoder":
        dimming = np.where([stage.context for stage in spec.stages], _DIMMING, 1)
        dimming[:, [target.number for target in spec.spaces.targets]] = (
            1  # An offset's effect depends on them.
        )
        milestones, sound = spec.stage_of.milestones, spec.stage_of.sound
        design = replace(
            design or EncoderDesign(), relations=spec.relations, milestones=milestones, sound=sound
        )
        return cls(len(spec.context) - len(spec.relations), design, vision)._filled(
            mean=np.array([stage.scales.mean for stage in spec.stages]),
            scale=dimming * [stage.scales.scale for stage in spec.stages],
            close_mean=np.array([stage.scales.close_mean for stage in spec.stages]),
            close_scale=dimming * [stage.scales.close_scale for stage in spec.stages],
        )

    @classmethod
    def from_sample(cls, sample: Array, one_hot: Array) -> "Encoder":
        """From a random policy's observations, which a trained policy will go well beyond."""
        varies = ~one_hot & (sample.std(0) > _LEAST_SAMPLED_SPREAD)
        mean, spread = np.where(one_hot, 0, sample.mean(0)), np.where(varies, sample.std(0), 0.5)
        # A discrete state is scaled up, or a new one would inherit what the others have in common.
        scale = np.where(one_hot, 1 / _CLIP, np.maximum(2 * spread, 1))
        return cls(len(one_hot))._filled(mean=mean, scale=scale, close_mean=mean, close_scale=spread / 2)

    @classmethod
    def shaped_like(cls, state: Mapping[str, Tensor], design: EncoderDesign, spaces: Spaces) -> "Encoder":
        """One that can load this saved `state_dict()`."""
        size, from_images = (
            state["mean"].shape[-1] - len(design.relations),
            len(state.get("vision.scale", ())),
        )
        if size != spaces.obs_size + from_images:
            raise ValueError("the encoder is for other observations")
        return cls(size, design, VisionEncoder(spaces, from_images) if from_images else None)

    @property
    def history(self) -> int:
        return self.design.history

    @property
    def stages(self) -> int:
        return len(self.stage_of)

    @property
    def frame_size(self) -> int:
        """How many features the newest observation has."""
        return 2 * self._width + (self.stages > 1)

    @property
    def feature_size(self) -> int:
        earlier = self.frame_size if self.design.sequence else self._width
        return self.frame_size + (self.history - 1) * earlier

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def ignored(self) -> Tensor:
        """The mask of observed numbers and relations that are read as 0."""
        return self.scale > _IGNORED_SCALE / 2

    def tensor(self, values: Array) -> Tensor:
        """A copy of its type, on its device."""
        return self.mean.new_tensor(values)

    def ignoring(self, numbers: Tensor) -> "Encoder":
        """A copy whose features stay at 0 for this mask of the observed numbers and relations, by stage."""
        masked, mask = copy.deepcopy(self), numbers.view_as(self.scale)
        masked.scale[mask] = masked.close_scale[mask] = _IGNORED_SCALE
        return masked

    def present(self) -> "Encoder":
        """One that reads the newest observation alone. Its features are the first of this one's."""
        if self.history == 1:
            return self
        present = copy.deepcopy(self)
        present.design = replace(self.design, history=1, sequence=False)
        return present

    def along(self, obs: Array) -> Tensor:
        """The features at each of an episode's observations."""
        return self.forward(self.tensor(stacked_episode(obs, self.history)))

    def forward(self, obs: Tensor) -> Tensor:
        """Each row is an observation, followed by those before it."""
        if self.history == 1:
            return self._frame(self._with_relations(obs))
        newest, *earlier = map(self._with_relations, obs.chunk(self.history, -1))
        if self.design.sequence:
            return torch.cat([self._frame(each) for each in (newest, *earlier)], -1)
        scale = self.scale[self._stage(newest)] if self.stages > 1 else self.scale
        changes = [(_MOTION_GAIN * (newest - old) / scale).clamp(-_CLIP, _CLIP) for old in earlier]
        return torch.cat([self._frame(newest), *changes], -1)

    def _with_relations(self, obs: Tensor) -> Tensor:
        if not self.design.relations:
            return obs
        return torch.cat([obs, obs.index_select(-1, self.pairs[0]) - obs.index_select(-1, self.pairs[1])], -1)

    def _frame(self, obs: Tensor) -> Tensor:
        tables, first = [self.mean, self.scale, self.close_mean, self.close_scale], []
        if self.stages > 1:
            stage = self._stage(obs)
            tables, first = [table[stage] for table in tables], [stage[..., None].to(obs.dtype)]
        mean, scale, close_mean, close_scale = tables
        overview = ((obs - mean) / scale).clamp(-_CLIP, _CLIP)
        close_up = 2 * torch.tanh((obs - close_mean) / (_CLOSE_UP_WIDTH * close_scale))
        return torch.cat([*first, overview, close_up], -1)

    def _stage(self, obs: Tensor) -> Tensor:
        """`stage_of` in torch, which an exported graph needs."""
        values, (low, high) = obs.index_select(-1, self.bounded), self.bounds
        unmet = ((values < low) | (values > high)).to(self.needs.dtype) @ self.needs
        return torch.argmax((unmet == 0) * self.ranks, -1)

    def _filled(self, **buffers: Array) -> "Encoder":
        for name, values in buffers.items():
            self.get_buffer(name).copy_(torch.from_numpy(values).squeeze(0))
        return self
