"""Fit another tool's episodes to a task, or to none, and say whatever looks wrong."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations
from math import inf, prod
from pathlib import Path

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.formats.source import Source
from pipeline.data.frames import first_rows, is_image
from pipeline.data.spaces import MOST_NUMBERS, Spaces
from pipeline.data.task import NO_TASK, TaskRecord

_MOST_ORDERED_KEYS = 4
_ODD_START = 6  # Deviations of the environment's own starts.


@dataclass(frozen=True)
class Reference:
    """What an environment is like."""

    record: TaskRecord
    horizon: int
    can_terminate: bool
    starts: Obs
    """Some first observations."""


class Conversion:
    """`episodes` can be read once, and each is checked as it passes. `notes` is whole after that."""

    def __init__(
        self, source: Source, path: Path, reference: Reference | None, keys: Sequence[str] | None = None
    ) -> None:
        self.notes, self._path, self._reference, self._source = source.notes, path, reference, source
        rest = iter(source.episodes)
        if (first := next(rest, None)) is None:
            raise InputError(f"{path} holds no episodes")
        self._rest = chain([first], rest)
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

    @property
    def episodes(self) -> Iterator[Episode]:
        reference, spaces = self._reference, self.record.spaces
        tally: Counter[str] = Counter()
        starts: list[Array] = []
        for number, episode in enumerate(self._rest):
            try:
                obs = self._arrange(episode.obs)
            except KeyError as error:
                raise InputError(f"{self._path}: episode {number} has no observation {error}") from None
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
            tally["episodes have no reward but 0"] += not fitted.rewards.any()
            tally["steps have actions outside the environment's bounds, and are stored as they are"] += (
                spaces.count_out_of_bounds(fitted.actions)
            )
            if reference:
                longer = f"episodes are longer than the task's {reference.horizon} steps (task.horizon)"
                tally[longer] += len(fitted) > reference.horizon
            yield fitted
        self.notes += [f"{count} {what}" for what, count in tally.items() if count]
        if reference:
            self._compare(np.concatenate(starts), reference)

    def _usable(self, first: Episode, keys: Sequence[str] | None) -> Obs:
        if keys:
            if absent := [key for key in keys if key not in first.obs]:
                raise InputError(
                    f"{self._path} has no observation {absent[0]}: it has {', '.join(first.obs)}"
                )
            return {key: first.obs[key] for key in keys}
        usable = {}
        needed = self._reference.record.spaces.obs_shapes if self._reference else {}
        for key, values in first.obs.items():
            if key not in needed and len(first.obs) > 1 and (reason := _unusable(values, first.actions)):
                self.notes.append(f"observation {key} is left out: it {reason}")
            else:
                usable[key] = values
        if not usable or not all(values.shape for values in usable.values()):
            raise InputError(f"{self._path} holds no observations to learn from")
        return usable

    def _match(self, obs: Obs, reference: Reference) -> None:
        shapes, task_id = reference.record.spaces.obs_shapes, reference.record.task.id
        if shapes.keys() <= obs.keys():
            if extra := [key for key in obs if key not in shapes]:
                self.notes.append(f"{task_id} does not observe {', '.join(extra)}: left out")
            return
        (key, values), *others = obs.items()
        if len(shapes) == 1 and not others:
            self._arrange = lambda whole: {name: _reshaped(whole[key], shapes[name]) for name in shapes}
        elif not others and len(values.shape) == 2 and (columns := _columns_of_keys(values, reference)):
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
        task_id, named = reference.record.task.id, self._source.env_id
        if named and _without_version(named) != _without_version(task_id):
            self.notes.append(f"it names {named}, not {task_id}")
        ours = reference.record.spaces.flatten(reference.starts)
        odd = np.flatnonzero(np.median(_oddness(starts, ours), 0) > _ODD_START)
        if odd.size:
            shown = ", ".join(
                f"number {column} at {np.median(starts[:, column]):.3g}, not {np.median(ours[:, column]):.3g}"
                for column in odd[:3]
            )
            self.notes.append(
                f"its episodes start unlike {task_id}'s in {odd.size} observed numbers: {shown}"
            )


def _unusable(values: Array, actions: Array) -> str | None:
    if is_image(values.shape[1:], values.dtype):
        return None
    if values.dtype.kind not in "biuf" or not values.shape:
        return "holds no rows of numbers"
    if not 0 < prod(values.shape[1:]) <= MOST_NUMBERS:
        return f"has {prod(values.shape[1:])} numbers a step, and is not a picture of bytes"
    at_each_action = values[: len(actions)]
    if at_each_action.size == actions.size and np.allclose(at_each_action.reshape(actions.shape), actions):
        return "equals the action, which a clone would only copy. obs_keys= names the keys to keep"
    return None


def _columns_of_keys(rows: Array, reference: Reference) -> dict[str, slice] | None:
    """Where each of the task's keys lies in a flat observation: the order under which it starts as they do.

    A key that repeats part of another, as Fetch's `achieved_goal` does, may be absent.
    """
    starts = {key: values.reshape(len(values), -1) for key, values in reference.starts.items()}
    copies = {
        key: (other, offset)
        for key, other in permutations(starts, 2)
        for offset in range(starts[other].shape[1] - starts[key].shape[1] + 1)
        if starts[key].std(0).any()
        and np.array_equal(starts[other][:, offset : offset + starts[key].shape[1]], starts[key])
    }
    layouts = []
    for present in (list(starts), [key for key in starts if key not in copies]):
        if sum(starts[key].shape[1] for key in present) != rows.shape[1]:
            continue
        for order in permutations(present) if len(present) <= _MOST_ORDERED_KEYS else [tuple(present)]:
            firsts = dict(
                zip(order, np.cumsum([0, *(starts[key].shape[1] for key in order)]).tolist(), strict=False)
            )
            firsts |= {
                key: firsts[other] + offset for key, (other, offset) in copies.items() if key not in firsts
            }
            layouts.append({key: slice(first, first + starts[key].shape[1]) for key, first in firsts.items()})

    def misfit(columns: dict[str, slice]) -> float:
        read = {key: rows[:, span].astype(float) for key, span in columns.items()}
        unequal = sum(
            not np.allclose(read[other][:, offset : offset + read[key].shape[1]], read[key])
            for key, (other, offset) in copies.items()
        )
        return 100 * unequal + sum(np.log1p(_oddness(read[key][:1], starts[key])).sum() for key in read)

    return min(layouts, key=misfit, default=None)


def _oddness(rows: Array, usual: Array) -> Array:
    deviations: Array = np.abs(rows - usual.mean(0)) / (usual.std(0) + 1e-2)
    return deviations


def _reshaped(values: Array, shape: tuple[int, ...]) -> Array:
    """As they are if that is not possible, for the check of the episode to name."""
    fits = isinstance(values, np.ndarray) and prod(values.shape[1:]) == prod(shape) and len(shape) != 3
    return values.reshape(len(values), *shape) if fits else values


def _without_version(env_id: str) -> str:
    return re.sub(r"-v[0-9]+$", "", env_id.rpartition(":")[2])
