"""Make the README's animation: policies side by side, on their first evaluation starts.

python benchmarks/make_gif.py <plate's policy.pt> <pour's policy.pt>

Without a screen, set MUJOCO_GL=osmesa or MUJOCO_GL=egl.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.common.arrays import Array
from pipeline.learners.policies import TrainedPolicy
from pipeline.reports.camera import frames
from pipeline.reports.video import Shot
from pipeline.training.checkpoints import read_policy
from pipeline.training.evaluation import EXAMPLES_PER_VERDICT, evaluate

WIDTH, HEIGHT = 400, 300
LINGERING_STEPS = 8


def footage(policy: Path, episodes: int, seed: int) -> list[Array]:
    actor, record = read_policy(policy)
    played = evaluate(record.task, lambda _: TrainedPolicy(actor, record.spaces), episodes, seed)
    pictures = []
    for episode in played.examples.values():
        print(f"{record.task.id}: {episode.verdict}")
        # Once the task is done, nothing more happens.
        steps = episode.rewards.argmax() + LINGERING_STEPS if episode.success else len(episode)
        shot = Shot(record.task, episode.seed, episode.actions[:steps], width=WIDTH, height=HEIGHT)
        pictures += [picture for _, picture in frames(shot)]
    return pictures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", type=Path, nargs="+")
    parser.add_argument("--episodes", type=int, default=2, choices=range(1, EXAMPLES_PER_VERDICT + 1))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "tasks.gif")
    arguments = parser.parse_args()

    reels = [footage(policy, arguments.episodes, arguments.seed) for policy in arguments.policies]
    rows = [np.hstack([reel[min(n, len(reel) - 1)] for reel in reels]) for n in range(max(map(len, reels)))]
    # With one palette and no dithering, the background is stored once.
    palette = Image.fromarray(np.vstack(rows[::8])).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=3)
    first, *rest = (Image.fromarray(row).quantize(palette=palette, dither=Image.Dither.NONE) for row in rows)
    first.save(arguments.out, save_all=True, append_images=rest, duration=100, loop=0, optimize=True)
    print(f"{arguments.out}: {len(rows)} frames, {arguments.out.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
