"""The few steps that every update is made of."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from pipeline.nets.mlp import ByStage


def adamw(parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> torch.optim.AdamW:
    return torch.optim.AdamW(parameters, lr, weight_decay=weight_decay, fused=True)


def minimise(
    optimiser: torch.optim.Optimizer, loss: Tensor, lr_scale: float = 1.0, max_norm: float | None = None
) -> None:
    """One gradient step at `lr_scale` times the learning rate, with the gradient clipped to `max_norm`.

    Only the optimiser's own parameters get gradients, so an actor's step computes none for a critic.
    """
    parameters: list[Tensor] = []
    for group in optimiser.param_groups:
        group["lr"] = lr_scale * group.setdefault("initial_lr", group["lr"])
        parameters += (parameter for parameter in group["params"] if parameter.requires_grad)
    for parameter in parameters:
        parameter.grad = None
    torch.autograd.backward(loss, inputs=parameters)
    if max_norm:
        nn.utils.clip_grad_norm_(parameters, max_norm, foreach=True)
    optimiser.step()


def group_lasso(net: nn.Module, weight: float) -> Tensor | float:
    """weight * sum_j ||W[:, j]||, for the first layer's matrix W (Yuan and Lin, 2006).

    Added to a loss, it makes the network ignore the inputs that it does not need. One that reads
    everything tells 20 demos apart by where the target stood.
    """
    if isinstance(net, ByStage):
        return sum(group_lasso(member, weight / len(net)) for member in net)
    for layer in net.modules() if weight else ():
        if isinstance(layer, nn.Linear | nn.RNNBase):
            first = next(matrix for matrix in layer.parameters() if matrix.ndim == 2)
            return weight * (first.square().sum(0) + 1e-24).sqrt().sum()
    return 0.0


class SoftUpdate:
    """Each call does target <- (1 - rate) target + rate source (Polyak averaging).

    Buffers, such as a batch norm's statistics, are copied. The tensors are listed once, which is a tenth
    of the cost of a small network's update.
    """

    def __init__(self, target: nn.Module, source: nn.Module, rate: float) -> None:
        self._average = get_ema_multi_avg_fn(1 - rate)  # type: ignore[no-untyped-call]
        self._parameters = list(target.parameters()), list(source.parameters())
        self._buffers = list(zip(target.buffers(), source.buffers(), strict=True))

    def __call__(self) -> None:
        self._average(*self._parameters, 0)
        for ours, theirs in self._buffers:
            ours.copy_(theirs)
