"""Line demos of different lengths up with each other, and find where they part."""

import numpy as np

from pipeline.common.arrays import Array

PHASES = 20
_SETTLED = 0.3  # The root mean square distance from a demo's last state, in scales.
_CLEAR_GAP = 6  # Deviations within two groups by which their centres lie apart.


def settling_step(states: Array, scale: Array) -> int:
    """The first step at which a demo is about where it ends. The rest is waiting."""
    moving = max(int((states.std(0) > 0.1 * scale).sum()), 1)
    distances = np.sqrt(np.square((states - states[-1]) / scale).sum(1) / moving)
    furthest = int(distances.argmax())  # A demo may end where it began.
    return furthest + int((distances[furthest:] < _SETTLED).argmax())


def dwelling_step(states: Array, scale: Array) -> int:
    """The step at which a demo first comes to the centre of its second half, wherever it goes from there."""
    late = slice(len(states) // 2, None)
    distances = np.linalg.norm((states - np.median(states[late], 0)) / scale, axis=1)
    near = int((distances <= np.median(distances[late])).argmax())
    return near + int(np.r_[np.diff(distances[near:]) > 0, True].argmax())


def at_phases(demos: list[Array], scale: Array) -> Array:
    """(demos, phases, numbers): states evenly spaced until each demo settles, and then its last."""
    return np.stack(
        [
            states[np.r_[np.linspace(0, settling_step(states, scale), PHASES - 1).round(), -1].astype(int)]
            for states in demos
        ]
    )


def two_groups(points: Array, least_share: float = 0.25) -> Array | None:
    """A mask of one group, if the points, in units of their scales, clearly fall into two."""
    fewest = max(int(np.ceil(least_share * len(points))), 3)
    if len(points) < 2 * fewest or not points.shape[1]:
        return None
    centred = points - points.mean(0)
    along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    ordered = np.sort(along)
    gaps = np.diff(ordered)[fewest - 1 : len(points) - fewest]
    first: Array = along <= ordered[fewest - 1 + gaps.argmax()]
    if gaps.max() < 1:
        return None
    scatter = np.sqrt((along[first].var() + along[~first].var()) / 2)
    return first if along[~first].mean() - along[first].mean() > _CLEAR_GAP * scatter else None


def count_routes(phases: Array) -> int:
    """2 if demos that start alike keep to two separate ways for a quarter of their length, and else 1."""
    splits = [two_groups(points) for points in phases.swapaxes(0, 1)]
    names = [None if split is None else (split == split[0]).tobytes() for split in splits]
    lasting = [name for name in names if name not in (None, names[0]) and names.count(name) >= PHASES / 4]
    return 2 if lasting else 1
