"""stage=record: let a demonstrator show the task."""

from dataclasses import replace

from pipeline.console import console, progress_bar
from pipeline.data.episode import Episode
from pipeline.data.hdf5 import write_demos
from pipeline.data.locations import demos_to_write
from pipeline.data.task import TaskChoice
from pipeline.demonstrators.scripted import Scripted
from pipeline.envs.task import make
from pipeline.errors import InputError
from pipeline.rollout import play
from pipeline.run_folder import RunFolder
from pipeline.seeds import Purpose, episode_seeds
from pipeline.settings import EpisodeCount, Seed, UserPath
from pipeline.stages.summary import suggest

DEFAULT_EPISODES = 20
_TIME_ALLOWANCE = 2  # Horizons.
_ATTEMPTS_PER_DEMO = 50


def run(
    folder: RunFolder,
    task: TaskChoice,
    demonstrator: Scripted,
    demos: UserPath | None,
    episodes: EpisodeCount | None,
    seed: Seed,
) -> None:
    probe = make(task.resolve(), 1)
    chosen, wanted = probe.record.task, episodes or DEFAULT_EPISODES
    path = demos_to_write(demos, chosen)
    if path.exists():
        raise InputError(f"{path} exists already: choose another demos=")
    envs = make(replace(chosen, horizon=_TIME_ALLOWANCE * probe.horizon), min(wanted, 16))
    policy = demonstrator.policy(envs, stops=True)
    folder.open()

    attempts: list[Episode] = []
    kept = 0
    with progress_bar("recording", wanted) as advance:
        for episode in play(
            envs, policy, episode_seeds(Purpose.RECORD, seed)[: _ATTEMPTS_PER_DEMO * wanted], keep_states=True
        ):
            attempts.append(episode)
            kept += bool(episode.success)
            advance(bool(episode.success))
            if kept == wanted:
                break
    write_demos(path, probe.record, attempts)
    folder.write_result({"episodes": kept, "failed": len(attempts) - kept, "demos": str(path)})
    if kept < wanted:
        raise InputError(
            f"the demonstrator succeeded in only {kept} of {len(attempts)} attempts, which are in {path}"
        )
    console.print(
        f"Saved {kept} scripted demos, and {len(attempts) - kept} attempts labelled as failed, in {path}"
    )
    suggest(chosen.override, demos=path)
