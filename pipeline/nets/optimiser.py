"""The one optimiser that every network is trained with."""

import torch
from torch import Tensor, nn


class Optimiser:
    """Fused AdamW over one module. A loss reaches no other module's gradients."""

    def __init__(self, module: nn.Module, lr: float, weight_decay: float = 0.0) -> None:
        self._parameters = list(module.parameters())
        self._lr = lr
        self._adam = torch.optim.AdamW(self._parameters, lr, weight_decay=weight_decay, fused=True)

    def minimise(self, loss: Tensor, rate_share: float = 1.0) -> None:
        """Take one step, at this share of the full learning rate."""
        self._adam.param_groups[0]["lr"] = self._lr * rate_share
        for parameter, gradient in zip(
            self._parameters, torch.autograd.grad(loss, self._parameters), strict=True
        ):
            parameter.grad = gradient.contiguous()
        self._adam.step()
