"""A user's own scene: an MJCF file, a robot and a few lines of YAML."""

from dataclasses import replace
from pathlib import Path

from pipeline.common.errors import InputError
from pipeline.data.task import SCENE_TASK, Task
from pipeline.envs.registry import TaskEntry, ViewHints, register_task


def _specialise(entry: TaskEntry, task: Task) -> TaskEntry:
    from pipeline.envs.tasks.scene.config import read_config

    try:
        config = read_config(Path(str(task.kwargs.get("file"))))
    except InputError:  # Making the task says what is wrong, and a file can be inspected without it.
        return entry
    words = "; ".join(config.success_in_words())
    success = f"At the end: {words}." if words else ""
    return replace(
        entry,
        goal=config.goal or entry.goal,
        success=f"At the end, {task.success} says so." if task.success else success,
        displacements=config.actions == "hand",
    )


register_task(
    TaskEntry(
        name=SCENE_TASK.name,
        id=SCENE_TASK.id,
        simulation=f"{__name__}.simulation:SceneSimulation",
        kwargs=("file",),
        horizon=100,
        goal="The task is whatever the demos show.",
        fixed_length=True,
        view=ViewHints("robot/hand", None, None),
        specialise=_specialise,
    )
)
