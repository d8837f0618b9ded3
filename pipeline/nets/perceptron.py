"""Stacks of small networks, written for speed: at these sizes torch's overhead outweighs the sums."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

_EPSILON = 1e-5
_relu_backward = torch.ops.aten.threshold_backward.grad_input
_norm_backward = torch.ops.aten.native_layer_norm_backward.default


class Layer(NamedTuple):
    weight: Tensor
    """(networks, outputs, inputs)."""
    bias: Tensor
    """(networks, 1, outputs)."""


class Perceptron(nn.Module):
    """`count` ReLU networks of the same sizes, computed as batched products.

    All weights are one vector, so that an optimiser step or a running average is one call, and the
    whole stack is one node to autograd. Hidden layers work in bfloat16 on processors that have it.
    """

    def __init__(self, sizes: Sequence[int], count: int = 1, layer_norm: bool = False) -> None:
        super().__init__()
        self.count, self.layer_norm = count, layer_norm
        self._shapes = [
            shape
            for inputs, outputs in pairwise(sizes)
            for shape in ((count, outputs, inputs), (count, 1, outputs))
        ]
        self.weights = nn.Parameter(torch.empty(sum(map(prod, self._shapes))))
        for weight, bias in self.layers(self.weights.detach()):
            bound = weight.shape[2] ** -0.5
            weight.uniform_(-bound, bound)
            bias.zero_() if layer_norm else bias.uniform_(-bound, bound)

    def layers(self, vector: Tensor) -> list[Layer]:
        """Views of a vector that is laid out as `weights` is."""
        parts = vector.split_with_sizes([prod(shape) for shape in self._shapes])
        views = [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return list(map(Layer, views[::2], views[1::2]))

    def forward(self, inputs: Tensor, only_first: bool = False) -> Tensor:
        """From (batch, inputs) to (networks, batch, outputs). With `only_first`, weights get no gradient."""
        if torch.compiler.is_exporting():
            return self._plainly(inputs)
        work = self._work[only_first]
        if not torch.is_grad_enabled():
            return work.forward(inputs, [])
        outputs: Tensor = _Node.apply(inputs, None if only_first else self.weights, work)  # type: ignore[no-untyped-call]
        return outputs

    def _plainly(self, x: Tensor) -> Tensor:
        """The first network, in operations that an exporter can follow."""
        for index, (weight, bias) in enumerate(self.layers(self.weights)):
            if index:
                x = (nn.functional.layer_norm(x, x.shape[1:], eps=_EPSILON) if self.layer_norm else x).relu()
            x = nn.functional.linear(x, weight[0], bias[0, 0])
        return x[None]

    @cached_property
    def _work(self) -> "tuple[_Workspace, _Workspace]":
        return _Workspace(self, self.count), _Workspace(self, 1)

    def _apply(self, fn: Any, recurse: bool = True) -> "Perceptron":
        vars(self).pop("_work", None)  # The weights are moving to another device or type.
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_work"}


class _Workspace:
    """The passes through the first `count` networks of a stack, with every view made beforehand."""

    def __init__(self, net: Perceptron, count: int) -> None:
        self._weights, self._layer_norm, self._count = net.weights.detach(), net.layer_norm, count
        self._rounded = torch.empty_like(self._weights, dtype=working_type(self._weights))
        self._hidden = [
            (weight[:count], weight[:count].mT, bias[:count])
            for weight, bias in net.layers(self._rounded)[:-1]
        ]
        # The last layer keeps full precision: bfloat16 would round a value of 16 to the nearest 1/8.
        weight, bias = net.layers(self._weights)[-1]
        self._last = Layer(weight[:count], bias[:count].mT)
        self._rounded_last = net.layers(self._rounded)[-1].weight[:count]
        self._gradient = torch.empty_like(self._rounded)
        self._gradients = net.layers(self._gradient)
        # torch normalises twice as fast when it is given a gain and a shift, even of 1 and 0.
        self._gains = [
            (bias.new_ones(bias.shape[2]), bias.new_zeros(bias.shape[2])) for *_, bias in self._hidden
        ]

    def forward(self, inputs: Tensor, tape: list[Any]) -> Tensor:
        """Appends to `tape` what `backward` needs."""
        self._rounded.copy_(self._weights)
        x = inputs.to(self._rounded.dtype).expand(self._count, -1, -1)
        for (_, transposed, bias), (gain, shift) in zip(self._hidden, self._gains, strict=True):
            y = summed = torch.baddbmm(bias, x, transposed)
            moments: list[Tensor] = []
            if self._layer_norm:
                y, *moments = torch.native_layer_norm(summed, gain.shape, gain, shift, _EPSILON)
            tape.append((x, summed, moments, y.relu_()))
            x = y
        return torch.baddbmm(self._last.bias, self._last.weight, x.to(self._weights.dtype).mT).mT

    def backward(
        self, slope: Tensor, tape: list[Any], to_inputs: bool, to_weights: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        """The gradients of the inputs and of the weights, from that of the outputs."""
        slope, last = slope.to(self._rounded.dtype, memory_format=torch.contiguous_format), self._rounded_last
        if to_weights:
            self._note_gradient(-1, slope, tape[-1][-1])
        slope = slope * last if last.shape[1] == 1 else torch.bmm(slope, last)
        for index in reversed(range(len(self._hidden))):
            x, summed, moments, y = tape[index]
            _relu_backward(slope, y, 0, grad_input=slope)
            if moments:
                slope = _norm_backward(
                    slope, summed, y.shape[2:], *moments, None, None, (True, False, False)
                )[0]
            if to_weights:
                self._note_gradient(index, slope, x)
            if index or to_inputs:
                slope = torch.bmm(slope, self._hidden[index][0])
        return (
            slope.sum(0, dtype=self._weights.dtype) if to_inputs else None,
            self._gradient.to(self._weights.dtype, copy=True) if to_weights else None,
        )

    def _note_gradient(self, layer: int, slope: Tensor, inputs: Tensor) -> None:
        torch.bmm(slope.mT, inputs, out=self._gradients[layer].weight)
        torch.sum(slope, 1, keepdim=True, out=self._gradients[layer].bias)


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weights: Tensor | None, work: _Workspace) -> Tensor:
        ctx.work, ctx.tape, ctx.learns = work, [], weights is not None
        return work.forward(inputs, ctx.tape)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        return *ctx.work.backward(slope, ctx.tape, ctx.needs_input_grad[0], ctx.learns), None


def working_type(weights: Tensor) -> torch.dtype:
    """Products in bfloat16 are three times as fast where the processor has them, and far slower elsewhere."""
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native and weights.is_cpu and weights.dtype == torch.float32 else weights.dtype
