"""Pick up a cup of particles, pour it into a mug, and put it back on its coaster."""

from pipeline.envs.registry import SHIPPED_DEMOS, TaskEntry, ViewHints, register_task
from pipeline.envs.tasks.serve.near_misses import NEAR_MISSES
from pipeline.envs.tasks.serve.script import serve

register_task(
    TaskEntry(
        name="serve",
        id="Serve-v0",
        simulation=f"{__name__}.simulation:ServeSimulation",
        horizon=130,  # Over twice what the expert needs.
        goal="Grip the cup, tip it into the mug, stand it on the coaster again, and lift the hand clear.",
        success="At the end, 90% or more of the particles lie in the upright mug, and the cup stands within "
        "3 cm of the coaster's centre, with the hand 2 cm or more away.",
        failures={
            "mug knocked over": "The mug leans by more than 15 degrees.",
            "cup dropped": "The cup is out of the hand, and leans by more than 15 degrees.",
            "spilled": "Over 10% of the particles are in neither the cup nor the mug.",
            "cup off the coaster": "The cup is out of the hand, over 3 cm from the coaster's centre.",
        },
        displacements=True,
        fixed_length=True,
        demos=SHIPPED_DEMOS / "serve.hdf5",
        script=serve,
        near_misses=NEAR_MISSES,
        view=ViewHints("robot/hand", None, (0.45, 0, 0.14)),
    )
)
