"""Atari and ViZDoom. Each name stands for many environments."""

from pipeline.envs.registry import TaskEntry, register_task
from pipeline.envs.tasks.games.environments import atari, doom

_MAX_COPIES = 5  # Each is a whole emulator.

register_task(TaskEntry(name="atari", goal="Score points in the game.", make=atari, max_copies=_MAX_COPIES))
register_task(TaskEntry(name="doom", goal="Score points in the scenario.", make=doom, max_copies=_MAX_COPIES))
