"""stage=record: let a script, a policy or a person show the task, adding to the file if it exists."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ImportString

from pipeline.common.console import console, progress_bar
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.recording import Recording
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.locations import demos_to_write
from pipeline.envs.rollout import NO_TIME_LIMIT, Policy, Sighted, play
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import TaskEnvs, make
from pipeline.reports.summary import suggest
from pipeline.teleop.device import Device
from pipeline.teleop.teleoperator import teleoperator_for
from pipeline.viewer.launch import Viewer
from pipeline.viewer.scene import Scene
from pipeline.viewer.teaching import Teaching

DEFAULT_EPISODES = 20
_TIME_ALLOWANCE = 2  # Horizons.
_ATTEMPTS_PER_DEMO = 50


def run(
    folder: RunFolder,
    task: TaskChoice,
    demonstrator: Scripted | Device,
    demos: UserPath | None,
    episodes: EpisodeCount | None,
    seed: Seed,
    policy: UserPath | None,
    network: ImportString[Any] | None,
    viewer: Viewer,
) -> None:
    if viewer.kind in ("native", "browser") and not isinstance(demonstrator, Device):
        raise InputError(
            f"viewer={viewer.kind} is for recording by hand: add demonstrator=keyboard, "
            "or watch these demos afterwards with stage=replay"
        )
    trained, sighted = None, False
    if policy is None:
        probe = make(task.resolve(), 1)
    else:
        probe, trained, sighted = _load_policy(task, policy, network, not isinstance(demonstrator, Device))
    path, wanted = demos_to_write(demos, probe.record.task), episodes or DEFAULT_EPISODES
    if isinstance(demonstrator, Device):
        kept = _by_hand(folder, probe, demonstrator, trained, viewer, path, wanted, seed)
    else:
        kept = _unattended(folder, probe, trained or demonstrator, sighted, path, wanted, seed)
    if kept and sighted:
        suggest("stage=export format=lerobot", demos=path)
    elif kept:
        learner = " learner=dqn" * bool(probe.record.spaces.choices)
        suggest(
            probe.record.task.override + learner,
            demos=path,
            policy=policy if isinstance(demonstrator, Device) else None,
        )


def _load_policy(
    task: TaskChoice, path: Path, network: Any, unattended: bool
) -> tuple[TaskEnvs, Policy, bool]:
    """The task to record, the policy, and whether that reads the state while images are recorded."""
    from pipeline.training.checkpoints import read_record  # Only a policy waits for torch to load.
    from pipeline.training.inputs import load_saved

    stored = read_record(path, "policy").task
    sighted = unattended and bool(task.cameras) and not stored.cameras
    played = replace(task, cameras=None, renderer=None, image_size=None) if sighted else task
    saved = load_saved(played, path, network=network)
    if task.faults and not stored.faults:
        console.print(
            f"Note: {path} was trained without faults, so it may succeed only where they are mild. "
            "stage=distill with the same randomize= makes a policy that copes"
        )
    return make(task.resolve(stored), 1), saved.policy, sighted


def _unattended(
    folder: RunFolder,
    probe: TaskEnvs,
    author: Scripted | Policy,
    sighted: bool,
    path: Path,
    wanted: int,
    seed: int,
) -> int:
    scripted = isinstance(author, Scripted)
    horizon = probe.horizon * (_TIME_ALLOWANCE if scripted else 1)
    envs = make(replace(probe.record.task, horizon=horizon), min(wanted, 16))
    policy = author.policy(envs, stops=True) if isinstance(author, Scripted) else author
    policy = Sighted(policy, envs) if sighted else policy
    with Recording(path, probe.record) as recording:
        folder.open()
        seeds = list(islice(_unused_seeds(recording, seed), _ATTEMPTS_PER_DEMO * wanted))
        kept = failed = 0
        with progress_bar("recording", wanted) as advance:
            for episode in play(envs, policy, seeds, keep_states=True):
                if not episode.blew_up:
                    recording.add(episode)
                good = episode.success is not False
                kept, failed = kept + good, failed + (not good)
                advance(good)
                # A hopeless demonstrator would fill the disk long before a large recording's last seed.
                if kept == wanted or kept + failed >= _ATTEMPTS_PER_DEMO * (kept + DEFAULT_EPISODES):
                    break
    folder.write_result({"episodes": kept, "failed": failed, "demos": str(path)})
    if kept < wanted:
        raise InputError(
            f"the demonstrator succeeded in only {kept} of {kept + failed} attempts, which are in {path}"
        )
    _report(recording, kept, failed, "scripted demos" if scripted else "demos of the policy")
    return kept


def _by_hand(
    folder: RunFolder,
    probe: TaskEnvs,
    device: Device,
    corrected: Policy | None,
    viewer: Viewer,
    path: Path,
    wanted: int,
    seed: int,
) -> int:
    task = probe.record.task
    envs = make(replace(task, horizon=NO_TIME_LIMIT), 1)
    scene = Scene(envs)
    with device.connect() as read_device:
        person = teleoperator_for(envs, device, corrected, read_device())
        viewer = viewer.checked()
        with Recording(path, probe.record) as recording:
            folder.open()
            seeds = _unused_seeds(recording, seed)
            teaching = Teaching(envs, scene, person, device.legend, recording, seeds, wanted)
            viewer.run(teaching, read_device)
    kept, failed = teaching.saved.count(True), teaching.saved.count(False)
    folder.write_result({"episodes": kept, "failed": failed, "demos": str(path)})
    _report(recording, kept, failed, "corrections" if corrected else "demos")
    if teaching.unsaved:
        raise InputError(f"the last success was lost: {teaching.unsaved}")
    return kept


def _unused_seeds(recording: Recording, seed: int) -> Iterator[int]:
    used = recording.seeds
    return (candidate for candidate in episode_seeds(Purpose.RECORD, seed) if candidate not in used)


def _report(recording: Recording, kept: int, failed: int, kind: str) -> None:
    console.print(f"Saved {kept} {kind}, and {failed} attempts labelled as failed, in {recording.path}")
    if recording.kept > kept:
        console.print(f"With those from before, it holds {recording.kept} kept episodes")
