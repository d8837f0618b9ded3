"""A plot of a table's state values and policy."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pipeline.common.arrays import Array
from pipeline.envs.task import TaskEnvs

_LABELLED_CELLS = 80
_LEFT_DOWN_RIGHT_UP, _UP_RIGHT_DOWN_LEFT = "←↓→↑", "↑→↓←"


def draw_values(path: Path, probe: TaskEnvs, values: Array, action_values: Array | None) -> None:
    """On the task's map if it has one, and else against each state's number."""
    figure = Figure((8, 6), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(probe.record.task.id, parse_math=False)
    cells, arrows = _map(probe.unwrapped)
    if len(cells) == len(values):
        image = np.full(np.max(cells, 0) + 1 + np.min(cells, 0), np.nan)
        image[*np.transpose(cells)] = values
        figure.set_size_inches(8, float(np.clip(7 * image.shape[0] / image.shape[1], 3, 7)))
        figure.colorbar(axes.imshow(image, "YlGnBu_r"), label="state value")
        axes.set(xticks=[], yticks=[], facecolor="#555555")
        for state, (row, column) in enumerate(cells):
            lines = [f"{values[state]:.3g}"] * (len(cells) <= _LABELLED_CELLS)
            if action_values is not None and np.ptp(action_values[state]):  # Otherwise no action matters.
                lines.insert(0, arrows[action_values[state].argmax()])
            colour = "white" if values[state] - values.min() < np.ptp(values) / 2 else "black"
            size = min(11, 260 / max(image.shape))
            axes.text(column, row, "\n".join(lines), ha="center", va="center", color=colour, size=size)
    elif len(values) == 1 and action_values is not None:
        axes.bar(range(action_values.shape[1]), action_values[0])
        axes.set(xlabel="action", ylabel="value")
    else:
        actions = np.zeros(len(values), int) if action_values is None else action_values.argmax(1)
        points = axes.scatter(range(len(values)), values, 8, actions, cmap="tab10", vmin=0, vmax=9)
        axes.set(xlabel="state", ylabel="state value")
        if action_values is not None:
            figure.legend(*points.legend_elements(), title="action", loc="outside right upper")
    figure.savefig(path, dpi=100)


def _map(env: Any) -> tuple[list[tuple[int, ...]], str]:
    """Each state's row and column, and each action's arrow."""
    if hasattr(env, "cells"):
        return env.cells, _LEFT_DOWN_RIGHT_UP
    if hasattr(env, "nrow"):  # FrozenLake.
        return list(np.ndindex(env.nrow, env.ncol)), _LEFT_DOWN_RIGHT_UP
    return list(np.ndindex(env.shape)) if hasattr(env, "_cliff") else [], _UP_RIGHT_DOWN_LEFT
