"""One package for each built-in task. Each registers itself, and imports its physics only when it is made."""

from pipeline.envs.tasks import dishes, door, fetch, games, grid, plate, pour, scene, serve  # noqa: F401
