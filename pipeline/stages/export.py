"""stage=export: demos in Minari's or LeRobot's format or as a new file of ours, or a policy as ONNX."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import ImportString, NonNegativeInt

from pipeline.common.console import console, tracked
from pipeline.common.errors import InputError
from pipeline.common.extras import import_extra
from pipeline.common.settings import EpisodeCount, UserPath
from pipeline.data.episode import Episode
from pipeline.data.files import explained, private_among, written_aside
from pipeline.data.formats import minari
from pipeline.data.formats.lerobot_writer import LeRobotSettings, LeRobotWriter
from pipeline.data.hdf5 import EpisodeReader, write_demos
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import NO_TASK, Task, TaskChoice
from pipeline.envs.locations import demos_to_read
from pipeline.envs.registry import entry_for
from pipeline.training.demo_input import print_notes, stream_demos

_LABELS = {"kept": (True, None), "failed": (False,), "all": (True, False, None)}
_SUFFIXES = {".hdf5": "hdf5", ".h5": "hdf5", ".onnx": "onnx"}


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    policy: UserPath | None,
    to: UserPath | None,
    format: Literal["minari", "lerobot"] | None,
    lerobot: LeRobotSettings,
    join: UserPath | list[UserPath],
    keep: Literal["kept", "failed", "all"],
    drop: NonNegativeInt | list[NonNegativeInt],
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    network: ImportString[Any] | None,
) -> None:
    file_kind = "onnx" if policy else to and _SUFFIXES.get(to.suffix.lower())
    if format and file_kind:
        raise InputError(f"format={format} is for a folder of demos, not for an .{file_kind} file")
    kind = file_kind or format or "minari"
    if kind != "lerobot" and lerobot != LeRobotSettings():
        raise InputError("the lerobot settings are for format=lerobot")
    if to and kind == "minari":
        to = minari.folder_for(to.resolve() if to.name in ("", "..") else to)
    if to and to.exists():
        raise InputError(f"{to} exists already: choose another to=")
    if policy:
        for_demos = {"demos": demos, "join": join, "drop": drop != [], "keep": keep != "kept"}
        for name, given in (for_demos | {"max_demos": max_demos, "obs_keys": obs_keys}).items():
            if given:
                raise InputError(f"stage=export takes {name}= or policy=, not both")
        _export_policy(folder, policy, to or folder.path / "policy.onnx", network)
        return
    if network or kind == "onnx":
        raise InputError("an ONNX file and cloning.network= are for a policy: add policy=")

    paths = [demos_to_read(demos, task.resolve()), *(join if isinstance(join, list) else [join])]
    files = [stream_demos(path, task, obs_keys) for path in paths]
    record, packages, private = files[0].record, files[0].packages, private_among(paths)
    for path, file in zip(paths, files, strict=True):
        record.require_same(file.record, path)
    writer = None
    if kind == "lerobot":
        writer = LeRobotWriter(record, lerobot, entry_for(record.task).goal or record.task.title)
    elif kind == "minari":
        import_extra("minari", *minari.NEEDS)
    found = [read for file in files for read in file.readers]
    dropped = set(drop if isinstance(drop, list) else [drop])
    chosen, steps = _choose(found, dropped, keep, max_demos, whole_steps=kind == "minari")
    folder.open()

    to = to or folder.path / ("lerobot" if writer else "demos-v0")
    episodes: Iterator[Episode] = (read() for read in tracked(chosen, "exporting", None))
    with explained(f"{to} was not written"):
        if kind == "hdf5":
            write_demos(to, record, episodes, packages, private)
        else:
            with written_aside(to) as scratch:
                scratch.mkdir(0o700 if private else 0o777)
                if writer:
                    writer.write(scratch, episodes, packages)
                else:
                    name, episodes = minari.dataset_id(to), map(Episode.transitions, episodes)
                    minari.write(scratch, name, record, episodes, packages, *_environment(record.task))
    folder.write_result({"episodes": len(chosen), "steps": steps, "to": str(to)})
    console.print(f"Saved {len(chosen)} of {len(found)} episodes ({steps} steps) in {to}")
    for number in sorted(dropped):
        episode = found[number]()
        console.print(f"Dropped episode {number}: {len(episode)} steps, {episode.label}")
    if writer:
        console.print(f'Their instruction is "{writer.instruction}" (lerobot.instruction)')


def _choose(
    found: list[EpisodeReader], dropped: set[int], keep: str, most: int | None, whole_steps: bool
) -> tuple[list[EpisodeReader], int]:
    """The episodes to export, and their steps. With `whole_steps`, only those whose result is known count."""
    if beyond := [number for number in dropped if number >= len(found)]:
        raise InputError(f"drop={beyond[0]}: the episodes are numbered from 0 to {len(found) - 1}")
    lengths: dict[int, int] = {}
    shortened = False
    for number, read in enumerate(found):
        if len(lengths) == most:
            break
        if number not in dropped and (episode := read()).success in _LABELS[keep]:
            lengths[number] = len(episode.transitions() if whole_steps else episode)
            shortened |= lengths[number] < len(episode)
    if shortened:
        console.print(
            "Minari needs each episode's final observation, so last steps that lack one are left out"
        )
    if not any(lengths.values()):
        raise InputError(f"none of the {len(found)} episodes is left to export")
    return [found[number] for number, length in lengths.items() if length], sum(lengths.values())


def _export_policy(folder: RunFolder, policy: Path, to: Path, network: Any) -> None:
    from pipeline.nets.onnx_export import write_onnx  # Only a policy waits for torch to load.
    from pipeline.training.checkpoints import read_policy

    net, record = read_policy(policy, network)
    import_extra("onnxscript", "onnx", "ONNX")
    folder.open()

    with explained(f"{to} was not written"):
        inputs, outputs = write_onnx(to, net, record)
    folder.write_result({"to": str(to), "inputs": inputs})
    console.print(f"Saved {to}. Its inputs are {', '.join(inputs)}, and it gives {' and '.join(outputs)}")


def _environment(task: Task) -> tuple[Any, Any]:
    """The spec from which Minari's users make it, and its observation space. Custom code is left to them."""
    if task == NO_TASK or ":" in task.id:
        return None, None
    from pipeline.envs.task import make, registered_spec

    try:
        return registered_spec(task), make(task, 1).vector.single_observation_space
    except InputError as error:
        print_notes([f"Minari will not be able to recover the environment: {error}"])
        return None, None
