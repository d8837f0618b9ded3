"""Which task a run, a demo file or a checkpoint is about."""

import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.faults import NO_FAULTS, Faults
from pipeline.data.spaces import Spaces

Horizon: TypeAlias = Annotated[int, Field(gt=0, le=100_000)]
Processes: TypeAlias = Annotated[int, Field(gt=0, le=256)]
Renderer: TypeAlias = Literal["rays", "mujoco"]
_Side: TypeAlias = Annotated[int, Field(ge=16, le=1024)]
ImageSize: TypeAlias = tuple[_Side, _Side]
_NOT_FROM_FILES = BeforeValidator(lambda _: None)
_OPEN_NAMES = "gym", "atari", "doom"  # Each stands for many environments.


@dataclass(frozen=True)
class Task:
    name: str
    """What follows `task=`."""
    id: str
    """Gymnasium's id."""
    variant: bool = False
    horizon: Horizon | None = None
    """Steps in an episode. None leaves it to the task."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """For `gymnasium.make`."""
    cameras: bool = False
    processes: Annotated[int | None, _NOT_FROM_FILES] = field(default=None, compare=False)
    """How many step a Gymnasium environment's copies. None: as many as help."""
    success: Annotated[str | None, _NOT_FROM_FILES] = field(default=None, compare=False)
    """`module:function` that judges a scene. Taking it from a file would import what the file chose."""
    renderer: Renderer = "rays"
    image_size: ImageSize = (64, 64)
    """Height and width."""
    faults: Faults = NO_FAULTS

    @property
    def options(self) -> dict[str, Any]:
        """What `gymnasium.make` needs beside `kwargs`, as plain values."""
        ours, usual = asdict(self), asdict(DEFAULT_TASK)
        names = "variant", "cameras", "renderer", "image_size", "faults"
        return {name: ours[name] for name in names if ours[name] != usual[name]}

    @property
    def is_function(self) -> bool:
        """Whether the id is `module:function`. A function's name says nothing about what it makes."""
        return ":" in self.id and not re.search(r"-v\d+$", self.id)

    @property
    def title(self) -> str:
        """What to call it in a heading."""
        return PureWindowsPath(str(self.kwargs.get("file"))).name if self.id == SCENE_TASK.id else self.id

    @property
    def override(self) -> str:
        """What to type to choose this task."""
        return f"task={self.name}" + f" task.id={self.id}" * (self.name in _OPEN_NAMES)


DEFAULT_TASK = Task("plate", "PlatePlace-v0")
SCENE_TASK = Task("scene", "Scene-v0")
NO_TASK = Task("none", "none")
"""For data that has no simulator."""


@dataclass(frozen=True)
class TaskChoice:
    """What the user said about the task. What they left unset comes from the file they gave."""

    name: str | None
    id: str | None
    variant: bool | None
    horizon: Horizon | None
    kwargs: dict[str, Any]
    cameras: bool | None = None
    processes: Processes | None = None
    file: Path | None = None
    success: str | None = None
    renderer: Renderer | None = None
    image_size: ImageSize | None = None
    faults: Faults = NO_FAULTS
    """Never taken from a file: a policy that was trained with faults is also run without."""

    def __post_init__(self) -> None:
        if self.name == "gym" and not self.id:
            raise InputError("task=gym needs task.id=<a Gymnasium id, such as Pendulum-v1>")
        if self.name is None and self.id:
            raise InputError(f"task.id={self.id} needs task=gym")

    def resolve(self, stored: Task | None = None) -> Task:
        if self.name and self.id:
            base = replace(stored if stored and stored.id == self.id else Task("", self.id), name=self.name)
        elif stored and ":" in stored.id:
            # Making it would import a module that a file chose.
            raise InputError(f"the file's task is custom code: if you trust it, add {stored.override}")
        else:
            base = stored or (SCENE_TASK if self.file else DEFAULT_TASK)
        # Our own tasks list their arguments as null, which leaves each to the file or the task.
        ours = self.name in ("grid", "bandit")
        typed = {name: value for name, value in self.kwargs.items() if value is not None or not ours}
        if base.id == SCENE_TASK.id:
            typed |= self._scene_file(base.kwargs | typed)
        elif self.file or self.success:
            raise InputError(f"task.{'file' if self.file else 'success'} is for task=scene, not {base.id}")
        return replace(
            base,
            variant=base.variant if self.variant is None else self.variant,
            horizon=self.horizon or base.horizon,
            kwargs=base.kwargs | typed,
            cameras=base.cameras if self.cameras is None else self.cameras,
            processes=self.processes,
            success=self.success,
            renderer=self.renderer or base.renderer,
            image_size=self.image_size or base.image_size,
            faults=self.faults,
        )

    def _scene_file(self, kwargs: dict[str, Any]) -> dict[str, str]:
        """One that a file names is also looked for under the working folder, in case both have moved."""
        if self.file:
            return {"file": str(self.file.expanduser().resolve())}
        if not isinstance(named := kwargs.get("file"), str):
            return {}
        parts = PureWindowsPath(named).parts  # This takes either kind of slash.
        places = [Path(named), *(Path(*parts[first:]) for first in range(1, len(parts)))]
        return {"file": next((str(place.resolve()) for place in places if os.path.isfile(place)), named)}  # noqa: PTH113 (that one raises)


