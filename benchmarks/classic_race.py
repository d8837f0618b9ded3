"""Wall time to a task's threshold, against Stable-Baselines3 with the settings of its zoo.

    python benchmarks/classic_race.py      # on an idle machine

Each run is a new process, timed from its start. The clock stops while a snapshot of the policy is tested.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import gymnasium
import numpy as np

CARTPOLE, PENDULUM = "CartPole-v1", "Pendulum-v1"
THRESHOLDS = {CARTPOLE: 475, PENDULUM: -200}
# The task, and each side's budget of steps, which their schedules follow.
RACES = {
    "dqn": (CARTPOLE, 40_000, 50_000),
    "a2c": (CARTPOLE, 100_000, 500_000),
    "ppo": (CARTPOLE, 100_000, 100_000),
    "ddpg": (PENDULUM, 20_000, 20_000),
    "sac": (PENDULUM, 20_000, 20_000),
}
EPISODES, SCREEN = 50, 10


class Arrived(BaseException):
    """Unwinds the training loop."""


class Clock:
    def __init__(self, task: str, seed: int, origin: float) -> None:
        self._task, self._seed, self._origin, self._due = task, seed, origin, 0.0
        self.result: dict = {"arrived": False}

    def see(self, policy: Callable[[], Callable], steps: int) -> None:
        seconds = time.monotonic() - self._origin
        began = self.result.setdefault("start_up", seconds)
        self.result |= {"seconds": seconds, "steps": steps}
        if seconds >= self._due:
            act, bar = policy(), THRESHOLDS[self._task]
            if (
                self._mean_return(act, SCREEN) >= bar - 0.4 * abs(bar)
                and self._mean_return(act, EPISODES) >= bar
            ):
                self.result["arrived"] = True
                raise Arrived
            self._due, self._origin = seconds + max(0.1, 0.1 * (seconds - began)), time.monotonic() - seconds

    def _mean_return(self, act: Callable, count: int) -> float:
        envs = gymnasium.make_vec(self._task, count, "sync")
        obs, returns, running = (
            envs.reset(seed=10**6 + 100 * self._seed)[0],
            np.zeros(count),
            np.ones(count, bool),
        )
        while running.any():
            obs, rewards, terminated, truncated, _ = envs.step(act(obs))
            returns += rewards * running
            running &= ~(terminated | truncated)
        return returns.mean()


def ours(learner: str, seed: int, clock: Clock) -> None:
    from pipeline.cli import main as command_line
    from pipeline.nets.frozen import FrozenPolicy
    from pipeline.training.loop import Loop

    real_row = Loop._row

    def watched_row(loop: Loop, *arguments: object) -> dict:
        clock.see(lambda: FrozenPolicy(loop.learner.result, loop._config.probe.record.spaces), loop.used)
        return real_row(loop, *arguments)

    Loop._row = watched_row
    task, steps, _ = RACES[learner]
    with tempfile.TemporaryDirectory() as out:
        sys.argv[1:] = f"stage=rl task=gym task.id={task} learner={learner} steps={steps} seed={seed}".split()
        sys.argv += [f"out={out}", "episodes=1", "report.enabled=false"]
        command_line.main()


def theirs(learner: str, seed: int, clock: Clock) -> None:
    import stable_baselines3
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise

    torch.set_num_threads(1)  # Faster than two at these sizes.
    zoo = {
        "dqn": {
            **{"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000},
            **{"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128},
            **{"exploration_fraction": 0.16, "exploration_final_eps": 0.04},
            "policy_kwargs": {"net_arch": [256, 256]},
        },
        "a2c": {"ent_coef": 0.0},
        "ppo": {
            **{"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20},
            **{"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left},
        },
        "ddpg": {
            **{"gamma": 0.98, "buffer_size": 200_000, "learning_starts": 10_000, "learning_rate": 1e-3},
            **{"action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.1)), "gradient_steps": 1},
            **{"train_freq": 1, "policy_kwargs": {"net_arch": [400, 300]}},
        },
        "sac": {"learning_rate": 1e-3},
    }[learner]
    task, _, steps = RACES[learner]
    envs = make_vec_env(task, 8 if learner in ("a2c", "ppo") else 1, seed)
    model = getattr(stable_baselines3, learner.upper())("MlpPolicy", envs, seed=seed, device="cpu", **zoo)

    def watch(*_: object) -> bool:
        clock.see(lambda: lambda obs: model.predict(obs, deterministic=True)[0], model.num_timesteps)
        return True

    model.learn(steps, watch)


def race(side: str, python: Path, learner: str, seed: int, out: Path) -> dict:
    saved = out / "classic" / f"{side}-{learner}-{seed}.json"
    if not saved.exists():
        saved.parent.mkdir(parents=True, exist_ok=True)
        job = side, learner, str(seed), str(saved), str(time.monotonic())
        subprocess.run([python, __file__, "--run", *job], check=True, capture_output=True)
    return json.loads(saved.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/peers"))
    parser.add_argument("--only", nargs="+", choices=RACES, default=list(RACES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--run", nargs=5, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        side, learner, seed, saved, origin = options.run
        clock = Clock(RACES[learner][0], int(seed), float(origin))
        with suppress(Arrived):
            {"ours": ours, "theirs": theirs}[side](learner, int(seed), clock)
        Path(saved).write_text(json.dumps(clock.result))
        return
    from comparison.install import interpreter

    pythons = {"ours": Path(sys.executable), "theirs": interpreter(options.out, "sb3")}
    print("| | Ours, s | Stable-Baselines3, s | Theirs ÷ ours | Without start-up |\n|---|---|---|---|---|")
    for learner in options.only:
        sides = [
            [race(*side, learner, seed, options.out) for seed in options.seeds] for side in pythons.items()
        ]
        cells = (
            ", ".join(f"{'not in ' * (not run['arrived'])}{run['seconds']:.1f}" for run in runs)
            for runs in sides
        )
        whole = [fmean(run["seconds"] for run in runs) for runs in sides]
        working = [fmean(run["seconds"] - run["start_up"] for run in runs) for runs in sides]
        ratios = f"**{whole[1] / whole[0]:.1f}** | {working[1] / working[0]:.1f}"
        print(f"| {learner}, {RACES[learner][0]} | {' | '.join(cells)} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
