"""The actor, the critics and the reward network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeAlias

import torch
from pydantic import Field
from torch import Tensor, nn

from pipeline.analysis.goal import GoalModel
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture, Ensemble, ModuleEnsemble, by_stage

Chunk: TypeAlias = Annotated[int, Field(gt=0, le=100)]
Modes: TypeAlias = Annotated[int, Field(gt=0, le=32)]


class ObsNet(nn.Module, ABC):
    """A network over an encoder. `head` takes features, so callers can encode once."""

    def __init__(self, encoder: Encoder, architecture: Architecture | None) -> None:
        super().__init__()
        self.encoder, self.architecture = encoder, architecture

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    def forward(self, obs: Tensor) -> Tensor:
        return self.head(self.encoder(obs))

    @abstractmethod
    def head(self, features: Tensor) -> Tensor: ...


class PolicyNet(ObsNet):
    """What policy.pt holds. `head` gives actions in [-1, 1], or a preference for each discrete one."""

    design: Any
    """The plain values from which a checkpoint builds it again."""
    reads_images = False
    """Itself, and not through a vision encoder."""
    goal: GoalModel | None = None
    """The goal test of the demos that it learned from."""

    def plan(self, obs: Tensor, images: Sequence[Tensor]) -> Tensor:
        """(batch, steps, unit size): what to do before looking again."""
        return self.forward(obs)[:, None]

    def reset(self, row: int | None = None) -> None:
        """An episode begins in this row, or in all. For a network whose `plan` remembers earlier steps."""

    def acting_each_step(self) -> Self:
        """From now on it looks again after every action, as critics assume."""
        return self


@dataclass(frozen=True)
class ActorDesign:
    discrete: bool = False
    chunk: Chunk = 1
    """How many actions it predicts."""
    stride: Chunk = 1
    """How many of them are carried out."""
    modes: Modes = 1
    """How many alternatives it proposes. It takes the likeliest."""
    kind: Literal["actor"] = "actor"


class Actor(PolicyNet):
    """action = tanh(net(encoder(observation))), or a logit for each discrete action."""

    def __init__(
        self, encoder: Encoder, architecture: Architecture, outputs: int, design: ActorDesign | None = None
    ) -> None:
        super().__init__(encoder, architecture)
        self.output_size = outputs
        self.design: ActorDesign = design or ActorDesign()
        modes, self._width = self.design.modes, self.design.chunk * outputs
        sizes = encoder.feature_size, modes * (self._width + (modes > 1))
        frames = encoder.history if encoder.design.sequence else 1
        self.net = by_stage(encoder.stages, lambda: architecture.module(*sizes, frames=frames))

    def head(self, features: Tensor) -> Tensor:
        return self.squash(self.centre(features))

    def plan(self, obs: Tensor, images: Sequence[Tensor]) -> Tensor:
        chunks = self.squash(self._likeliest(self.encoder(obs)))
        return chunks.reshape(-1, self.design.chunk, self.output_size)[:, : self.design.stride]

    def acting_each_step(self) -> Self:
        self.design = replace(self.design, stride=1)
        return self

    def centre(self, features: Tensor) -> Tensor:
        """The next action, before it is squashed."""
        chunks = self._likeliest(features)
        return chunks if self.design.chunk == 1 else chunks[:, : self.output_size]

    def squash(self, raw: Tensor) -> Tensor:
        return raw if self.design.discrete else raw.tanh()

    def proposals(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each mode's raw chunk (batch, modes, chunk * outputs), and its logit if there are several."""
        outputs, modes = self.net(features), self.design.modes
        return outputs[:, : modes * self._width].reshape(-1, modes, self._width), outputs[:, -modes:]

    def _likeliest(self, features: Tensor) -> Tensor:
        if self.design.modes == 1:
            chunks: Tensor = self.net(features)
            return chunks
        chunks, logits = self.proposals(features)
        return chunks.gather(1, logits.argmax(1)[:, None, None].expand(-1, 1, self._width))[:, 0]


class RewardNet(ObsNet):
    """reward = sigmoid(net(encoder(observation))), or with stages (stage + that) / stages."""

    def __init__(self, encoder: Encoder, architecture: Architecture) -> None:
        super().__init__(encoder, architecture)
        self.net = by_stage(encoder.stages, lambda: architecture.module(encoder.feature_size, 1))

    def head(self, features: Tensor) -> Tensor:
        within, stages = self.within_stage(features), self.encoder.stages
        return within if stages == 1 else (features[:, 0] + within) / stages

    def within_stage(self, features: Tensor) -> Tensor:
        return self.logits(features).sigmoid()

    def logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.net(features)
        return logits.flatten()


class Critics(nn.Module):
    """An ensemble of action-value functions Q(s, a)."""

    def __init__(
        self, feature_size: int, action_size: int, architecture: Architecture, count: int, stages: int = 1
    ) -> None:
        super().__init__()
        inputs = feature_size + action_size

        def ensemble() -> nn.Module:
            if architecture.network:
                return ModuleEnsemble(architecture.module(inputs, 1) for _ in range(count))
            return Ensemble(count, inputs, 1, architecture)

        self.ensemble = by_stage(stages, ensemble)

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        """Values of shape (critics, batch)."""
        return torch.squeeze(self.ensemble.forward(torch.cat([features, action], 1)), 2)

    def first(self, features: Tensor, action: Tensor) -> Tensor:
        """The first critic's values, which the actor climbs."""
        return torch.flatten(self.ensemble.forward(torch.cat([features, action], 1), members=1))
