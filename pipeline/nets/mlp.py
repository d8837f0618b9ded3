"""Multilayer perceptrons (MLPs): one, or an ensemble. A user's own module can take their place."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeAlias

import torch
from pydantic import Field, ImportString
from torch import Tensor, nn
from torch.nn import functional

from pipeline.common.errors import InputError
from pipeline.common.settings import Width

Depth: TypeAlias = Annotated[int, Field(gt=0, le=16)]
Activation: TypeAlias = Literal["relu", "silu", "gelu", "elu", "tanh"]
Network: TypeAlias = ImportString[Callable[..., nn.Module]]
"""`network(inputs, outputs)` makes a module. In a setting it is written `module:Class`."""

_ACTIVATIONS: dict[Activation, Callable[[], nn.Module]] = {
    "relu": partial(nn.ReLU, inplace=True),
    "silu": nn.SiLU,
    "gelu": nn.GELU,
    "elu": nn.ELU,
    "tanh": nn.Tanh,
}


@dataclass(frozen=True)
class Architecture:
    """The settings that shape a network. conf/cloning/default.yaml explains each."""

    hidden: Width
    _: KW_ONLY
    depth: Depth = 2
    activation: Activation = "relu"
    network: Network | None = None

    def module(self, inputs: int, outputs: int, layer_norm: bool = False, frames: int = 1) -> nn.Module:
        """From (batch, inputs) to (batch, outputs).

        A user's network gets the inputs as (batch, frames, inputs / frames) if there are several frames.
        """
        if self.network is None:
            return mlp([inputs, *[self.hidden] * self.depth, outputs], self.activation, layer_norm)
        shape = (2, frames, inputs // frames) if frames > 1 else (2, inputs)
        try:
            module = self.network(shape[-1], outputs)
            with torch.no_grad():
                found = tuple(module.eval()(torch.zeros(shape)).shape)
            if found != (2, outputs):
                raise ValueError(f"it gives {found}")
        except Exception as error:  # The network is the user's.
            raise InputError(
                f"{name_of(self.network)}({shape[-1]}, {outputs}) must make a module "
                f"that maps a batch of shape {shape} to {(2, outputs)}: {error}"
            ) from error
        return OverFrames(module.train(), frames) if frames > 1 else module.train()


def mlp(sizes: list[int], activation: Activation = "relu", layer_norm: bool = False) -> nn.Sequential:
    """`sizes` are those of the input, of each hidden layer and of the output."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        if layers:
            layers += [nn.LayerNorm(inputs, elementwise_affine=False)] if layer_norm else []
            layers.append(activation_layer(activation))
        layers.append(linear := nn.Linear(inputs, outputs))
        if layer_norm:
            nn.init.zeros_(linear.bias)
    return nn.Sequential(*layers)


def activation_layer(activation: Activation) -> nn.Module:
    return _ACTIVATIONS[activation]()


class Ensemble(nn.Module):
    """`count` MLPs with layer normalisation. Each layer of all of them is one batched product."""

    gain: Tensor
    shift: Tensor

    def __init__(self, count: int, inputs: int, outputs: int, architecture: Architecture) -> None:
        super().__init__()
        sizes = list(pairwise([inputs, *[architecture.hidden] * architecture.depth, outputs]))
        self.weights = nn.ParameterList(
            torch.empty(count, after, before).uniform_(-(before**-0.5), before**-0.5)
            for before, after in sizes
        )
        self.biases = nn.ParameterList(torch.zeros(count, 1, after) for _, after in sizes)
        self._layers = list(zip(self.weights, self.biases, strict=True))  # Far quicker to go through.
        self.activation = activation_layer(architecture.activation)
        # These stay at 1 and 0. torch normalises twice as fast when it is given them.
        self.register_buffer("gain", torch.ones(architecture.hidden), persistent=False)
        self.register_buffer("shift", torch.zeros(architecture.hidden), persistent=False)

    def forward(self, inputs: Tensor, members: int | None = None) -> Tensor:
        """From (batch, inputs) to (members, batch, outputs). `members` takes only the first so many."""
        layers = self._layers
        if members and members < len(layers[0][0]):
            layers = [(weight[:members], bias[:members]) for weight, bias in layers]
        *hidden_layers, (last_weight, last_bias) = layers
        x = inputs.expand(len(last_weight), -1, -1)
        for weight, bias in hidden_layers:
            x = torch.baddbmm(bias, x, weight.mT)
            x = self.activation(functional.layer_norm(x, self.gain.shape, self.gain, self.shift))
        return torch.baddbmm(last_bias.mT, last_weight, x.mT).mT  # Transposed, a narrow layer is faster.


class ModuleEnsemble(nn.ModuleList):
    """Like `Ensemble`, for a user's own modules, which run in turn."""

    def forward(self, inputs: Tensor, members: int | None = None) -> Tensor:
        return torch.stack([member(inputs) for member in list(self)[:members]])


class ByStage(nn.ModuleList):
    """One module for each stage. A row goes through the one that its first number names.

    The modules' outputs have the batch as their second axis from the end.
    """

    def forward(self, inputs: Tensor, **options: Any) -> Tensor:
        stages = inputs[:, 0].detach().round().long()
        if torch.compiler.is_exporting():  # A graph cannot split a batch by its values.
            outputs = torch.stack([member(inputs, **options) for member in self], -1)
            return (outputs * functional.one_hot(stages, len(self))[:, None]).sum(-1)
        order = stages.argsort(stable=True)
        groups = inputs.index_select(0, order).split(stages.bincount().tolist())  # type: ignore[no-untyped-call]
        parts = [member(rows, **options) for member, rows in zip(self, groups, strict=False) if len(rows)]
        return torch.cat(parts or [self[0](inputs, **options)], -2).index_select(-2, order.argsort())


def by_stage(stages: int, make: Callable[[], nn.Module]) -> nn.Module:
    return make() if stages == 1 else ByStage(make() for _ in range(stages))


class OverFrames(nn.Module):
    """Hands a module its inputs as a sequence (batch, frames, features), the oldest frame first."""

    def __init__(self, module: nn.Module, frames: int) -> None:
        super().__init__()
        self.module, self.frames = module, frames

    def forward(self, newest_first: Tensor) -> Tensor:
        outputs: Tensor = self.module(torch.unflatten(newest_first, 1, (self.frames, -1)).flip(1))
        return outputs


def name_of(code: Callable[..., object]) -> str:
    """As a setting would name it."""
    code = code.func if isinstance(code, partial) else code
    return f"{code.__module__}:{getattr(code, '__qualname__', type(code).__qualname__)}"
