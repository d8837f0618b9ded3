"""Run training jobs with a checkpoint, from which `resume=` carries on exactly."""

import copy
import hashlib
import json
import shlex
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from torch import nn

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.signals import STOP_SIGNALS, handling, held_back
from pipeline.data.episode import Episode
from pipeline.data.files import remove_scratch
from pipeline.data.frames import is_image
from pipeline.data.run_folder import CHECKPOINT_FILE, RunFolder
from pipeline.training.checkpoints import loaded_tensors, save_tensors
from pipeline.training.jobs import Job, Runner

Log: TypeAlias = Callable[[Mapping[str, float]], None]
_KIND = "run in progress"
_PATIENCE = 30  # A checkpoint waits at least this many times as long as the last one took.
_ARRAY = "numpy array"


class Checkpointer(Runner):
    """A resumed run starts from its top again. Jobs that had finished are restored, and yield nothing.

    Within its `with` block, Ctrl-C and the stop signals save what there is to save, and say how to go on.
    The folder is opened by the first job, so input that is refused before then leaves nothing behind.
    """

    def __init__(
        self,
        folder: RunFolder,
        log: AbstractContextManager[Log] | None = None,
        how_to_resume: str | None = None,
    ) -> None:
        self._folder, self._path, self.metrics = folder, folder.path / CHECKPOINT_FILE, folder.metrics
        self._unopened_log = log or nullcontext(folder.add_metrics)
        self._how_to_resume = how_to_resume or f"python -m pipeline {shlex.quote(f'resume={folder.path}')}"
        self._log: Log | None = None
        self._stack = ExitStack()
        self._inputs, self._device = "", "cpu"
        self._states: dict[str, Any] = {}
        self._earlier_rows: list[dict[str, float]] = []
        self._unsaved = False
        """Whether `_states` is further on than the checkpoint."""
        self._due = time.monotonic() + folder.checkpoint_seconds

    def __enter__(self) -> Self:
        self._stack.callback(self._folder.close)
        self._stack.enter_context(handling(_stop, *STOP_SIGNALS))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._stack:
            if error is None:
                self._path.unlink(missing_ok=True)
            elif isinstance(error, KeyboardInterrupt) and self._log:
                if self._unsaved:
                    with held_back(patience=1):
                        self._try_to_save()
                console.print(f"Stopped. To continue: {self._how_to_resume}")
        if isinstance(error, _Stopped):
            signal.raise_signal(error.args[0])  # For whoever handled it before.

    def begin(
        self, demos: Sequence[Episode], given: Sequence[nn.Module], device: str, spec: str = ""
    ) -> None:
        self._inputs, self._device = _digest(demos, given) + spec, device
        if self._folder.resuming and self._path.exists():
            with loaded_tensors(self._path, _KIND, device=None) as content:
                if content["inputs"] != self._inputs:
                    raise InputError(
                        f"the demos, networks or spec that {self._folder.path} began with have changed since"
                    )
                self._states = _with_arrays(content["jobs"])
                self._earlier_rows = json.loads(content["metrics"])
                self._folder.add_earlier_seconds(float(content["seconds"]))

    def __call__(self, name: str, job: Job) -> None:
        job.state_dict()  # One that cannot be saved is refused before it trains.
        log = self._log = self._log or self._open()
        self._unsaved = False
        own = self._states.pop(name, None)
        self._states = copy.deepcopy(self._states)  # This job may change the networks of those before it.
        if own:
            self._restore(job, own)
        with held_back(patience=1) as held, closing(job.run()) as rows:
            for row in rows:
                if row:
                    log(row)
                if held:
                    break
                if time.monotonic() >= self._due:
                    self._try_to_save({name: self._state(job)})
            self._states[name], self._unsaved = self._state(job), True
        if held:  # Its usual handler let Ctrl-C pass, and the job is not finished.
            raise KeyboardInterrupt

    def _open(self) -> Log:
        self._folder.open()
        remove_scratch(self._path)
        self._folder.restore_metrics(self._earlier_rows)
        return self._stack.enter_context(self._unopened_log)

    def _state(self, job: Job) -> dict[str, Any]:
        cuda_rng = torch.cuda.get_rng_state() if self._device == "cuda" else None
        return {"job": job.state_dict(), "rng": torch.get_rng_state(), "cuda_rng": cuda_rng}

    def _restore(self, job: Job, state: Mapping[str, Any]) -> None:
        try:
            job.load_state_dict(state["job"])
            torch.set_rng_state(state["rng"])
            if state["cuda_rng"] is not None and self._device == "cuda":
                torch.cuda.set_rng_state(state["cuda_rng"])
        except Exception as error:
            raise InputError(
                f"{self._path} is damaged, or is from another version or other settings"
            ) from error

    def _try_to_save(self, running: dict[str, Any] | None = None) -> None:
        """A failure leaves the last checkpoint whole, and is no reason to lose the training since."""
        started = time.monotonic()
        try:
            self._save(running or {})
        except OSError as error:
            console.print(f"Warning: {error}")
        wait = self._folder.checkpoint_seconds
        self._due = time.monotonic() + (wait and max(wait, _PATIENCE * (time.monotonic() - started)))

    def _save(self, running: dict[str, Any]) -> None:
        content = {
            "inputs": self._inputs,
            "jobs": _without_arrays(self._states | running),
            "metrics": json.dumps(self._folder.metrics),
            "seconds": self._folder.elapsed_seconds,
        }
        save_tensors(self._path, _KIND, content)


class _Stopped(KeyboardInterrupt):
    """By the signal that is its argument."""


def _stop(number: int) -> None:
    raise _Stopped(number)


def _digest(demos: Sequence[Episode], given: Sequence[nn.Module]) -> str:
    """Enough to notice other files. Of images, which may fill a disk, it reads three frames an episode."""
    digest = hashlib.sha256()
    for episode in demos:
        arrays = [episode.actions, episode.rewards, np.array([episode.terminated, episode.success is None])]
        arrays += [] if episode.driven is None else [episode.driven]
        for values in episode.obs.values():
            steps = 0, len(values) // 2, len(values) - 1
            is_video = is_image(values.shape[1:], values.dtype)
            arrays += [values[step : step + 1] for step in steps] if is_video else [values]
        for array in arrays:
            digest.update(np.asarray(array).tobytes())
    for net in given:
        for tensor in net.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def _without_arrays(value: Any) -> Any:
    """torch loads no NumPy array without unpickling, so each is saved as a marked tensor."""
    if isinstance(value, np.ndarray):
        return {_ARRAY: torch.from_numpy(np.require(value, requirements=["C", "W"]))}
    return value.item() if isinstance(value, np.generic) else _map_items(_without_arrays, value)


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict) and _ARRAY in value:
        return value[_ARRAY].numpy()
    return _map_items(_with_arrays, value)


def _map_items(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: convert(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(convert, value))
    return value
