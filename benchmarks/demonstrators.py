"""How often the scripted demonstrators succeed, how long they take, and the CPU time of a step.

python benchmarks/demonstrators.py [task ...]
"""

import argparse
import time
from collections import Counter
from statistics import median

from omegaconf import OmegaConf

from pipeline.cli.main import CONF
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.common.settings import build
from pipeline.data.task import Task
from pipeline.envs.registry import entry_for
from pipeline.envs.rollout import Rollout
from pipeline.envs.task import make

COPIES = 10


def measure(task: Task, name: str, episodes: int, seed: int) -> str:
    """As in a recording, an attempt ends when the demonstrator is done."""
    envs = make(task, COPIES, threads=1)
    policy = build(OmegaConf.load(CONF / "demonstrator" / f"{name}.yaml")).policy(envs, stops=True)
    rollout, played = Rollout(envs, policy, episode_seeds(Purpose.EVALUATE, seed)[:episodes]), []
    seconds = steps = 0
    while len(played) < episodes:
        actions, started = policy.act(rollout.obs), time.process_time()
        played += rollout.step(actions)
        seconds, steps = seconds + time.process_time() - started, steps + COPIES
    outcomes = dict(Counter(episode.outcome for episode in played).most_common())
    needed = median([episode.rewards.argmax() + 1 for episode in played if episode.success] or [0])
    return f"{outcomes}, median {needed:.0f} of {envs.horizon} steps, {1000 * seconds / steps:.2f} ms a step"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["plate", "pour", "dishes", "serve"])
    parser.add_argument("--demonstrators", nargs="+", default=["expert", "operator"])
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--variant", action="store_true")
    parser.add_argument("--plates", type=int, help="for dishes")
    arguments = parser.parse_args()
    for name in arguments.tasks:
        kwargs = {"plates": arguments.plates} if name == "dishes" and arguments.plates else {}
        task = Task(name, entry_for(name).id, arguments.variant, kwargs=kwargs)
        for demonstrator in arguments.demonstrators:
            print(
                f"{name}, {demonstrator}: {measure(task, demonstrator, arguments.episodes, arguments.seed)}"
            )


if __name__ == "__main__":
    main()
