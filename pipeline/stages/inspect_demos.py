"""stage=inspect: print what a demo file holds. Needs neither torch nor MuJoCo."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean, median

import numpy as np
from rich import box
from rich.table import Table

from pipeline.common.arrays import Array
from pipeline.common.console import console
from pipeline.common.settings import UserPath
from pipeline.data.formats.csv_log import CsvSettings
from pipeline.data.hdf5 import DemoFile, is_demo_file, read_demos, side_folder
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.locations import demos_to_read
from pipeline.training.demo_input import load_demos, print_notes, version_notes

_MOST_LISTED = 200


def run(
    folder: RunFolder, task: TaskChoice, demos: UserPath | None, obs_keys: list[str] | None, csv: CsvSettings
) -> None:
    path = demos_to_read(demos, task.resolve())
    if is_demo_file(path) and not obs_keys and csv == CsvSettings():
        print_notes(version_notes(file := read_demos(path), path))
    else:
        file = load_demos(path, replace(task, name="none", id="none"), obs_keys, csv)
    counts = {"episodes": len(file.episodes), "steps": sum(map(len, file.episodes)), "kept": len(file.kept)}
    counts["failed"] = counts["episodes"] - counts["kept"]
    labels = [episode.label for episode in file.episodes]
    try:
        folder.open()
        folder.write_result(counts | {"task": file.record.task.id, "demos": str(path), "labels": labels})
    except OSError as error:  # Looking at a file needs no right to write.
        print_notes([f"no result.json is written in {folder.path}: {error.strerror or error}"])
    facts = {
        "file": str(path),
        "task": _task_in_words(file),
        "episodes": "{episodes} ({kept} kept, {failed} failed), {steps} steps".format(**counts),
    }
    if file.episodes:
        facts |= _episode_facts(file)
    if side_folder(path).exists():
        facts["side files"] = f"counted here; keep {side_folder(path)} until a recording merges it"
    for name, fact in facts.items():
        console.print(f"{name:<12}{fact}")
    if file.episodes:
        console.print(_array_table(file))
        console.print(_episode_table(file))


def _task_in_words(file: DemoFile) -> str:
    record, task = file.record, file.record.task
    details = [
        task.id,
        task.variant and "variant",
        task.cameras and "cameras",
        *(f"{name}={value}" for name, value in task.kwargs.items()),
        record.physics_version and f"physics version {record.physics_version}",
        record.control_rate and f"{record.control_rate:g} steps a second",
    ]
    return ", ".join(str(detail) for detail in details if detail)


def _episode_facts(file: DemoFile) -> dict[str, str]:
    episodes = file.episodes
    lengths = [len(episode) for episode in episodes]
    facts = {
        "length": f"{min(lengths)} to {max(lengths)} steps, median {median(lengths):g}",
        "source": _tally(episode.source for episode in episodes),
        "mean return": f"{fmean(float(episode.rewards.sum()) for episode in episodes):.1f}",
        "states": f"stored for {sum(episode.states is not None for episode in episodes)} episodes",
    }
    if failures := _tally(episode.verdict for episode in episodes if episode.success is False):
        facts["failures"] = failures
    if doubtful := _tally(episode.kept_despite for episode in episodes if episode.kept_despite):
        facts["kept, but"] = doubtful
    if masks := [episode.driven for episode in episodes if episode.driven is not None]:
        driven = np.concatenate(masks)
        facts["corrections"] = (
            f"{len(masks)} episodes, {driven.sum()} of their {len(driven)} steps taken over"
        )
    actions = np.concatenate([episode.actions for episode in episodes])
    if outside := file.record.spaces.count_out_of_bounds(actions):
        facts["bounds"] = f"{outside} steps have actions outside the environment's bounds"
    return facts


def _array_table(file: DemoFile) -> Table:
    arrays: dict[str, list[Array]] = {
        f"obs/{key}": [episode.obs[key] for episode in file.episodes] for key in file.record.spaces.obs_shapes
    }
    arrays["actions"] = [episode.actions for episode in file.episodes]
    table = Table("array", "shape of a step", "type", "least", "greatest", box=box.SIMPLE_HEAD)
    for name, parts in arrays.items():
        if name.removeprefix("obs/") in file.record.spaces.images:
            table.add_row(name, str(parts[0].shape[1:]), "images")
            continue
        values = np.concatenate(parts)
        extremes = (f"{float(value):.3g}" for value in (values.min(), values.max())) if values.size else ()
        table.add_row(name, str(values.shape[1:]), str(values.dtype), *extremes)
    return table


def _episode_table(file: DemoFile) -> Table:
    corrections = any(episode.driven is not None for episode in file.episodes)
    caption = "episode is the number that drop= takes"
    if (unlisted := len(file.episodes) - _MOST_LISTED) > 0:
        caption += f". result.json has the labels of {unlisted} more"
    headings = "episode", "steps", "label", "source", "seed", *["taken over"] * corrections
    table = Table(*headings, box=box.SIMPLE_HEAD, caption=caption, caption_justify="left")
    for number, episode in enumerate(file.episodes[:_MOST_LISTED]):
        driven = [None if episode.driven is None else episode.driven.sum()] * corrections
        cells = number, len(episode), episode.label, episode.source, episode.seed, *driven
        table.add_row(*("" if cell is None else str(cell) for cell in cells))
    return table


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common())
