"""gymnasium-robotics' Fetch arm."""

from dataclasses import replace

from pipeline.envs.registry import SHIPPED_DEMOS, TaskEntry, ViewHints, register_task
from pipeline.envs.tasks.fetch.script import pick, push

_GRIPPER, _WORKSPACE = "robot0:grip", (1.3, 0.75, 0.55)
_RED = (0.95, 0.15, 0.15, 1)  # The table is green.

_ANY = register_task(
    TaskEntry(
        id="Fetch*",
        goal="Bring the block to the red ball.",
        success="At the last step, the block is within 5 cm of the red ball.",
        displacements=True,
        fixed_length=True,
        view=ViewHints(_GRIPPER, None, _WORKSPACE, ("object0",), _RED),
    )
)
register_task(
    replace(
        _ANY,
        id="FetchReach*",
        goal="Bring the gripper to the red ball.",
        success="At the last step, the gripper is within 5 cm of the red ball.",
        view=ViewHints(_GRIPPER, None, _WORKSPACE, (), _RED),
    )
)
register_task(
    replace(
        _ANY,
        name="fetch_push",
        id="FetchPush-v4",
        goal="Push the block to the red ball.",
        demos=SHIPPED_DEMOS / "fetch_push.hdf5",
        script=push,
    )
)
register_task(
    replace(
        _ANY,
        name="fetch_pick",
        id="FetchPickAndPlace-v4",
        goal="Pick the block up and hold it at the red ball.",
        demos=SHIPPED_DEMOS / "fetch_pick.hdf5",
        script=pick,
    )
)
