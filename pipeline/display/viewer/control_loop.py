"""Ticks an activity at its control rate on a thread of its own, so that slow drawing cannot delay it."""

import threading
import time
from dataclasses import dataclass, replace

from pipeline.arrays import Array
from pipeline.demonstrators.device import Reading
from pipeline.display.viewer.activity import Activity, Inputs, Status
from pipeline.display.viewer.scene import Push

_UNWATCHED_SECONDS = 1.0  # With no frame for this long, nobody sees the scene, and time stands still.
_FAREWELL_SECONDS = 1.0  # For reading the last message.


@dataclass(frozen=True)
class Frame:
    """What there is to show after a tick."""

    state: Array
    target: Array | None
    status: Status
    made_at: float


class ControlLoop:
    """A context manager. Leaving it waits for the tick in progress, so Ctrl-C never cuts into a save."""

    def __init__(self, activity: Activity, speed: float) -> None:
        self.activity = activity
        self.period = activity.step_seconds / speed
        self.frame = self._make_frame()
        self.stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="control loop")
        self._error: BaseException | None = None
        self._lock = threading.Lock()
        self._latest = Inputs()
        self._presses: list[str] = []
        self._reported_at = -float("inf")

    def __enter__(self) -> "ControlLoop":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        self._thread.join()
        if self._error:
            raise self._error

    def report(self, controls: Reading, presses: list[str], push: Push | None) -> None:
        """From the window, at every frame."""
        with self._lock:
            self._latest = Inputs(controls, push=push)
            self._presses += presses
            self._reported_at = time.monotonic()

    def _take_inputs(self) -> Inputs | None:
        with self._lock:
            if time.monotonic() - self._reported_at > _UNWATCHED_SECONDS:
                return None
            latest, presses, self._presses = self._latest, tuple(self._presses), []
        controls = replace(latest.controls, keys=latest.controls.keys.union(presses))
        return Inputs(controls, presses, latest.push)

    def _run(self) -> None:
        try:
            due = time.monotonic()
            while not self.activity.finished and not self.stopped.wait(due - time.monotonic()):
                self._tick()
                # A late tick is made up for, but a long stall is not: the hand would leap.
                due = max(due + self.period, time.monotonic() - self.period)
            if self._presses and not self.activity.finished:
                self._tick()  # "Keep" may have come just before "finish".
            self.stopped.wait(_FAREWELL_SECONDS)
        except BaseException as error:
            self._error = error
        finally:
            self.stopped.set()

    def _tick(self) -> None:
        if inputs := self._take_inputs():
            self.activity.tick(inputs)
            self.frame = self._make_frame()

    def _make_frame(self) -> Frame:
        scene = self.activity.scene
        return Frame(scene.state(), scene.target(), self.activity.status(), time.monotonic())
