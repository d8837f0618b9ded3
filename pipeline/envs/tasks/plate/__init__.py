"""Stand a plate in the marked slot of a dish rack, without cracking it."""

from pipeline.envs.registry import SHIPPED_DEMOS, TaskEntry, ViewHints, register_task
from pipeline.envs.tasks.plate.crack import crack
from pipeline.envs.tasks.plate.near_misses import NEAR_MISSES
from pipeline.envs.tasks.plate.script import place_plate

register_task(
    TaskEntry(
        name="plate",
        id="PlatePlace-v0",
        simulation=f"{__name__}.simulation:PlateSimulation",
        horizon=60,  # Over twice what the expert needs.
        goal="Stand the plate between the green pegs, open the gripper and lift the hand clear.",
        success="At the end, the plate rests uncracked in the marked slot, with the hand 2 cm or more away.",
        failures={
            "dropped": "The plate is out of the hand and not in the rack.",
            "cracked": "The plate hit the rack or table at over 0.6 m/s, or pressed with over 100 N.",
            "wrong slot": "The plate is down in the rack, but does not stand in the marked slot.",
        },
        displacements=True,
        fixed_length=True,
        demos=SHIPPED_DEMOS / "plate.hdf5",
        script=place_plate,
        near_misses=NEAR_MISSES,
        view=ViewHints("plate", "seat", (0.5, 0, 0.23), marks=crack),
    )
)
