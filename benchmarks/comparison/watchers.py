"""What watches a run from inside its process, and ends it. Every method gets the same."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import Any, TypeAlias

from pipeline.common.arrays import Array, Obs
from pipeline.common.seeds import Purpose, episode_seeds

from .job import Job

Act: TypeAlias = Callable[[Obs], Array]

GOAL = 0.9
_SCREEN = 50  # Episodes played at a time.
_PLAUSIBLE = 0.82  # A policy that just reaches the goal scores less on the screen once in 40 times.
_LEAST_GAP, _GAP_SHARE = 0.2, 0.2  # Between snapshots: seconds, and a share of the training so far.


class Finished(BaseException):
    """Unwinds the training loop, past any handler for errors."""


class Race:
    """Scores snapshots with the clock stopped, until one reaches the goal or the time is up."""

    def __init__(self, job: Job, started: float) -> None:
        self._job = job
        self._clock, self._origin = (time.process_time, 0.0) if job.one_core else (time.monotonic, started)
        self._first_seen: float | None = None
        self._due = 0.0
        self.result: dict[str, Any] = {"arrived": False, "snapshots": []}

    def see(self, policy: Callable[[], Act], updates: int = 0, env_steps: int = 0, now: bool = False) -> None:
        """Offer a snapshot. It is taken if one is due, or if `now`."""
        seconds = self._clock() - self._origin
        self._first_seen = self._first_seen or seconds
        if not now and seconds < min(self._due, self._job.cap):
            return
        success, played = self._score(policy())
        self.result["snapshots"].append(
            {
                "seconds": seconds,
                "updates": updates,
                "env_steps": env_steps,
                "success": success,
                "episodes": played,
            }
        )
        self.result["arrived"] = played == self._job.episodes and success >= GOAL
        if self.result["arrived"] or seconds >= self._job.cap:
            raise Finished
        gap = max(_LEAST_GAP, _GAP_SHARE * (seconds - self._first_seen))
        self._due = seconds + gap * (4 if self._job.tuning else 0.5 if success >= _PLAUSIBLE else 1)
        self._origin = self._clock() - seconds

    def _score(self, act: Act) -> tuple[float, int]:
        """The share of successes, and of how many episodes. Play stops once the goal is out of reach."""
        episodes = self._job.episodes
        seeds, size = episode_seeds(Purpose.EVALUATE, self._job.seed), min(_SCREEN, episodes)
        successes = 0
        for played in range(size, episodes + 1, size):
            successes += self._copies.successes(act, seeds[played - size : played])
            if successes / played < _PLAUSIBLE or (successes + episodes - played) / episodes < GOAL:
                break
        return successes / played, played

    @cached_property
    def _copies(self) -> Any:
        """Made off the clock. Each of Meta-World's is a model of its own, and slow to make."""
        return self._job.copies(5 if self._job.is_metaworld else min(_SCREEN, self._job.episodes))


class Meter:
    """Counts steps or updates a second, once the warm-up is over."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._start: tuple[int, float] | None = None
        self.result: dict[str, Any] = {}

    def see(self, policy: object, updates: int = 0, env_steps: int = 0, now: bool = False) -> None:
        count = updates if self._job.counted == "updates" else env_steps
        if self._start is None:
            if count >= self._job.warm_up:
                self._start = count, time.monotonic()
        elif (measured := count - self._start[0]) >= self._job.measured:
            self.result = {"measured": measured, "rate": measured / (time.monotonic() - self._start[1])}
            raise Finished


Watcher: TypeAlias = Race | Meter


def serve(train: Callable[[Job, Watcher], None]) -> None:
    """Do the job that this process was started for, and save its result."""
    job, saved, started = Job.received()
    watcher = Meter(job) if job.counted else Race(job, started)
    with suppress(Finished):
        train(job, watcher)
    if not watcher.result:
        raise SystemExit("training ended before the measurement did")
    scratch = saved.with_suffix(".part")
    scratch.write_text(json.dumps({"job": asdict(job)} | watcher.result))
    scratch.replace(saved)
