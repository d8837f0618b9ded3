"""95% intervals for a mean over seeds."""

from collections.abc import Sequence
from math import cos, pi, sin, sqrt, tan
from statistics import fmean, stdev


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's interval, which one value is too few for."""
    if len(values) < 2:
        return None
    spread = student_quantile(len(values) - 1) * stdev(values) / sqrt(len(values))
    return fmean(values) - spread, fmean(values) + spread


def success_interval(rates: Sequence[float], episodes: Sequence[int]) -> tuple[float, float]:
    """Student's interval over seeds, widened to hold Wilson's over all of their episodes.

    Alone, the first has no width when the seeds agree, and the second ignores that they may not.
    """
    from pipeline.training.evaluation import wilson_interval  # It loads MuJoCo.

    successes = sum(round(rate * count) for rate, count in zip(rates, episodes, strict=True))
    ends = [*wilson_interval(successes, sum(episodes)), *(mean_interval(rates) or ())]
    return max(min(ends), 0.0), min(max(ends), 1.0)


def student_quantile(freedom: int) -> float:
    """The t for which P(|T| < t) = 0.95, by bisection on the angle a in t = sqrt(freedom) tan(a)."""
    low, high = 0.0, pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _mass_within(middle, freedom) < 0.95 else (low, middle)
    return sqrt(freedom) * tan(low)


def _mass_within(angle: float, freedom: int) -> float:
    """The integral of cos^(freedom - 1) up to the angle, normalised, by its reduction formula."""
    odd = freedom % 2
    series, term = 0.0, cos(angle) ** odd
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / pi * (angle + sin(angle) * series) if odd else sin(angle) * series
