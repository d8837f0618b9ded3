"""Test a saved reward on unseen episodes, and show how it ranks them."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from rich import box
from rich.table import Table

from pipeline.common.console import console, tracked
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import Episode
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskRecord
from pipeline.envs.registry import entry_for
from pipeline.envs.rollout import Policy, play
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import make
from pipeline.nets.frozen import FrozenReward
from pipeline.training.evaluation import DEFAULT_EPISODES, play_unseen
from pipeline.training.ranking import rank

_MISTAKE_SHARE = 0.25  # Of `episodes`, for each mistake.
_MISTAKE_DRIFT = 0.2  # Of the demonstrator's, or another mishap would often come first.


def score_reward(
    folder: RunFolder,
    record: TaskRecord,
    reward: FrozenReward,
    policy: Policy | None,
    demonstrator: Scripted,
    episodes: int | None,
    seed: int,
) -> dict[str, Any]:
    """Print how the reward ranks unseen episodes, draw it, and return the entries for result.json."""
    successes, rankings = rank(
        reward, _episodes(record, policy, demonstrator, episodes or DEFAULT_EPISODES, seed)
    )
    table = Table(
        f"{successes} successes over", "episodes", "AUC", "AUC of the last step", box=box.SIMPLE_HEAD
    )
    for kind, ranking in rankings.items():
        table.add_row(kind, str(ranking.episodes), f"{ranking.auc:.3f}", f"{ranking.last_step_auc:.3f}")
    console.print(table if rankings else "Nothing to rank: that takes both successes and failures")
    if entry_for(record.task).near_misses:
        _draw(folder, record, reward, demonstrator, seed)
    return {
        "ranked_successes": successes,
        "ranking": {kind: asdict(found) for kind, found in rankings.items()},
    }


def _episodes(
    record: TaskRecord, policy: Policy | None, demonstrator: Scripted, count: int, seed: int
) -> Iterator[tuple[str, Episode]]:
    task = record.task
    if policy:
        for episode in tracked(play_unseen(task, policy, count, seed), "the policy", count):
            yield episode.verdict, episode
    if not (near_misses := entry_for(task).near_misses):
        return
    played = play_unseen(task, partial(demonstrator.policy, stops=False), count, seed)
    for episode in tracked(played, "the demonstrator", count):
        yield episode.verdict, episode
    each = max(round(count * _MISTAKE_SHARE), 1)
    steady = replace(demonstrator, drift=demonstrator.drift * _MISTAKE_DRIFT)
    for kind, mistake in tracked(near_misses.items(), "near misses", len(near_misses)):
        played = play_unseen(task, partial(steady.policy, stops=False, script=mistake.script), each, seed)
        yield from ((kind, episode) for episode in played if episode.outcome == mistake.outcome)


def _draw(
    folder: RunFolder, record: TaskRecord, reward: FrozenReward, demonstrator: Scripted, seed: int
) -> None:
    from pipeline.reports.reward_map import draw_reward_map  # Matplotlib is slow to import.

    envs = make(record.task, 8)
    seeds = episode_seeds(Purpose.EVALUATE, seed)[:8]
    played = play(envs, demonstrator.policy(envs, stops=True), seeds, keep_states=True)
    states = max(played, key=lambda episode: bool(episode.success)).states
    assert states is not None
    draw_reward_map(folder.path / "reward.png", record.task, reward, states)
    console.print(f"Image: {folder.path / 'reward.png'}")
