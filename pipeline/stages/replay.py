"""stage=replay: play recordings back, or without a viewer, check that their actions reproduce them."""

from dataclasses import replace

from pipeline.common.console import console, tracked
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, UserPath
from pipeline.data.episode import Episode
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.locations import demos_to_read
from pipeline.envs.reenactment import drift, obstacle
from pipeline.envs.rollout import NO_TIME_LIMIT
from pipeline.envs.task import TaskEnvs, make
from pipeline.training.demo_input import load_demos
from pipeline.viewer.launch import Viewer
from pipeline.viewer.playback import Playback
from pipeline.viewer.scene import Scene

TOLERANCE = 1e-6


def run(
    folder: RunFolder, task: TaskChoice, demos: UserPath | None, viewer: Viewer, episodes: EpisodeCount | None
) -> None:
    path = demos_to_read(demos, task.resolve())
    file = load_demos(path, task)
    stored = file.record.task  # Each episode drew its faults from its seed, and meets the same ones again.
    envs = make(replace(task.resolve(stored), horizon=NO_TIME_LIMIT, faults=task.faults or stored.faults), 1)
    envs.record.require_match(file.record, path)
    chosen = file.episodes[:episodes]
    if not chosen:
        raise InputError(f"{path} holds no episode to replay")
    for number, episode in enumerate(chosen):
        if reason := obstacle(envs, episode):
            raise InputError(f"{path} cannot be replayed: episode {number} {reason}")
    if not viewer.wanted:
        _measure_drift(folder, envs, chosen)
        return
    playback = Playback(envs, Scene(envs), chosen)
    viewer = viewer.checked()
    folder.open()

    viewer.run(playback)
    folder.write_result({"episodes": len(playback.shown)})
    console.print(f"Showed {len(playback.shown)} of {len(chosen)} episodes")


def _measure_drift(folder: RunFolder, envs: TaskEnvs, episodes: list[Episode]) -> None:
    folder.open()
    drifts = [drift(envs, episode) for episode in tracked(episodes, "re-simulating", len(episodes))]
    worst, drifted = max(drifts), sum(value > TOLERANCE for value in drifts)
    folder.write_result({"episodes": len(drifts), "drift": worst, "drifted": drifted, "drifts": drifts})
    if drifted:
        console.print(
            f"{drifted} of {len(drifts)} episodes drift by more than {TOLERANCE:g}. "
            f"The largest drift is {worst:.2g}, in episode {drifts.index(worst)}"
        )
    else:
        console.print(f"All {len(drifts)} episodes are reproduced. The largest drift is {worst:.2g}")
    console.print(f"Saved in {folder.path}")
