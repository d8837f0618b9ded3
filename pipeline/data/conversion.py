"""Fit another tool's episodes to a task, or to none, and say whatever looks wrong."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from math import inf, prod
from typing import Any

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import UnusableArray
from pipeline.data.flat_observations import columns_of_keys, oddness
from pipeline.data.formats.source import Source
from pipeline.data.frames import first_rows, is_image
from pipeline.data.spaces import MOST_NUMBERS, Spaces
from pipeline.data.task import NO_TASK, TaskRecord

_ODD_START = 6  # Deviations of the environment's own starts.
_MOST_NAMED = 30  # Of what is left out, in a note.


@dataclass(frozen=True)
class Reference:
    """What an environment is like. With only a record, episodes are checked against its spaces alone."""

    record: TaskRecord
    horizon: float = inf
    can_terminate: bool = True
    starts: Obs = field(default_factory=dict)
    """Some first observations."""


class Conversion:
    """`episodes` can be read once, and is checked as it passes. Then `notes` and `left_out` are whole."""

    def __init__(
        self, source: Source, path: object, reference: Reference | None, keys: Sequence[str] | None = None
    ) -> None:
        self.source, self.notes, self._path, self._reference = source, source.notes, path, reference
        rest = iter(source.episodes)
        if (first := next(rest, None)) is None:
            raise InputError(f"{path} holds no episodes")
        self._rest, self._chosen = chain([first], rest), bool(keys)
        self._dropped: dict[str, str] = {}
        """For each observation that is left out, why."""
        obs = self._usable(first, keys)
        self._arrange: Callable[[Obs], Obs] = lambda whole: {
            key: whole[key] for key in self.record.spaces.obs_shapes
        }
        if reference:
            self.record = reference.record
            self._match(obs, reference)
        else:
            width = prod(first.actions.shape[1:])
            images = tuple(key for key, values in obs.items() if is_image(values.shape[1:], values.dtype))
            shapes = {key: values.shape[1:] for key, values in obs.items()}
            spaces = Spaces(shapes, (-inf,) * width, (inf,) * width, (width,), images)
            self.record = TaskRecord(NO_TASK, spaces, None, source.control_rate)
        self._keys = [key for key in obs if key not in self._dropped]

    @property
    def left_out(self) -> list[str]:
        return [f"observation {key} (it {why})" for key, why in self._dropped.items()] + self.source.left_out

    @property
    def episodes(self) -> Iterator[Episode]:
        reference, spaces = self._reference, self.record.spaces
        tally: Counter[str] = Counter()
        starts: list[Array] = []
        for number, episode in enumerate(self._rest):
            self._require_same_keys(number, episode)
            obs = self._arrange(episode.obs)
            if {len(values) for values in obs.values()} == {len(episode), len(episode) + 1}:
                obs = {key: first_rows(values, len(episode)) for key, values in obs.items()}
            timed_out = reference and (len(episode) >= reference.horizon or not reference.can_terminate)
            fitted = replace(episode, obs=obs, terminated=episode.terminated and not timed_out)
            if fault := fitted.fault(spaces):
                against = f" does not fit {self.record.task.id}" if reference else ""
                raise InputError(f"{self._path}{against}: episode {number} {fault}")
            if len(starts) < 1000:
                starts.append(spaces.flatten({key: values[:1] for key, values in obs.items()}))
            tally[
                "episodes have no final observation: IRL leaves out their last step"
            ] += not fitted.final_seen
            tally["episodes are marked terminal, and are taken for time-outs"] += (
                episode.terminated != fitted.terminated
            )
            tally["episodes are labelled as failed, and are not trained on"] += fitted.success is False
            tally["steps have actions outside the environment's bounds, and are stored as they are"] += (
                spaces.count_out_of_bounds(fitted.actions)
            )
            if reference:
                longer = f"episodes are longer than the task's {reference.horizon} steps (task.horizon)"
                tally[longer] += len(fitted) > reference.horizon
            yield fitted
        self.notes += [f"{count} {what}" for what, count in tally.items() if count]
        if reference and reference.starts:
            self._compare(np.concatenate(starts), reference)
        self.notes += [f"observation {key} is left out: it {why}" for key, why in self._dropped.items()]
        if unread := self.source.left_out:
            more = f", and {len(unread) - _MOST_NAMED} more" * (len(unread) > _MOST_NAMED)
            self.notes.append(f"left out: {', '.join(unread[:_MOST_NAMED])}{more}")

    def _usable(self, first: Episode, keys: Sequence[str] | None) -> Obs:
        if absent := [key for key in keys or () if key not in first.obs]:
            raise InputError(f"{self._path} has no observation {absent[0]}: it has {', '.join(first.obs)}")
        needed = self._reference.record.spaces.obs_shapes if self._reference else {}
        optional = () if keys or len(first.obs) == 1 else first.obs.keys() - needed.keys()
        for key, values in first.obs.items():
            if keys and key not in keys:
                self._dropped[key] = "is not among obs_keys"
            elif key in optional and (reason := _unusable(key, values, first.actions)):
                self._dropped[key] = reason
        usable = {key: first.obs[key] for key in keys or first.obs if key not in self._dropped}
        self._require_arrays(0, usable)
        if not usable or not all(values.shape for values in usable.values()):
            why = "".join(f"; {key} {reason}" for key, reason in self._dropped.items())
            raise InputError(f"{self._path} holds no observations to learn from{why}")
        return usable

    def _require_same_keys(self, number: int, episode: Episode) -> None:
        advice = "obs_keys= names the observations to keep"
        for key in self._keys:
            if key not in episode.obs:
                raise InputError(f"{self._path}: episode {number} has no observation {key}: {advice}")
        for key, values in episode.obs.items():
            if key in self._keys or key in self._dropped:
                continue
            if not (self._chosen or self._reference or _unusable(key, values, episode.actions)):
                raise InputError(
                    f"{self._path}: episode 0 has no observation {key}, which episode {number} has: {advice}"
                )
            self._dropped[key] = "is not in every episode"
        self._require_arrays(number, {key: episode.obs[key] for key in self._keys})

    def _require_arrays(self, number: int, obs: dict[str, Any]) -> None:
        for key, values in obs.items():
            if isinstance(values, UnusableArray):
                raise InputError(f"{self._path}: observation {key} of episode {number} {values.reason}")

    def _match(self, obs: Obs, reference: Reference) -> None:
        shapes, task_id = reference.record.spaces.obs_shapes, reference.record.task.id
        if shapes.keys() <= obs.keys():
            self._dropped |= {key: f"is not observed in {task_id}" for key in obs if key not in shapes}
            self._arrange = lambda whole: {key: _reshaped(whole[key], shapes[key]) for key in shapes}
            return
        (key, values), *others = obs.items()
        if len(shapes) == 1 and not others:
            self._arrange = lambda whole: {name: _reshaped(whole[key], shapes[name]) for name in shapes}
        elif not others and len(values.shape) == 2 and (columns := columns_of_keys(values, reference.starts)):
            places = ", ".join(f"{name} {span.start}-{span.stop - 1}" for name, span in columns.items())
            self.notes.append(f"its {values.shape[1]} columns are read as {places}")
            self._arrange = lambda whole: {
                name: _reshaped(whole[key][:, columns[name]], shapes[name]) for name in shapes
            }
        else:
            found, wanted = (
                ", ".join(f"{name} {shape}" for name, shape in side.items())
                for side in ({name: rows.shape[1:] for name, rows in obs.items()}, shapes)
            )
            raise InputError(
                f"{self._path} observes {found}, but {task_id} observes {wanted}: "
                "name its environment with task=gym task.id=, or use task=none"
            )

    def _compare(self, starts: Array, reference: Reference) -> None:
        """Equal shapes do not prove the same task."""
        task_id, named, stored = reference.record.task.id, self.source.env_id, self.source.record
        if named and _without_version(named) != _without_version(task_id):
            self.notes.append(f"it names {named}, not {task_id}")
        elif stored and stored.physics_version != reference.record.physics_version:
            self.notes.append(
                f"it was made with version {stored.physics_version} of {task_id}'s physics, "
                f"and is taken for version {reference.record.physics_version}"
            )
        ours = reference.record.spaces.flatten(reference.starts)
        odd = np.flatnonzero(np.median(oddness(starts, ours), 0) > _ODD_START)
        if odd.size:
            shown = ", ".join(
                f"number {column} at {np.median(starts[:, column]):.3g}, not {np.median(ours[:, column]):.3g}"
                for column in odd[:3]
            )
            self.notes.append(
                f"its episodes start unlike {task_id}'s in {odd.size} observed numbers: {shown}"
            )


def _unusable(key: str, values: Any, actions: Array) -> str | None:
    if isinstance(values, UnusableArray):
        return values.reason
    if is_image(values.shape[1:], values.dtype):
        return None
    if values.dtype.kind not in "biuf" or not values.shape:
        return "holds no rows of numbers"
    if not 0 < prod(values.shape[1:]) <= MOST_NUMBERS:
        return f"has {prod(values.shape[1:])} numbers a step, and is not an image of bytes"
    copied = "which a clone would only copy. obs_keys= names the keys to keep"
    if _same(values[: len(actions)], actions):
        return f"equals the action, {copied}"
    # Joints that reach their targets at once also equal it, and are the state.
    if "action" in key.lower() and len(actions) > 1 and _same(values[1 : len(actions)], actions[:-1]):
        return f"is the previous action, {copied}"
    return None


def _same(values: Array, actions: Array) -> bool:
    comparable = values.size == actions.size and actions.dtype.kind in "biuf"
    return comparable and bool(np.allclose(values.reshape(actions.shape), actions))


def _reshaped(values: Array, shape: tuple[int, ...]) -> Array:
    """As they are if that is not possible, for the check of the episode to name."""
    fits = isinstance(values, np.ndarray) and prod(values.shape[1:]) == prod(shape) and len(shape) != 3
    return values.reshape(len(values), *shape) if fits else values


def _without_version(env_id: str) -> str:
    return re.sub(r"-v[0-9]+$", "", env_id.rpartition(":")[2])
