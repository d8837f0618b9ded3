"""Distillation: fit one network to a reward, also at states that only a new policy will visit."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.common.settings import StepCount
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import RewardNet
from pipeline.nets.optim import adamw, minimise

_BATCH_SIZE, _LR = 512, 4e-3
_REUSE = 16  # How often each labelled state is trained on.
_CHUNK = 2048


@dataclass(frozen=True)
class DistillationSettings(Architecture):
    """conf/reward/progress.yaml explains each."""

    updates: StepCount


def distilled(
    teacher: Callable[[Tensor], Tensor],
    draw_states: Callable[[int], Tensor],
    encoder: Encoder,
    settings: DistillationSettings,
) -> RewardNet:
    """`teacher` takes features, and gives numbers above 0 and up to 1."""
    parts = []
    with torch.no_grad():
        for _ in range(0, settings.updates * _BATCH_SIZE // _REUSE + 1, _CHUNK):
            features = encoder(_in_and_around(draw_states, encoder))
            parts.append(torch.column_stack([features, teacher(features).log()]))
    rows = torch.cat(parts)
    net = RewardNet(encoder, settings).to(rows.device)
    optimiser = adamw(net.net.parameters(), _LR)
    for update in range(settings.updates):
        batch = rows.index_select(0, torch.randint(len(rows), (_BATCH_SIZE,), device=rows.device))
        # In logarithms: a new policy gets a hundredth of the most, and needs the gradient there as much.
        fitted = functional.logsigmoid(net.logits(batch[:, :-1]))
        loss = functional.smooth_l1_loss(fitted, batch[:, -1], beta=0.3)
        minimise(optimiser, loss, 1 - update / settings.updates)
    return net


def _in_and_around(draw_states: Callable[[int], Tensor], encoder: Encoder) -> Tensor:
    """Observations as they were seen, and as many crossed with others, carried past them, and shaken."""
    count = _CHUNK // 4
    seen, crossed, carried, shaken, other = draw_states(5 * count).chunk(5)

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, device=seen.device)

    some = uniform(*seen.shape) < uniform(count, 1)
    sizes = 3 * 0.03 ** uniform(count, 1) * encoder.obs_scale
    return torch.cat(
        [
            seen,
            torch.where(some, crossed, other),
            carried.lerp(other, 3 * uniform(count, 1) - 1),
            shaken + some * sizes * torch.randn_like(shaken),
        ]
    )
