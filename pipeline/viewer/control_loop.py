"""Ticks an activity at its control rate on a thread of its own, so that slow drawing cannot delay it."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from pipeline.common.arrays import Array
from pipeline.teleop.device import Reading
from pipeline.viewer.activity import FINISH_KEY, Activity, Inputs, Message, Status
from pipeline.viewer.scene import Push

# Time stands still while nobody sees the scene.
_UNDRAWN_SECONDS = 2.0
_SILENT_SECONDS = 0.5  # Shorter: a hidden tab or a broken connection cannot report that a key was released.
_FAREWELL_SECONDS = 1.0  # For reading the tally, before a window closes.


@dataclass(frozen=True)
class Frame:
    """What there is to show after a tick."""

    state: Array
    target: Array | None
    status: Status
    made_at: float


class RemotePage(Protocol):
    def silence(self) -> float:
        """Seconds since it last drew the scene."""

    def finish(self, lines: Sequence[str]) -> None:
        """Show that the activity has ended normally."""


class ControlLoop:
    def __init__(self, activity: Activity, speed: float) -> None:
        self.activity = activity
        self.page: RemotePage | None = None
        self.period = activity.step_seconds / speed
        self.frame = self._make_frame()
        self._stopping = self._pausing = False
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

    def pause(self) -> None:
        """From any thread. It takes effect at the next tick."""
        self._pausing = True

    def report(self, controls: Reading, presses: list[str], push: Push | None) -> None:
        """From the window, at every frame."""
        with self._lock:
            self._latest = Inputs(controls, push=push)
            self._presses += presses
            self._reported_at = time.monotonic()

    def _take_inputs(self) -> Inputs | None:
        with self._lock:
            undrawn = time.monotonic() - self._reported_at > _UNDRAWN_SECONDS
            silent = self.page and self.page.silence() > _SILENT_SECONDS
            # A press counts even so: "keep" may have come just before the tab was closed.
            if (undrawn or silent) and not self._presses:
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
        if not self.activity.finished:
            self.tick()  # "Keep" may have come just before Ctrl-C.
        if not self.activity.finished:
            self.activity.finish()
        tally = self.activity.tally()
        if self.page:
            self.page.finish([line.text for line in tally])
        else:
            self.frame = replace(self.frame, status=Status(Message("Finished", "good"), tally))
            time.sleep(_FAREWELL_SECONDS * (not self._stopping))

    def tick(self) -> None:
        if inputs := self._take_inputs():
            self.activity.tick(inputs)
            if FINISH_KEY in inputs.presses and not self.activity.finished:
                self.activity.finish()
        if pausing := self._pausing:
            self._pausing = False
            self.activity.pause()
        if inputs or pausing:
            self.frame = self._make_frame()

    def _make_frame(self) -> Frame:
        scene = self.activity.scene
        return Frame(scene.state(), scene.target(), self.activity.status(), time.monotonic())
