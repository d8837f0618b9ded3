"""gymnasium-robotics' Fetch arm."""

from dataclasses import replace

from pipeline.envs.registry import SHIPPED_DEMOS, TaskEntry, ViewHints, register_task
from pipeline.envs.tasks.fetch.script import pick, push

_GRIPPER, _WORKSPACE = "robot0:grip", (1.3, 0.75, 0.55)

_ANY = register_task(
    TaskEntry(
        id="Fetch*",
        goal="Bring the block to the ball.",
        success="At the last step, the block is within 5 cm of the ball.",
        displacements=True,
        fixed_length=True,
        view=ViewHints(_GRIPPER, None, _WORKSPACE, ("object0",)),
    )
)
register_task(
    replace(
        _ANY,
        id="FetchReach*",
        goal="Bring the gripper to the ball.",
        success="At the last step, the gripper is within 5 cm of the ball.",
        view=ViewHints(_GRIPPER, None, _WORKSPACE),
    )
)
register_task(
    replace(
        _ANY,
        name="fetch_push",
        id="FetchPush-v4",
        goal="Push the block to the ball.",
        demos=SHIPPED_DEMOS / "fetch_push.hdf5",
        script=push,
    )
)
register_task(
    replace(
        _ANY,
        name="fetch_pick",
        id="FetchPickAndPlace-v4",
        goal="Pick the block up and hold it at the ball.",
        demos=SHIPPED_DEMOS / "fetch_pick.hdf5",
        script=pick,
    )
)
