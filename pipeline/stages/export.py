"""stage=export: demos as Minari's format or as a new file of ours, or a policy as ONNX."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.extras import import_extra
from pipeline.common.settings import EpisodeCount, UserPath
from pipeline.data.episode import Episode
from pipeline.data.files import written_aside
from pipeline.data.formats import minari
from pipeline.data.hdf5 import write_demos
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import NO_TASK, Task, TaskChoice, TaskRecord
from pipeline.envs.locations import demos_to_read
from pipeline.training.demo_input import load_demos

_LABELS = {"kept": (True, None), "failed": (False,), "all": (True, False, None)}


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    policy: UserPath | None,
    to: UserPath | None,
    join: UserPath | list[UserPath],
    keep: Literal["kept", "failed", "all"],
    drop: NonNegativeInt | list[NonNegativeInt],
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
) -> None:
    if to and to.exists():
        raise InputError(f"{to} exists already: choose another to=")
    if policy and demos:
        raise InputError("stage=export takes demos= or policy=, not both")
    if policy:
        _export_policy(folder, policy, to or folder.path / "policy.onnx")
        return
    if to and to.suffix == ".onnx":
        raise InputError("an ONNX file holds a policy: add policy=")
    paths = [demos_to_read(demos, task.resolve()), *(join if isinstance(join, list) else [join])]
    files = [load_demos(path, task, obs_keys) for path in paths]
    record = files[0].record
    for path, file in zip(paths, files, strict=True):
        record.require_same(file.record, path)
    found = [episode for file in files for episode in file.episodes]
    dropped = set(drop if isinstance(drop, list) else [drop])
    if beyond := [number for number in dropped if number >= len(found)]:
        raise InputError(f"drop={beyond[0]}: the episodes are numbered from 0 to {len(found) - 1}")
    episodes = [
        episode
        for number, episode in enumerate(found)
        if episode.success in _LABELS[keep] and number not in dropped
    ][:max_demos]
    to = to or folder.path / "demos-v0"
    if (as_minari := to.suffix.lower() not in (".hdf5", ".h5")) and not all(
        each.final_seen for each in episodes
    ):
        console.print(
            "Minari needs each episode's final observation, so last steps that lack one are left out"
        )
        episodes = list(filter(len, map(Episode.transitions, episodes)))
    if not episodes:
        raise InputError(f"none of the {len(found)} episodes is left to export")
    if as_minari:
        import_extra("minari", "minari", "Minari's format")
    folder.open()

    if as_minari:
        _write_minari(to, record, episodes)
    else:
        write_demos(to, record, episodes)
    steps = sum(map(len, episodes))
    folder.write_result({"episodes": len(episodes), "steps": steps, "to": str(to)})
    console.print(f"Saved {len(episodes)} of {len(found)} episodes ({steps} steps) in {to}")


def _export_policy(folder: RunFolder, policy: Path, to: Path) -> None:
    from pipeline.nets.onnx_export import write_onnx  # Only a policy waits for torch to load.
    from pipeline.training.checkpoints import read_policy

    net, record = read_policy(policy)
    import_extra("onnxscript", "onnx", "ONNX")
    folder.open()

    write_onnx(to, net, record)
    folder.write_result({"to": str(to), "inputs": record.spaces.obs_shapes})
    console.print(
        f"Saved {to}. Its inputs are {', '.join(record.spaces.obs_shapes)}, and its output is action"
    )


def _write_minari(to: Path, record: TaskRecord, episodes: list[Episode]) -> None:
    name = re.sub(r"[^-\w]", "_", to.name, flags=re.ASCII)
    with written_aside(to.absolute()) as scratch:  # Minari fails on a relative path.
        scratch.mkdir()
        versioned = name if re.search(r".-v[0-9]+$", name) else f"{name}-v0"
        minari.write(scratch, versioned, record, episodes, _env_spec(record.task))


def _env_spec(task: Task) -> Any:
    """Minari's users make the environment from this. Custom code is left to them."""
    if task == NO_TASK or ":" in task.id:
        return None
    from pipeline.envs.task import registered_spec

    return registered_spec(task)
