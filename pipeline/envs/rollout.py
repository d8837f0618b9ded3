"""The one loop in which a policy meets environments."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.data.episode import BLEW_UP, Episode
from pipeline.data.spaces import named_parts
from pipeline.envs.task import TaskEnvs

NO_TIME_LIMIT = 2**62
"""A horizon that is never reached."""
_FIRST_ROOM = 256  # Steps. Tracks grow from here, since a person's episode has no time limit.


class Policy(ABC):
    """Acts in several environments at once, one row each."""

    source = "policy"
    """What a recording calls the author of these actions."""

    def begin(self, row: int, seed: int) -> None:  # noqa: B027 (most policies keep no state)
        """An episode starts in this row. Any randomness in it should come from `seed`."""

    @abstractmethod
    def act(self, obs: Obs) -> Array:
        """One action per row, within the environment's bounds."""

    def finished(self) -> Array | bool:
        """The rows whose last action closed their episode. Only a demonstrator says so."""
        return False


class Sighted(Policy):
    """A policy of readings, in environments of ours that give images in their place."""

    def __init__(self, policy: Policy, envs: TaskEnvs) -> None:
        self._policy, self._arm = policy, envs.arm

    def begin(self, row: int, seed: int) -> None:
        self._policy.begin(row, seed)

    def act(self, obs: Obs) -> Array:
        return self._policy.act(self._arm.observe())


