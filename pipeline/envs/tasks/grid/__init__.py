"""A maze and a bandit."""

import gymnasium

from pipeline.envs.registry import TaskEntry, register_task

gymnasium.register("Maze-v0", f"{__name__}.environments:Maze", max_episode_steps=200)
gymnasium.register("Bandit-v0", f"{__name__}.environments:Bandit", max_episode_steps=1)
register_task(
    TaskEntry(
        name="grid",
        id="Maze-v0",
        goal="Walk from the maze's top left corner to the bottom right.",
        success="The bottom right corner is reached in time.",
    )
)
register_task(TaskEntry(name="bandit", id="Bandit-v0", goal="Pull the arm whose mean reward is highest."))
