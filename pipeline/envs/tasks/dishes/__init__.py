"""Take plates from a holder, and stand each in its own slot of a dish rack."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pipeline.data.task import Task, TaskChoice
from pipeline.envs.registry import SHIPPED_DEMOS, Rod, TaskEntry, ViewHints, register_task
from pipeline.envs.tasks.dishes.layout import DEFAULT_PLATES, MOST_PLATES, horizon
from pipeline.envs.tasks.dishes.near_misses import NEAR_MISSES
from pipeline.envs.tasks.dishes.script import load_dishes
from pipeline.envs.tasks.plate.crack import crack_lines

_JOINT_TARGETS = 7  # In the user data, before the plates' cracks.


@dataclass(frozen=True)
class DishesChoice(TaskChoice):
    """Adds the setting `task.plates`."""

    plates: Annotated[int, Field(ge=1, le=MOST_PLATES)] | None = None

    def resolve(self, stored: Task | None = None) -> Task:
        task = super().resolve(stored)
        kwargs = task.kwargs | ({"plates": self.plates} if self.plates else {})
        # Naming the default does not make it another task.
        return replace(
            task, kwargs=dict(item for item in kwargs.items() if item != ("plates", DEFAULT_PLATES))
        )


def _cracks(model: Any, data: Any) -> list[Rod]:
    cracked = np.flatnonzero(data.userdata[_JOINT_TARGETS:])
    return [rod for number in cracked for rod in crack_lines(data.site(f"plate_{number}"))]


def _specialise(entry: TaskEntry, task: Task) -> TaskEntry:
    plates = task.kwargs.get("plates", DEFAULT_PLATES)
    if plates not in range(1, MOST_PLATES + 1):  # Making the task says what is wrong.
        return entry
    return replace(entry, horizon=horizon(plates), demos=entry.demos if plates == DEFAULT_PLATES else None)


register_task(
    TaskEntry(
        name="dishes",
        id="Dishes-v0",
        simulation=f"{__name__}.simulation:DishesSimulation",
        kwargs=("plates",),
        horizon=horizon(DEFAULT_PLATES),
        goal="Stand each plate between the pegs of its colour, then lift the hand clear.",
        success="At the end, every plate rests uncracked in its own slot, with the hand 2 cm or more away.",
        failures={
            "dropped": "A plate is out of the hand, and in neither the holder nor the rack.",
            "cracked": "A plate hit anything but the robot at over 0.6 m/s, or pressed with over 100 N.",
            "wrong slot": "A plate is down in the rack, but does not stand in its own slot.",
        },
        displacements=True,
        fixed_length=True,
        demos=SHIPPED_DEMOS / "dishes.hdf5",
        script=load_dishes,
        near_misses=NEAR_MISSES,
        view=ViewHints("robot/hand", None, (0.48, 0, 0.2), marks=_cracks),
        specialise=_specialise,
    )
)
