"""A heat map of a reward over the workspace."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pipeline.common.arrays import Array, Obs
from pipeline.data.task import Task
from pipeline.envs.interface import ArmVectorEnv
from pipeline.envs.task import make

_POINTS = 35
_RANGES = {"x": (0.3, 0.7), "y": (-0.3, 0.3), "z": (0.12, 0.45)}  # m
_VIEWS = {"from above": "yx", "from the front": "yz"}
_MOMENTS = {"Half way": 0.5, "At the end": 1.0}


def draw_reward_map(path: Path, task: Task, reward: Callable[[Obs], Array], states: Array) -> None:
    """Move the hand, with what it holds, around moments of a good episode that had these `states`."""
    envs = make(task, _POINTS**2).vector
    assert isinstance(envs, ArmVectorEnv)
    simulation = envs.simulation
    figure = Figure((10, 6.4), layout="constrained")
    panels = figure.subplots(len(_MOMENTS), len(_VIEWS))
    for row, (moment, share) in zip(panels, _MOMENTS.items(), strict=True):
        for axes, (view, names) in zip(row, _VIEWS.items(), strict=True):
            simulation.batch.state[:] = states[round(share * (len(states) - 1))]
            simulation.refresh()
            shown = ["xyz".index(name) for name in names]
            positions = simulation.hand_pos.copy()
            hand = positions[0, shown]
            grid = np.meshgrid(*(np.linspace(*_RANGES[name], _POINTS) for name in names))
            positions[:, shown] = np.stack(grid, -1).reshape(-1, 2)
            simulation.carry_to(positions)
            scores = reward(envs.observe()).reshape(_POINTS, _POINTS)
            figure.colorbar(axes.pcolormesh(*grid, scores, norm="log", shading="gouraud"), label="reward")
            axes.plot(*hand, "r+", markersize=10)
            axes.set(title=f"{moment}, {view}", xlabel=f"{names[0]} (m)", ylabel=f"{names[1]} (m)")
    figure.suptitle("The reward as the hand moves with what it holds. + is where a good episode had it.")
    figure.savefig(path, dpi=90)
