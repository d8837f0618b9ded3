"""The tasks. Importing this package registers them with Gymnasium."""

import gymnasium

ARM_TASKS = {"PlatePlace-v0": "plate", "Pour-v0": "pour"}
HORIZONS = {"plate": 60, "pour": 80}  # Steps; over twice what the expert needs.

for _env_id, _name in ARM_TASKS.items():
    gymnasium.register(
        _env_id,
        entry_point="pipeline.envs.interface:ArmEnv",
        vector_entry_point="pipeline.envs.interface:ArmVectorEnv",
        max_episode_steps=HORIZONS[_name],
        kwargs={"task": _name},
    )
gymnasium.register("Maze-v0", entry_point="pipeline.envs.grid:Maze", max_episode_steps=200)
gymnasium.register("Bandit-v0", entry_point="pipeline.envs.grid:Bandit", max_episode_steps=1)
