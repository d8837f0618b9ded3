"""Ticks an activity at its control rate on a thread of its own, so that slow drawing cannot delay it."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pipeline.common.arrays import Array
from pipeline.teleop.device import Reading
from pipeline.viewer.activity import Activity, Inputs, Status
from pipeline.viewer.scene import Push

# Time stands still while nobody sees the scene.
_UNDRAWN_SECONDS = 2.0
_SILENT_SECONDS = 0.5  # Shorter: a hidden tab or a broken connection cannot report that a key was released.
_FAREWELL_SECONDS = 1.0  # For reading the last message.


@dataclass(frozen=True)
class Frame:
    """What there is to show after a tick."""

    state: Array
    target: Array | None
    status: Status
    made_at: float


class ControlLoop:
    def __init__(self, activity: Activity, speed: float, silence: Callable[[], float] = lambda: 0) -> None:
        """`silence` gives the seconds since a remote display last showed a sign of life."""
        self.activity, self._silence = activity, silence
        self.period = activity.step_seconds / speed
        self.frame = self._make_frame()
        self._stopping = False
        self._lock = threading.Lock()
        self._latest = Inputs()
        self._presses: list[str] = []
        self._reported_at = -float("inf")

    @contextmanager
    def running(self, on_end: Callable[[], None]) -> Iterator[None]:
        """Tick during the block. Ctrl-C stops the loop between two ticks, so it never cuts into a save."""
        previous = signal.signal(signal.SIGINT, lambda *_: self.stop())
        try:
            with ThreadPoolExecutor(1) as pool:
                ticking = pool.submit(self._run)
                ticking.add_done_callback(lambda _: on_end())
                try:
                    yield
                finally:
                    self.stop()
                ticking.result()
        finally:
            signal.signal(signal.SIGINT, previous)

    def stop(self) -> None:
        self._stopping = True

    def report(self, controls: Reading, presses: list[str], push: Push | None) -> None:
        """From the window, at every frame."""
        with self._lock:
            self._latest = Inputs(controls, push=push)
            self._presses += presses
            self._reported_at = time.monotonic()

    def _take_inputs(self) -> Inputs | None:
        with self._lock:
            if time.monotonic() - self._reported_at > _UNDRAWN_SECONDS or self._silence() > _SILENT_SECONDS:
                return None
            latest, presses, self._presses = self._latest, tuple(self._presses), []
        controls = replace(latest.controls, keys=latest.controls.keys.union(presses))
        return Inputs(controls, presses, latest.push)

    def _run(self) -> None:
        due = time.monotonic()
        while not (self._stopping or self.activity.finished):
            self.tick()
            # A late tick is made up for, but a long stall is not: the hand would leap.
            due = max(due + self.period, time.monotonic() - self.period)
            time.sleep(max(due - time.monotonic(), 0))
        if self.activity.finished:
            time.sleep(_FAREWELL_SECONDS)
        elif self._presses:
            self.tick()  # "Keep" may have come just before "finish".

    def tick(self) -> None:
        if inputs := self._take_inputs():
            self.activity.tick(inputs)
            self.frame = self._make_frame()

    def _make_frame(self) -> Frame:
        scene = self.activity.scene
        return Frame(scene.state(), scene.target(), self.activity.status(), time.monotonic())
