"""Train and evaluate from Python, leaving the caller's process as it was."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import NonNegativeFloat

from pipeline.api.settings import Call
from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath, checked
from pipeline.data.run_folder import RunFolder
from pipeline.envs.registry import Env
from pipeline.training.any_policy import evaluate_policy
from pipeline.training.bc import train_bc
from pipeline.training.checkpointer import Checkpointer
from pipeline.training.distill import train_irl_and_student, train_student
from pipeline.training.evaluation import Evaluation
from pipeline.training.jobs import Runner
from pipeline.training.results import Trained
from pipeline.training.rl import train_rl

_TRAINERS: dict[str, Callable[..., Trained]] = {
    "bc": train_bc,
    "irl": train_irl_and_student,
    "rl": train_rl,
    "distill": train_student,
}


def train(stage: str, env: str | Callable[..., Env] | None, settings: dict[str, Any]) -> Trained:
    out, resume = (checked(name, settings.pop(name, None), UserPath | None) for name in ("out", "resume"))
    seconds = settings.pop("checkpoint_seconds", RunFolder.checkpoint_seconds)
    call = Call(_TRAINERS[stage], stage, env, settings)
    with _torch_restored():
        if not (out or resume):
            return call(run=Runner())
        folder = _resumed(resume, out, call) if resume else RunFolder(out, call.config_yaml)
        folder.checkpoint_seconds = checked("checkpoint_seconds", seconds, NonNegativeFloat)
        with Checkpointer(folder, how_to_resume=f"call it again with resume={str(folder.path)!r}") as run:
            trained = call(run=run)
            trained.save(folder.path)
            folder.write_result({**trained.counts, **(trained.prediction or {})})
        return trained


def evaluate(env: str | Callable[..., Env], settings: dict[str, Any]) -> Evaluation:
    with _torch_restored():
        return Call(evaluate_policy, "eval", env, settings)()


def _resumed(path: Path, out: Path | None, call: Call[Trained]) -> RunFolder:
    if out not in (None, path):
        raise InputError("a resumed run stays in its folder: leave out= out")
    if not (path / "config.yaml").is_file():
        raise InputError(f"{path} holds no run to resume")
    if (path / "config.yaml").read_text(encoding="utf-8-sig") != call.config_yaml:
        raise InputError(f"the settings differ from the run in {path}, which resumes only with its own")
    return RunFolder(path, call.config_yaml, resuming=True)


@contextmanager
def _torch_restored() -> Iterator[None]:
    """Training seeds torch, and gives it one thread."""
    threads = torch.get_num_threads()
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []  # type: ignore[no-untyped-call]
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        torch.set_num_threads(threads)