@dataclass(frozen=True)
class TaskRecord:
    """What a file remembers of its task, to be compared before the file is used."""

    task: Task
    spaces: Spaces
    physics_version: int | None = None
    control_rate: Annotated[float, Field(gt=0)] | None = None
    fingerprints: dict[str, str] = field(default_factory=dict)
    """A digest of each part of a scene."""

    def require_match(self, stored: "TaskRecord", file: object) -> None:
        """Refuse a file made for another task. One made with other settings of this task is only named."""
        self._require_fit(stored, file)
        if difference := self._other_settings(stored):
            console.print(f"Note: {file} was made with {difference}")

    def _other_scene(self, stored: "TaskRecord") -> str | None:
        ours, theirs = self.fingerprints, stored.fingerprints
        changed = [part for part in ours | theirs if ours and theirs and ours.get(part) != theirs.get(part)]
        return (
            f"another scene: {self.task.kwargs.get('file')} differs in {', '.join(changed)}"
            if changed
            else None
        )

    def _other_settings(self, stored: "TaskRecord") -> str | None:
        if self.task.id == SCENE_TASK.id:
            return self._other_scene(stored)
        for setting in ("variant", "kwargs"):
            theirs, ours = getattr(stored.task, setting), getattr(self.task, setting)
            if theirs != ours:
                return f"task.{setting}={theirs}, not {ours}"
        return None

    def _require_fit(self, stored: "TaskRecord", file: object) -> None:
        named = not (stored.task.is_function or self.task.is_function)
        if named and stored.task.id.split(":")[-1] != self.task.id.split(":")[-1]:
            raise InputError(
                f"{file} is for {stored.task.id}, not {self.task.id}: use {stored.task.override}"
            )
        if stored.task.cameras != self.task.cameras:
            raise InputError(f"{file} was made with task.cameras={str(stored.task.cameras).lower()}")
        if self.task.cameras and stored.task.renderer != self.task.renderer:
            raise InputError(f"{file} was made with task.renderer={stored.task.renderer}")
        if difference := self.spaces.difference(stored.spaces):
            if changed := self._other_scene(stored):
                raise InputError(f"{file} was made with {changed}, so it no longer fits: {difference}")
            raise InputError(f"{file} does not fit {self.task.id}: {difference}")
        if named and stored.physics_version != self.physics_version:
            raise InputError(
                f"{file} was made with version {stored.physics_version} of {self.task.id}'s physics, "
                f"and this is version {self.physics_version}"
            )

    def require_same(self, stored: "TaskRecord", file: object) -> None:
        """Refuse a file whose episodes cannot share one file with this task's."""
        self._require_fit(stored, file)
        if difference := self._other_settings(stored):
            raise InputError(f"{file} was recorded with {difference}")
        if stored.task.faults != self.task.faults:
            raise InputError(f"{file} was recorded with other randomize settings")