class Rollout:
    """Steps environments and hands back whole episodes. Each starts from the next of `seeds`."""

    def __init__(
        self, envs: TaskEnvs, policy: Policy, seeds: Iterable[int], keep_states: bool = False
    ) -> None:
        self._envs, self._policy, self._seeds = envs, policy, iter(seeds)
        count = envs.vector.num_envs
        self._rows = np.arange(count)
        self.elapsed = np.zeros(count, int)
        self._row_seeds: list[int | None] = [None] * count
        self._simulation = envs.simulation if keep_states else None
        self._tracks: dict[str | tuple[str, str], Array] = {}
        self._terminated: Array = np.zeros(count, bool)
        self._blew_up: Array = np.zeros(count, bool)
        self._info: dict[str, Any] = {}
        self._seeds_taken = 0
        self.restart()

    def restart(self, mask: Array | None = None) -> None:
        """Begin new episodes in these rows, or in all. Once the seeds run out, rows idle unrecorded."""
        mask = np.ones(len(self._rows), bool) if mask is None else mask
        for row in np.flatnonzero(mask).tolist():
            self._row_seeds[row] = seed = next(self._seeds, None)
            self._seeds_taken += 1
            self._policy.begin(row, seed or 0)
        self._reset(mask)

    def _reset(self, mask: Array) -> None:
        options = None if mask.all() else {"reset_mask": mask}
        obs, _ = self._envs.vector.reset(seed=[seed or 0 for seed in self._row_seeds], options=options)  # type: ignore[arg-type]
        self.elapsed[mask] = 0
        self._see(obs)

    def step(self, actions: Array) -> list[Episode]:
        """Apply one action per row, return the episodes that this ended, and begin the next ones."""
        return self.collect_ended(self.advance(actions))

    def collect_ended(self, ended: Array) -> list[Episode]:
        """Return the episodes of these rows, and begin the next ones."""
        if not ended.any():
            return []
        rows = [row for row in np.flatnonzero(ended).tolist() if self._row_seeds[row] is not None]
        episodes = [self.episode(row) for row in rows]
        self.restart(ended)
        return episodes

    def advance(self, actions: Array) -> Array:
        """Apply one action per row, and return the rows that ended. They stay as they are until `restart`."""
        if self._simulation:
            self._note("states", self._simulation.batch.state)
        shaped = actions.reshape(self._envs.vector.action_space.shape or ())
        obs, rewards, self._terminated, truncated, self._info = self._envs.vector.step(shaped)
        self._note("actions", actions.reshape(len(actions), -1))
        self._note("rewards", rewards)
        if "extrinsic" in self._info:
            self._note("extrinsic", self._info["extrinsic"])
        self.elapsed += 1
        self._see(obs)
        self._blew_up = ~np.isfinite(rewards) | self._info.get("blew_up", False)
        for values in self.obs.values():
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                self._blew_up |= ~np.isfinite(values).reshape(len(values), -1).all(1)
        ended: Array = self._terminated | truncated | self._blew_up | self._policy.finished()
        return ended

    def last_step(self) -> tuple[Array, Array, Array]:
        """For each row: its extrinsic reward, whether it terminated, and whether the simulation blew up."""
        return self._info.get("extrinsic", np.zeros(len(self._rows))), self._terminated, self._blew_up

    def state_dict(self) -> dict[str, Any]:
        """The seeds and actions of the episodes under way, from which `load_state_dict` plays them again."""
        actions = self._tracks["actions"][:, : self.elapsed.max()] if self.elapsed.any() else None
        return {
            "taken": self._seeds_taken,
            "seeds": self._row_seeds,
            "elapsed": self.elapsed,
            "actions": actions,
        }

    def load_state_dict(self, position: dict[str, Any]) -> None:
        """For a rollout that has just been made. The policy is not told, so it keeps what it was given."""
        deque(islice(self._seeds, position["taken"] - self._seeds_taken), 0)
        self._seeds_taken, self._row_seeds = position["taken"], position["seeds"]
        lengths = position["elapsed"]
        longest, waiting = int(lengths.argmax()), np.ones(len(lengths), bool)
        # All rows step together, so a shorter episode idles at its start until its time has come.
        for left in range(int(lengths[longest]), -1, -1):
            if waiting.any():
                self._reset(waiting)
            if left:
                waiting = lengths < left
                self.advance(position["actions"][np.where(waiting, longest, self._rows), self.elapsed])

    def verdict(self, row: int) -> tuple[bool | None, str | None]:
        """The success flag and the outcome after this row's last step, where the task gives them."""
        if self._blew_up[row]:
            return False, BLEW_UP
        flag = self._info.get("is_success", self._info.get("success"))
        outcome = str(self._info["outcome"][row]) if self._envs.simulation and flag is not None else None
        return None if flag is None else bool(flag[row]), outcome

    def episode(self, row: int) -> Episode:
        """This row's episode so far, which must have a step."""
        length = self.elapsed[row]
        success, outcome = self.verdict(row)
        measures = self._envs.simulation.measures() if self._envs.simulation else {}
        return Episode(
            obs={key: self._tracks["obs", key][row, : length + 1].copy() for key in self.obs},
            actions=self._tracks["actions"][row, :length].copy(),
            rewards=np.nan_to_num(self._tracks["rewards"][row, :length], posinf=0, neginf=0),
            terminated=bool(self._terminated[row]),
            success=success,
            seed=self._row_seeds[row],
            source=self._policy.source,
            states=self._tracks["states"][row, :length].copy() if self._simulation else None,
            outcome=outcome,
            measures={name: float(values[row]) for name, values in measures.items()},
            extrinsic=self._tracks["extrinsic"][row, :length].copy() if "extrinsic" in self._tracks else None,
        )

    def _see(self, obs: Any) -> None:
        self.obs: Obs = named_parts(obs)
        for key, value in self.obs.items():
            self._note(("obs", key), value)

    def _note(self, name: str | tuple[str, str], values: Array) -> None:
        if name not in self._tracks:
            room = min(self._envs.horizon, _FIRST_ROOM) + 1
            self._tracks[name] = np.empty((len(values), room, *values.shape[1:]), values.dtype)
        elif self.elapsed.max() == self._tracks[name].shape[1]:
            full = self._tracks[name]
            more = max(self._envs.horizon + 1 - full.shape[1], 1)
            self._tracks[name] = np.concatenate([full, full[:, :more]], 1)
        self._tracks[name][self._rows, self.elapsed] = values


def play(
    envs: TaskEnvs, policy: Policy, seeds: Sequence[int], keep_states: bool = False
) -> Iterator[Episode]:
    """One episode for each seed, in the order of the seeds, so that short ones are not favoured."""
    rollout = Rollout(envs, policy, seeds, keep_states)
    ready: dict[int | None, Episode] = {}
    for seed in seeds:
        while seed not in ready:
            ready |= {episode.seed: episode for episode in rollout.step(policy.act(rollout.obs))}
        yield ready.pop(seed)
