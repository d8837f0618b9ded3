"""What the demos say about the actions: which work a gripper, which are targets, and how shaky they are."""

import numpy as np

from pipeline.analysis.features import correlations
from pipeline.common.arrays import Array
from pipeline.data.spaces import Target
from pipeline.data.trajectory import Trajectory

_SWITCH_LEVEL, _SWITCH_SHARE = 0.5, 0.85
_MOVES = 0.8  # The cosine between a control and the changes of a number that it moves.
_USUAL_SPREAD, _LEAST_SPREAD = 0.3, 0.05  # Deviations of an action.
_TRACKS, _CHASES = 0.95, 0.5  # Correlations.
_OFFSET_MARGIN = 1.25
# An error with deviation 1 and a correlation of 0.8 from step to step has this median second difference.
_MEDIAN_BEND = 0.633


def switches(demos: list[Trajectory]) -> Array:
    """Which controls are on-off ones, as a gripper is: those seldom near the middle of their range.

    A movement that is mostly at full speed is not one. Some number changes with it, more than with any other.
    """
    before, after, actions = _steps(demos)
    changes = after - before
    sizes = np.outer(np.linalg.norm(actions, axis=0), np.linalg.norm(changes, axis=0))
    cosines = np.abs(actions.T @ changes) / np.maximum(sizes, 1e-300)
    moves = ((cosines > _MOVES) & (cosines == cosines.max(0, initial=0))).any(1)
    is_switch: Array = ((np.abs(actions) > _SWITCH_LEVEL).mean(0) > _SWITCH_SHARE) & ~moves
    return is_switch


def control_use(demos: list[Trajectory]) -> Array:
    """How much the demos vary each control: nearly 0 for one that is never touched, and 1 for most."""
    spread: Array = np.concatenate([demo.actions[demo.taught] for demo in demos]).std(0)
    return np.clip(spread / _USUAL_SPREAD, _LEAST_SPREAD / _USUAL_SPREAD, 1)


def action_noise(demos: list[Trajectory], is_switch: Array) -> float:
    """The deviation of the demonstrator's error, where a full action is 1.

    Intended actions change smoothly or seldom, so the median second difference shows only the error.
    """
    bends = [
        np.abs(np.diff(actions, 2, axis=0))[(np.abs(actions[1:-1]) < 1) & (actions[1:-1] != 0)]
        for actions in (demo.actions[demo.taught][:, ~is_switch] for demo in demos)
    ]
    sizes = np.concatenate(bends)
    return round(float(np.median(sizes)) / _MEDIAN_BEND, 3) if sizes.size else 0.0


def tracked_numbers(demos: list[Trajectory]) -> dict[int, int]:
    """For each control that is a target, the observed number that chases it, as a joint does its servo's."""
    before, after, actions = _steps(demos)
    if not before.size:
        return {}
    tracked = {}
    for control, closeness in enumerate(np.abs(correlations(actions, after))):
        number = int(closeness.argmax())
        if closeness[number] > _TRACKS and before[:, number].std() > 0:
            slope, _, lead = _fit_lead(before[:, number], after[:, number], actions[:, control])
            # Under feedback an action also follows a number, but it does not run ahead of it.
            catching_up = correlations(lead[:, None], slope * (after - before)[:, [number]]).item()
            if catching_up > _CHASES and np.abs(lead).max() < np.ptp(actions[:, control]) / 2:
                tracked[control] = number
    return tracked


def targets(demos: list[Trajectory], tracked: dict[int, int]) -> tuple[Target, ...]:
    """How to learn each of these controls as an offset from the number that it tracks."""
    before, after, actions = _steps(demos)
    found = []
    for control, number in tracked.items():
        slope, intercept, lead = _fit_lead(before[:, number], after[:, number], actions[:, control])
        reach = max(_OFFSET_MARGIN * float(np.percentile(np.abs(lead), 99.5)), 1e-6)
        found.append(Target(control, number, slope, intercept, reach))
    return tuple(found)


def _fit_lead(before: Array, after: Array, actions: Array) -> tuple[float, float, Array]:
    """The line from where a number went to its control, and how far each action ran ahead of the number."""
    slope, intercept = np.linalg.lstsq(np.c_[after, np.ones(len(after))], actions)[0]
    return float(slope), float(intercept), actions - slope * before - intercept


def _steps(demos: list[Trajectory]) -> tuple[Array, Array, Array]:
    before, after, actions = (
        np.concatenate(column, dtype=float)
        for column in zip(*((demo.obs[:-1], demo.obs[1:], demo.actions) for demo in demos), strict=True)
    )
    return before, after, actions
