"""stage=export: demos as Minari's format or as a new file of ours, or a policy as ONNX."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ImportString, NonNegativeInt

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.extras import import_extra
from pipeline.common.settings import EpisodeCount, UserPath
from pipeline.data.episode import Episode
from pipeline.data.files import explained, private_among, written_aside
from pipeline.data.formats import minari
from pipeline.data.hdf5 import DemoFile, write_demos
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import NO_TASK, Task, TaskChoice
from pipeline.envs.locations import demos_to_read
from pipeline.training.demo_input import load_demos, print_notes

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
    network: ImportString[Any] | None,
) -> None:
    as_minari = not policy and not (to and to.suffix.lower() in (".hdf5", ".h5", ".onnx"))
    if to and as_minari:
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
    if network or (to and to.suffix.lower() == ".onnx"):
        raise InputError("an ONNX file and cloning.network= are for a policy: add policy=")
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
    if as_minari and not all(each.final_seen for each in episodes):
        console.print(
            "Minari needs each episode's final observation, so last steps that lack one are left out"
        )
        episodes = list(filter(len, map(Episode.transitions, episodes)))
    if not episodes:
        raise InputError(f"none of the {len(found)} episodes is left to export")
    if as_minari:
        import_extra("minari", *minari.NEEDS)
    folder.open()

    packages, private = files[0].packages, private_among(paths)
    with explained(f"{to} was not written"):
        if as_minari:
            _write_minari(to, DemoFile(record, episodes, packages), bool(private))
        else:
            write_demos(to, record, episodes, packages, private)
    steps = sum(map(len, episodes))
    folder.write_result({"episodes": len(episodes), "steps": steps, "to": str(to)})
    console.print(f"Saved {len(episodes)} of {len(found)} episodes ({steps} steps) in {to}")
    for number in sorted(dropped):
        console.print(f"Dropped episode {number}: {len(found[number])} steps, {found[number].label}")


def _export_policy(folder: RunFolder, policy: Path, to: Path, network: Any) -> None:
    from pipeline.nets.onnx_export import input_name, write_onnx  # Only a policy waits for torch to load.
    from pipeline.training.checkpoints import read_policy

    net, record = read_policy(policy, network)
    import_extra("onnxscript", "onnx", "ONNX")
    folder.open()

    with explained(f"{to} was not written"):
        write_onnx(to, net, record)
    inputs = {input_name(key): shape for key, shape in record.spaces.obs_shapes.items()}
    folder.write_result({"to": str(to), "inputs": inputs})
    console.print(f"Saved {to}. Its inputs are {', '.join(inputs)}, and its output is action")


def _write_minari(to: Path, demos: DemoFile, private: bool) -> None:
    with written_aside(to) as scratch:
        scratch.mkdir(0o700 if private else 0o777)
        minari.write(scratch, minari.dataset_id(to), demos, *_environment(demos.record.task))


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
