"""The phase potential: it rises towards the goal along good episodes, and towards them from far away."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pipeline.analysis.phases import PHASES, two_groups

_PLATEAU = 3  # 1 + the mean squared distance within which nearly all of a demo's states lie.
# These are in units of a feature's scale.
_LEAST_SCATTER, _GUESSED_SCATTER = 0.04, 0.14


class PhasePotential(nn.Module):
    """potential(s) = max_k exp(-steepness * phase_k / 20) / (1 + mean(((s - mean_k) / scatter_k)^2))

    Phase 0 is the goal, and phase 20 a usual start. Each cloud k is the good episodes' states at one phase,
    or half of them where they take two routes. Clouds are wide at the start, and narrow where the task needs
    care. The value grows geometrically towards the goal, so that going on is worth the risk of a mishap.
    """

    def __init__(self, paths: Sequence[Tensor], steepness: float) -> None:
        """Each path has rows of features, followed by the steps that were left."""
        super().__init__()
        usual_steps = torch.stack([path[0, -1] for path in paths]).median().clamp_min(1)
        rows = torch.cat(list(paths))
        states, phase_of = (
            _overview(rows[:, :-1]),
            (rows[:, -1] * PHASES / usual_steps).ceil().clamp_max(PHASES),
        )
        clouds = [
            (phase, cloud)
            for phase in sorted(set(phase_of.tolist()))
            for cloud in _by_route(states[phase_of == phase])
        ]
        phases = rows.new_tensor([phase for phase, _ in clouds])
        means = torch.stack([cloud.mean(0) for _, cloud in clouds])
        variances = torch.stack([cloud.var(0, correction=0) for _, cloud in clouds])
        # A few episodes show little scatter. Guess that a feature is the freer, the further it has to go.
        way_left = (means - means[0]).square().cummax(0).values
        variances += (way_left / 2 + _GUESSED_SCATTER**2) / len(paths)
        read = (states.abs() > 1e-6).any(0).sum().clamp_min(1)
        precisions = (variances.sqrt() + _LEAST_SCATTER) ** -2 / read
        # 1 + the squared distance to each cloud, expanded so that it is one matrix product.
        self._quadratic = torch.cat([precisions, -2 * means * precisions], 1).T
        self._constant = 1 + (means.square() * precisions).sum(1)
        # With a single phase, as in walking, the mean is standing still. It must get no more than a stride.
        self._plateau = 1 if phases.any() else _PLATEAU
        self._values = self._plateau * (phases * -steepness / PHASES).exp()

    def forward(self, features: Tensor) -> Tensor:
        """A column of values between 0 and 1."""
        states = _overview(features)
        astray = torch.addmm(self._constant, torch.cat([states.square(), states], 1), self._quadratic)
        return torch.amax(self._values / astray.clamp_min(self._plateau), 1, keepdim=True)


def _by_route(states: Tensor) -> list[Tensor]:
    """One cloud over two routes would be highest between them."""
    first = two_groups(states.cpu().numpy(), least_share=0.15)
    return [states] if first is None else [states[first], states[~first]]


def _overview(features: Tensor) -> Tensor:
    """Without any stage, and without the close-up, which is flat away from its centre."""
    return features[:, features.shape[1] % 2 :].chunk(2, 1)[0]
