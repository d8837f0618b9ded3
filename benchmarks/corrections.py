"""What scripted corrections do to a plate policy, with `stage=bc policy=`.

    python benchmarks/corrections.py --only keeping     # needless corrections must not harm a good policy
    python benchmarks/corrections.py --only mending     # corrections of real mistakes must help a poor one

The policy drives from starts that no training or test uses. The plate's script, carried out with the errors
and pauses of demonstrator=operator, takes over and finishes the episode. Only successes are kept.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from omegaconf import OmegaConf
from suites import Runs, main, score

from pipeline.cli.main import CONF
from pipeline.common.arrays import Array, Obs
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.common.settings import build
from pipeline.data.episode import Episode
from pipeline.data.hdf5 import write_demos
from pipeline.data.task import DEFAULT_TASK
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import make
from pipeline.learners.policies import TrainedPolicy
from pipeline.training.checkpoints import read_policy

COPIES = 10
RECORDING_HORIZON = 120  # Whoever records is not held to the task's time limit.
STILL_STEPS = 5
MOST_STARTS = 600
POOR_DEMOS, POOR_SCORE, POOR_MARGIN = (8, 7, 9, 6, 10, 5, 11, 4, 12), 60, 10


class Supervised(Policy):
    """A policy that drives until the script takes over: when it looks wrong, or else at a random step."""

    source = "scripted"

    def __init__(self, policy: Policy, script: Policy, at_random: bool) -> None:
        self._policy, self._script, self._at_random = policy, script, at_random
        self._seeds, self._due = [0] * COPIES, np.zeros(COPIES)
        self._seen = [deque[Array](maxlen=STILL_STEPS + 1) for _ in range(COPIES)]
        self.driven: dict[int | None, list[bool]] = {}
        """For each episode's seed."""

    def begin(self, row: int, seed: int) -> None:
        self._policy.begin(row, seed)
        self._script.begin(row, seed)
        self._seeds[row], self.driven[seed] = seed, []
        self._due[row] = np.random.default_rng(seed).integers(3, 15) if self._at_random else np.inf
        self._seen[row].clear()

    def act(self, obs: Obs) -> Array:
        for row, seed in enumerate(self._seeds):
            self._seen[row].append(np.r_[obs["hand_position"][row], obs["gripper_opening"][row]])
            driven = self.driven[seed]
            wrong = looks_wrong({key: part[row] for key, part in obs.items()}, np.array(self._seen[row]))
            driven.append(any(driven) or wrong or len(driven) >= self._due[row])
        taken_over = np.array([[self.driven[seed][-1]] for seed in self._seeds])
        return np.where(taken_over, self._script.act(obs), self._policy.act(obs))

    def finished(self) -> Array | bool:
        return self._script.finished()


def looks_wrong(obs: Obs, recent: Array) -> bool:
    """By what an onlooker sees: the scene, and the last few places of the hand and fingers. In metres."""
    height, (along, across) = -obs["plate_to_slot"][2], np.abs(obs["plate_to_slot_in_rack"])
    descent = recent[-2, 2] - recent[-1, 2] if len(recent) > 1 else 0
    askew = across > 0.012 or along > 0.03 or np.linalg.norm(obs["plate_turn_to_slot"]) > 0.2
    about_to_miss = askew and height - descent < 0.075  # Lower than this, the plate meets the pegs.
    about_to_crack = descent > 0.01 and height - descent < -0.003
    stalled = len(recent) > STILL_STEPS and np.ptp(recent, axis=0).max() < 0.01
    return bool(about_to_miss or about_to_crack or stalled)


def corrections(policy: Policy, seed: int, of_mistakes: bool) -> Iterator[Episode]:
    """With `of_mistakes`, only from starts at which the policy fails when it is left alone."""
    alone, envs = make(DEFAULT_TASK, COPIES), make(replace(DEFAULT_TASK, horizon=RECORDING_HORIZON), COPIES)
    script = build(OmegaConf.to_container(OmegaConf.load(CONF / "demonstrator" / "operator.yaml")))
    supervised = Supervised(policy, script.policy(envs, stops=True), at_random=not of_mistakes)
    for first in range(10_000, 10_000 + MOST_STARTS, 3 * COPIES):  # The shipped demos took the first seeds.
        starts = list(episode_seeds(Purpose.RECORD, seed)[first : first + 3 * COPIES])
        if of_mistakes:
            starts = [
                each for each, run in zip(starts, play(alone, policy, starts), strict=True) if not run.success
            ]
        for episode in play(envs, supervised, starts):
            if episode.success and any(driven := supervised.driven[episode.seed]):
                yield replace(episode, driven=np.array(driven))


def record(policy: Path, path: Path, seed: int, of_mistakes: bool) -> dict:
    actor, stored = read_policy(policy)
    kept = list(islice(corrections(TrainedPolicy(actor, stored.spaces), seed, of_mistakes), 20))
    if len(kept) < 20:
        raise SystemExit(f"{MOST_STARTS} starts gave only {len(kept)} corrections of {policy}")
    path.unlink(missing_ok=True)
    write_demos(path, make(DEFAULT_TASK, 1).record, kept)
    return {"steps": sum(map(len, kept)), "driven": sum(int(episode.driven.sum()) for episode in kept)}


def corrected(runs: Runs, name: str, counts: tuple[int, ...], of_mistakes: bool) -> dict[str, float]:
    policy, demos = runs.path(name) / "policy.pt", runs.path(f"{name}-corrections").with_suffix(".hdf5")
    runs.once(f"{name}-corrections", lambda: record(policy, demos, runs.seed, of_mistakes))
    figures = {}
    for count in counts:
        result = runs(
            f"{name}-{count}", "stage=bc", f"policy={policy}", f"demos={demos}", f"max_demos={count}"
        )
        figures["the given policy"] = score(result["compared"]["given policy"])
        figures[f"after {count} corrections"] = score(result)
    return figures


def keeping(runs: Runs) -> dict[str, float]:
    runs("good", "stage=irl", "reward.distillation.updates=1", "episodes=1")
    return corrected(runs, "good", (2, 6, 20), of_mistakes=False)


def mending(runs: Runs) -> dict[str, float]:
    """The poor policy is the first clone of a few demos that succeeds about as often as is wanted."""
    for count in POOR_DEMOS:
        name = f"poor{count}"
        clone = runs(name, "stage=bc", "cloning.candidates=1", f"max_demos={count}", "episodes=50")
        if abs(score(clone) - POOR_SCORE) <= POOR_MARGIN:
            figures = corrected(runs, name, (20,), of_mistakes=True)
            before, after = figures.values()
            return figures | {"failures removed, %": 100 * (after - before) / (100 - before)}
    raise SystemExit(f"no clone of seed {runs.seed} succeeds in about {POOR_SCORE}% of its episodes")


if __name__ == "__main__":
    main(__doc__, "corrections", {"keeping": (keeping, 1), "mending": (mending, 3)})
