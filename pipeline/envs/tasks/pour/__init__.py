"""Pour a cup of particles into a mug, and bring the cup upright again."""

from pipeline.envs.registry import SHIPPED_DEMOS, TaskEntry, ViewHints, register_task
from pipeline.envs.tasks.pour.near_misses import NEAR_MISSES
from pipeline.envs.tasks.pour.script import pour

register_task(
    TaskEntry(
        name="pour",
        id="Pour-v0",
        simulation=f"{__name__}.simulation:PourSimulation",
        horizon=80,  # Over twice what the expert needs.
        goal="Bring the cup's lip to the marker, tip it into the mug, and bring the cup upright again.",
        success="At the end, 90% or more of the particles lie in the mug, and both vessels are upright.",
        failures={
            "mug knocked over": "The mug leans by more than 15 degrees.",
            "spilled": "Over 10% of the particles are in neither the cup nor the mug.",
        },
        displacements=True,
        fixed_length=True,
        demos=SHIPPED_DEMOS / "pour.hdf5",
        script=pour,
        near_misses=NEAR_MISSES,
        view=ViewHints("lip", "pour from", (0.5, 0, 0.17), ("mug",)),
    )
)
