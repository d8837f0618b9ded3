"""The phase potential: it rises towards the goal along good episodes, and towards them from far away."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_PHASES = 20  # From a usual start to the goal.
_LENIENCE = 1.0  # The mean squared distance, in deviations, at which a phase gives half.
_PLATEAU = 3  # 1 + the mean squared distance within which nearly all of a demo's states lie.
# These are in units of a number's spread over whole demos.
_LEAST_SCATTER, _GUESSED_SCATTER = 0.04, 0.14


class GoodEpisode(NamedTuple):
    """An episode that went well."""

    features: Tensor
    steps_left: Tensor


class PhasePotential:
    """Good episodes spread wide where they start, and narrow where the task needs care.

    Each phase of them is a mean and a scatter, and a state gets the most that any phase gives.
    That grows geometrically towards the goal, so that going on is worth the risk of a mishap.
    """

    def __init__(self, episodes: Sequence[GoodEpisode], steepness: float) -> None:
        usual_steps = torch.stack([steps_left[0] for _, steps_left in episodes]).median().clamp_min(1)
        features, steps_left = map(torch.cat, zip(*episodes, strict=True))
        phase_of = (steps_left * _PHASES / usual_steps).ceil().clamp_max(_PHASES)
        phases = torch.unique(phase_of)
        members = [_overview(features)[phase_of == phase] for phase in phases]
        means = torch.stack([states.mean(0) for states in members])
        variances = torch.stack([states.var(0, correction=0) for states in members])
        # A few episodes show little scatter. Guess that a number is the freer, the further it has to go.
        way_left = (means - means[0]).square().cummax(0).values
        variances += (way_left / 2 + _GUESSED_SCATTER**2) / len(episodes)
        seen = _overview(features).any(0).sum().clamp_min(1)
        precisions = (variances.sqrt() + _LEAST_SCATTER) ** -2 / (_LENIENCE * seen)
        # 1 + the squared distance to each phase, expanded so that it is one matrix product.
        self._quadratic = torch.cat([precisions, -2 * means * precisions], 1).T
        self._constant = 1 + (means.square() * precisions).sum(1)
        # With a single phase, as in walking, the mean is standing still. It must give no more than a stride.
        self._plateau = _PLATEAU if len(phases) == 1 else 1
        self._heights = self._plateau * (phases * -steepness / _PHASES).exp()

    def __call__(self, features: Tensor) -> Tensor:
        """Between 0 and 1."""
        numbers = _overview(features)
        astray = torch.addmm(self._constant, torch.cat([numbers.square(), numbers], 1), self._quadratic)
        return torch.amax(self._heights / astray.clamp_min(self._plateau), 1)


def _overview(features: Tensor) -> Tensor:
    """Without the close-up, which is flat away from the goal."""
    return features.chunk(2, 1)[0]
