"""Run the pipeline on task=grid, and write down where training went as cells.json in the run's folder."""

import json
import sys
from pathlib import Path

from pipeline.cli import main as command_line
from pipeline.envs.tasks.grid.environments import Maze

if __name__ == "__main__":
    real_step, cells, arrivals = Maze.step, set(), []

    def step(maze: Maze, action: int) -> tuple:
        outcome = real_step(maze, action)
        cells.add(maze.state)
        arrivals.extend([True] * outcome[2])
        return outcome

    Maze.step = step
    out = next(word for word in sys.argv if word.startswith("out=")).removeprefix("out=")
    command_line.main()
    Path(out, "cells.json").write_text(json.dumps({"cells": len(cells), "arrivals": len(arrivals)}))
