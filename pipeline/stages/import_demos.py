"""stage=import: convert another tool's demos."""

from collections.abc import Iterator
from statistics import fmean, median

from pipeline.common.console import console, tracked
from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath
from pipeline.data.episode import Episode
from pipeline.data.files import explained, private_among
from pipeline.data.formats.csv_log import CsvSettings
from pipeline.data.hdf5 import DemoFile, write_demos
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import NO_TASK, TaskChoice
from pipeline.envs.locations import demos_to_write
from pipeline.reports.summary import suggest
from pipeline.training.demo_input import convert, print_notes, version_notes


def run(
    folder: RunFolder,
    task: TaskChoice,
    source: UserPath,
    demos: UserPath | None,
    obs_keys: list[str] | None,
    csv: CsvSettings,
) -> None:
    conversion = convert(source, task, obs_keys, csv)
    source_format, packages = conversion.source.format, conversion.source.packages
    chosen, spaces = conversion.record.task, conversion.record.spaces
    path = demos_to_write(demos, chosen)
    if path.exists():
        raise InputError(f"{path} exists already: choose another demos=")
    lengths, returns, kept, rewarded = [], [], [], []

    def counted() -> Iterator[Episode]:
        for episode in tracked(conversion.episodes, "importing", None):
            lengths.append(len(episode))
            returns.append(float(episode.rewards.sum()))
            kept.append(episode.success is not False)
            rewarded.append(episode.rewards.any())
            yield episode

    with explained(f"{path} was not written"):  # The last of the checks, so it comes before the folder.
        write_demos(path, conversion.record, counted(), packages, private_among([source]))
    notes = conversion.notes + version_notes(DemoFile(conversion.record, [], packages), source)
    folder.open()
    folder.write_result(
        {
            "format": source_format,
            "task": chosen.id,
            "episodes": len(lengths),
            "steps": sum(lengths),
            "lengths": {"least": min(lengths), "median": median(lengths), "most": max(lengths)},
            "keys": spaces.obs_shapes,
            "mean_return": fmean(returns),
            "kept": sum(kept),
            "failed": kept.count(False),
            "notes": notes,
            "left_out": conversion.left_out,
            "demos": str(path),
        }
    )
    console.print(
        f"Saved {len(lengths)} episodes ({sum(lengths)} steps) from {source_format} format in {path}\n"
        f"task         {chosen.id}\n"
        f"length       {min(lengths)} to {max(lengths)} steps, median {median(lengths):g}\n"
        f"observations {', '.join(f'{key} {shape}' for key, shape in spaces.obs_shapes.items())}\n"
        f"actions      {spaces.action_size} a step\n"
        + (
            f"mean return  {fmean(returns):.1f}"
            if any(rewarded)
            else "rewards      none, and cloning and IRL need none"
        )
    )
    print_notes(notes)
    if not any(kept):
        console.print(
            f"All {len(kept)} episodes are labelled as failed, so the file holds nothing to learn from"
        )
        return
    stage = "stage=bc" if chosen == NO_TASK else "stage=irl" + " learner=dqn" * bool(spaces.choices)
    suggest(f"{stage} {chosen.override}", demos=path)
