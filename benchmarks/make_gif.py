"""Make the README's animation: policies side by side, on their first evaluation starts.

python benchmarks/make_gif.py <dishes' policy.pt> <serve's policy.pt>

The slowest task shows --episodes episodes, and each other as many as fit in that time.
Without a screen, set MUJOCO_GL=osmesa or MUJOCO_GL=egl.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.common.arrays import Array
from pipeline.data.episode import Episode
from pipeline.data.task import Task
from pipeline.learners.policies import TrainedPolicy
from pipeline.reports.camera import frames
from pipeline.reports.video import Shot
from pipeline.training.checkpoints import read_policy
from pipeline.training.evaluation import play_unseen

WIDTH, HEIGHT = 400, 300
LINGERING_STEPS = 8
SPARE_EPISODES = 4  # For each episode of the slowest task.


def played(policy: Path, count: int, seed: int) -> tuple[Task, list[Episode]]:
    actor, record = read_policy(policy)
    return record.task, list(play_unseen(record.task, TrainedPolicy(actor, record.spaces), count, seed))


def shown_steps(episode: Episode) -> int:
    """Once the task is done for good, nothing more happens."""
    unfinished = np.flatnonzero(episode.rewards <= 0)
    return min(int(unfinished.max(initial=0)) + 1 + LINGERING_STEPS, len(episode))


def footage(task: Task, episodes: Sequence[Episode], steps: int, speed: int) -> list[Array]:
    """Of as many of the episodes as fit in `steps`."""
    pictures = []
    for episode in episodes:
        length = shown_steps(episode)
        if (steps := steps - length) < 0:
            break
        print(f"{task.id}: {episode.verdict}")
        shot = Shot(task, episode.seed, episode.actions[:length], width=WIDTH, height=HEIGHT)
        pictures += [picture for _, picture in frames(shot)][::speed]
    return pictures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", type=Path, nargs="+")
    parser.add_argument("--episodes", type=int, default=1, choices=range(1, 6))
    parser.add_argument("--speed", type=int, default=1, choices=range(1, 5), help="times real time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "tasks.gif")
    arguments = parser.parse_args()

    runs = [played(path, SPARE_EPISODES * arguments.episodes, arguments.seed) for path in arguments.policies]
    steps = max(sum(map(shown_steps, episodes[: arguments.episodes])) for _, episodes in runs)
    reels = [footage(task, episodes, steps, arguments.speed) for task, episodes in runs]
    rows = [np.hstack([reel[min(n, len(reel) - 1)] for reel in reels]) for n in range(max(map(len, reels)))]
    # With one palette and no dithering, the background is stored once.
    palette = Image.fromarray(np.vstack(rows[::8])).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=3)
    first, *rest = (Image.fromarray(row).quantize(palette=palette, dither=Image.Dither.NONE) for row in rows)
    first.save(arguments.out, save_all=True, append_images=rest, duration=100, loop=0, optimize=True)
    print(f"{arguments.out}: {len(rows)} frames, {arguments.out.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
