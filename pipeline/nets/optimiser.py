"""The one optimiser that every network is trained with."""

import torch
from torch import Tensor, nn

from pipeline.nets.perceptron import Perceptron


class Optimiser:
    """Fused AdamW over some networks. A loss reaches no others' gradients.

    `feature_penalty` weighs a group lasso on the first one's inputs, which makes it ignore the features
    that it does not need. One that reads everything tells 20 demos apart by where the target stood.
    """

    def __init__(
        self,
        *nets: nn.Module,
        lr: float,
        weight_decay: float = 0.0,
        feature_penalty: float = 0.0,
        longest_gradient: float = 0.0,
    ) -> None:
        self._weights: list[Tensor] = [weights for net in nets for weights in net.parameters()]
        self._values = [weights.detach() for weights in self._weights]
        if feature_penalty:
            assert isinstance(nets[0], Perceptron)
            self._first_layer = nets[0].layers(self._values[0])[0].weight
        self._lr, self._weight_decay, self._feature_penalty = lr, weight_decay, feature_penalty
        self._longest = longest_gradient
        self._means, self._squares = ([*map(torch.zeros_like, self._values)] for _ in range(2))
        self._count = self._values[0].new_zeros(())

    def minimise(self, loss: Tensor, rate_share: float = 1.0) -> None:
        """Take one step, at this share of the full learning rate."""
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self._weights)]
        if self._feature_penalty:
            first = self._first_layer
            lengths = first.square().sum(1, keepdim=True).sqrt_().clamp_min_(1e-12)
            gradients[0][: first.numel()].view_as(first).addcdiv_(first, lengths, value=self._feature_penalty)
        if self._longest:
            length = float(torch.stack(torch._foreach_norm(gradients)).norm())
            torch._foreach_mul_(gradients, self._longest / max(length, self._longest))
        # torch.optim's wrapper costs more than this kernel, and takes over a second to import.
        torch._fused_adamw_(
            self._values,
            gradients,
            self._means,
            self._squares,
            [],
            [self._count.add_(1)] * len(gradients),
            lr=self._lr * rate_share,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self._weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
