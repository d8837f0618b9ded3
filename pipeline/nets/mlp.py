"""The actor, the critics and the reward network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeAlias

import torch
from pydantic import Field
from torch import Tensor, nn

from pipeline.nets.encoder import Encoder
from pipeline.nets.perceptron import Perceptron

Chunk: TypeAlias = Annotated[int, Field(gt=0, le=100)]
Modes: TypeAlias = Annotated[int, Field(gt=0, le=32)]


class ObsNet(nn.Module, ABC):
    """A network over an encoder. `head` takes features, so callers can encode once."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    @property
    def device(self) -> torch.device:
        return self.encoder.mean.device

    def forward(self, obs: Tensor) -> Tensor:
        return self.head(self.encoder(obs))

    @abstractmethod
    def head(self, features: Tensor) -> Tensor: ...


class PolicyNet(ObsNet):
    """What policy.pt holds. `head` gives actions in [-1, 1], or a preference for each discrete one."""

    design: Any
    """The plain values from which a checkpoint builds it again."""
    reads_pictures = False
    """Itself, and not through its encoder's eyes."""

    def plan(self, obs: Tensor, pictures: Sequence[Tensor]) -> Tensor:
        """(batch, steps, unit size): what to do before looking again."""
        return self.forward(obs)[:, None]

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
    def __init__(
        self, encoder: Encoder, hidden: int, outputs: int, design: ActorDesign | None = None
    ) -> None:
        super().__init__(encoder)
        self.output_size = outputs
        self.design: ActorDesign = design or ActorDesign()
        modes, self._width = self.design.modes, self.design.chunk * outputs
        self.body = Perceptron([encoder.feature_size, hidden, hidden, modes * (self._width + (modes > 1))])

    def head(self, features: Tensor) -> Tensor:
        return self.squash(self.centre(features))

    def plan(self, obs: Tensor, pictures: Sequence[Tensor]) -> Tensor:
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
        outputs, modes = self.body.forward(features).squeeze(0), self.design.modes
        return outputs[:, : modes * self._width].reshape(-1, modes, self._width), outputs[:, -modes:]

    def _likeliest(self, features: Tensor) -> Tensor:
        if self.design.modes == 1:
            return self.body.forward(features).squeeze(0)
        chunks, logits = self.proposals(features)
        return chunks.gather(1, logits.argmax(1)[:, None, None].expand(-1, 1, self._width))[:, 0]


class RewardNet(ObsNet):
    """Observations to rewards between 0 and 1."""

    def __init__(self, encoder: Encoder, hidden: int) -> None:
        super().__init__(encoder)
        self.body = Perceptron([encoder.feature_size, hidden, hidden, 1])

    def head(self, features: Tensor) -> Tensor:
        return self.logits(features).sigmoid()

    def logits(self, features: Tensor) -> Tensor:
        return self.body.forward(features).flatten()


class Critics(nn.Module):
    """Several Q networks with layer normalisation."""

    def __init__(self, feature_size: int, action_size: int, hidden: int, count: int) -> None:
        super().__init__()
        self.body = Perceptron([feature_size + action_size, hidden, hidden, 1], count, layer_norm=True)

    def forward(self, features: Tensor, action: Tensor, only_first: bool = False) -> Tensor:
        """Values of shape (critics, batch)."""
        return self.body.forward(torch.cat([features, action], 1), only_first).squeeze(2)
