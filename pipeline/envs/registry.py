"""The registry: all that is known about a task beside its spaces. Built-in tasks and users' enter alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import gymnasium

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.data.episode import BLEW_UP
from pipeline.data.task import Task, TaskChoice

Env: TypeAlias = gymnasium.Env[Any, Any]
Script: TypeAlias = Callable[[Obs], tuple[Array, Array]]
"""A feedback rule on a batch of observations: the actions, and the rows in which the job is over."""

Colour: TypeAlias = tuple[float, float, float, float]

SHIPPED_DEMOS = Path(__file__).resolve().parents[2] / "demos"
_COMMON_FAILURES = {
    "unfinished": "The episode ended, usually because time ran out, before the task was done.",
    BLEW_UP: "The simulation became unstable.",
}


@dataclass(frozen=True)
class NearMiss:
    """A failure made on purpose, to test a reward on."""

    script: Script
    outcome: str
    """What the task calls an episode in which it came off."""


def misled(script: Script, lie: Callable[[Obs], Obs]) -> Script:
    """The script, shown what `lie` returns in place of those observations."""
    return lambda obs: script(obs | lie(obs))


class Rod(NamedTuple):
    """A capsule that is only drawn, in the world's frame."""

    start: Array
    end: Array
    radius: float
    colour: Colour


@dataclass(frozen=True)
class ViewHints:
    """What the viewer shows to a person who drives the task."""

    tool_site: str
    target_site: str | None
    """None: a Gymnasium environment's `goal`, and no target in a simulation."""
    workspace: tuple[float, float, float] | None
    """The point that the camera looks at. None: the model's centre."""
    object_sites: tuple[str, ...] = ()
    """What else must stay in view."""
    target_colour: Colour = (0.15, 0.85, 0.4, 1)
    marks: Callable[[Any, Any], list[Rod]] = lambda model, data: []
    """From an MjModel and an MjData with its poses computed: what to draw over the scene, such as a crack."""


@dataclass(frozen=True, kw_only=True)
class TaskEntry:
    """Every field is optional. An environment that has no entry is treated as `TaskEntry()`."""

    name: str | None = None
    """What follows `task=`, where conf/task has a file of that name."""
    id: str | None = None
    """The Gymnasium id that this describes, or a pattern such as `Fetch*`. None: found by name only."""
    goal: str = ""
    """What to do, in one sentence."""
    success: str = ""
    """What counts as success, in plain words."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """What each cause of failure means."""
    displacements: bool = False
    """Whether actions, but for a gripper's, are displacements: two half steps go as far as a full one."""
    fixed_length: bool = False
    """Whether only time ends an episode, whatever a file's flags say."""
    demos: Path | None = None
    """The demos to train on when none are named."""
    script: Script | None = None
    near_misses: Mapping[str, NearMiss] = field(default_factory=dict)
    view: ViewHints | None = None
    simulation: str | None = None
    """`module:Class` of an `ArmSimulation`, which steps copies in one batch. It needs `id` and `horizon`."""
    kwargs: tuple[str, ...] = ()
    """The arguments that the simulation takes beside the number of copies, the threads and `variant`."""
    horizon: int | None = None
    """Steps in an episode, where Gymnasium's registration does not say."""
    make: Callable[[Task], Env] | None = None
    """Makes one environment, in place of `gymnasium.make`."""
    max_copies: int = 50
    """How many environments evaluation may hold at once."""
    specialise: Callable[["TaskEntry", Task], "TaskEntry"] | None = None
    """For an entry whose words depend on the task's arguments."""

    def explain(self, failure: str) -> str:
        """What a cause of failure means, or nothing if the entry does not say."""
        return {**_COMMON_FAILURES, **self.failures}.get(failure, "")


_entries: list[TaskEntry] = []
_functions: dict[str, Callable[..., Env]] = {}


def register_task(entry: TaskEntry) -> TaskEntry:
    """Where several entries fit a task, the last one registered holds."""
    if entry.simulation:
        if not entry.id or not entry.horizon:
            raise ValueError("a task with a simulation needs an id and a horizon")
        gymnasium.register(
            entry.id,
            entry_point="pipeline.envs.interface:ArmEnv",
            vector_entry_point="pipeline.envs.interface:ArmVectorEnv",
            max_episode_steps=entry.horizon,
            kwargs={"task": entry.id},
        )
    _entries.insert(0, entry)
    return entry


def entry_for(task: Task | str) -> TaskEntry:
    """The entry of a task, or of a name or Gymnasium id. This never imports a module that the id names."""
    name, env_id = (task, task) if isinstance(task, str) else (task.name, task.id)
    named = (entry for entry in _entries if entry.name == name)
    ids = env_id, env_id.split(":")[-1]
    fitting = (entry for entry in _entries if entry.id and any(fnmatchcase(each, entry.id) for each in ids))
    entry = next(named, None) or next(fitting, TaskEntry())
    return entry.specialise(entry, task) if entry.specialise and isinstance(task, Task) else entry


def load_entry(task: Task) -> TaskEntry:
    """As `entry_for`, once the module in `module:Env-v0` has been imported. Not for a file's task."""
    module_name, colon, attribute = task.id.partition(":")
    if colon and task.id not in _functions:
        try:
            module = import_module(module_name)
        except Exception as error:  # The module is the user's.
            raise InputError(f"cannot make task.id={task.id}: {error}") from error
        if attribute not in gymnasium.registry and callable(function := getattr(module, attribute, None)):
            _register_function(task.id, function)
    return entry_for(task)


def task_of(env: str | Callable[..., Env]) -> Task:
    """The task of a Gymnasium id, or of a function that makes an environment."""
    if isinstance(env, str):
        entry = entry_for(Task("gym", env))
        return Task(entry.name if entry.name and entry.id == env else "gym", env)
    inner: Any = env.func if isinstance(env, partial) else env
    stem = f"{inner.__module__}:{getattr(inner, '__name__', type(inner).__name__)}"
    # Lambdas and closures share their names.
    ids = (f"{stem}#{number}" if number > 1 else stem for number in count(1))
    env_id = next(each for each in ids if _functions.get(each, env) == env)
    if env_id not in _functions:
        _register_function(env_id, env)
    return Task("gym", env_id)


def choice_of(env: str | Callable[..., Env]) -> TaskChoice:
    """The same as a choice, which leaves all else about the task to a demo file or policy."""
    task = task_of(env)
    return TaskChoice(task.name, task.id, None, None, {})


def is_registered_demo_file(path: Path) -> bool:
    return any(entry.demos and entry.demos.resolve() == path.resolve() for entry in _entries)


def _register_function(env_id: str, function: Callable[..., Env]) -> None:
    _functions[env_id] = function
    register_task(TaskEntry(id=env_id, make=lambda task: function(**task.kwargs)))
