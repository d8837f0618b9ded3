"""Run a stage's training jobs, with a checkpoint from which `resume=` carries on exactly."""

import copy
import json
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import torch

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.data.files import remove_scratch
from pipeline.data.run_folder import CHECKPOINT_FILE, RunFolder
from pipeline.training.checkpoints import loaded_tensors, save_tensors
from pipeline.training.jobs import Job
from pipeline.training.snapshots import capture, restore

_KIND = "run in progress"
_PATIENCE = 30  # A checkpoint waits at least this many times as long as the last one took.


class Keeper:
    """A resumed stage runs from its top again. Jobs that had finished are restored, and yield nothing."""

    def __init__(
        self, folder: RunFolder, log: Callable[[Mapping[str, float]], None], inputs: str, device: str
    ) -> None:
        """`inputs` is a digest of the files that training starts from."""
        self._folder, self._log, self._inputs, self._device = folder, log, inputs, device
        self._path = folder.path / CHECKPOINT_FILE
        self._states: dict[str, Any] = {}
        self._rows: list[dict[str, float]] = []
        self._unsaved = False
        """Whether `_states` is further on than the checkpoint."""
        self._due = time.monotonic() + folder.checkpoint_seconds
        if folder.resuming and self._path.exists():
            with loaded_tensors(self._path, _KIND) as content:
                if content["inputs"] != inputs:
                    raise InputError(
                        f"the demos or checkpoints that {folder.path} began with have changed since"
                    )
                self._states, self._rows = dict(content["jobs"]), json.loads(content["metrics"])
                folder.add_earlier_seconds(float(content["seconds"]))

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Within this, Ctrl-C and SIGTERM save what there is to save, and say how to go on."""
        try:
            with _handling(_terminate, signal.SIGTERM):
                yield
        except KeyboardInterrupt as stop:
            if not (self._folder.path / "result.json").exists():
                if self._unsaved:
                    self._save()
                resume = shlex.quote(f"resume={self._folder.path}")
                console.print(f"Stopped. To continue: python -m pipeline {resume}")
            if isinstance(stop, _Terminated):
                signal.raise_signal(signal.SIGTERM)
            raise

    def __call__(self, name: str, job: Job) -> None:
        remove_scratch(self._path)
        self._folder.restore_metrics(self._rows)
        self._rows = []
        own = self._states.pop(name, None)
        self._states = copy.deepcopy(self._states)  # This job may change the networks of those before it.
        if own:
            self._restore(job, *own)
        self._unsaved = False
        with _signals_held() as held, closing(job.run()) as rows:
            for row in rows:
                if row:
                    self._log(row)
                if held:
                    break
                if time.monotonic() >= self._due:
                    self._save({name: self._state(job)})
            self._states[name], self._unsaved = self._state(job), True

    def _restore(self, job: Job, state: Any, generator: Any, cuda_generator: Any) -> None:
        try:
            restore(job, state, self._device)
            torch.set_rng_state(generator)
            if cuda_generator is not None and self._device == "cuda":
                torch.cuda.set_rng_state(cuda_generator)
        except Exception as error:
            raise InputError(
                f"{self._path} is damaged, or is from another version or other settings"
            ) from error

    def _state(self, job: Job) -> tuple[Any, ...]:
        return (
            capture(job),
            torch.get_rng_state(),
            torch.cuda.get_rng_state() if self._device == "cuda" else None,
        )

    def _save(self, running: dict[str, Any] | None = None) -> None:
        started = time.monotonic()
        content = {
            "inputs": self._inputs,
            "jobs": self._states | (running or {}),
            "metrics": json.dumps(self._folder.metrics),
            "seconds": self._folder.elapsed_seconds,
        }
        save_tensors(self._path, _KIND, content)
        wait = self._folder.checkpoint_seconds
        self._due = time.monotonic() + (wait and max(wait, _PATIENCE * (time.monotonic() - started)))


class _Terminated(KeyboardInterrupt):
    pass


def _terminate(*_: object) -> None:
    raise _Terminated


@contextmanager
def _signals_held() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM take effect once the block ends. One that comes over a second later does at once."""
    held: list[int] = []
    first = 0.0

    def hold(number: int, _: object) -> None:
        nonlocal first
        if held and time.monotonic() - first > 1:
            raise KeyboardInterrupt
        first = first or time.monotonic()
        held.append(number)

    with _handling(hold, signal.SIGINT, signal.SIGTERM):
        yield held
    if held:
        signal.raise_signal(held[0])
        raise KeyboardInterrupt  # The usual handler let it pass.


@contextmanager
def _handling(handler: Callable[..., None], *numbers: int) -> Iterator[None]:
    in_charge = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if in_charge}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
