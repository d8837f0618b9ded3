"""Hand a sweep's jobs to one of Hydra's launchers, whose workers each supervise one job's process."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any
from unittest import mock

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from pipeline.cli.command import Command
from pipeline.cli.quoting import quoted
from pipeline.cli.sweeps.capacity import share_out
from pipeline.cli.sweeps.job import JOB_BYTES, Job, Outcome
from pipeline.cli.sweeps.job_process import GRACE_SECONDS
from pipeline.cli.sweeps.planning import Plan
from pipeline.cli.sweeps.workers import run_jobs
from pipeline.common.errors import InputError

_SUBMITIT = "Slurm", "Local"
_OBJECT_STORE_BYTES = 80 * 2**20  # Near Ray's least. Only settings pass through it.


def launcher_name(plan: Plan) -> str:
    """Basic for this machine alone, or Ray, Slurm, Local (submitit's), or another plugin's."""
    return str(plan.launcher.get("_target_", "Basic")).rpartition(".")[2].removesuffix("Launcher")


def check(plan: Plan) -> None:
    if reason := plan.why_one_at_a_time():
        raise InputError(f"these jobs must run here, one at a time, because {reason}: leave out launcher=")
    if launcher_name(plan) == "Slurm" and not shutil.which("srun"):
        raise InputError("Slurm's commands are not on this machine: start the sweep on a login node")


def launch(command: Command, plan: Plan) -> None:
    name, defaults, cores = launcher_name(plan), [], plan.launcher.get("cpus_per_task")
    session: AbstractContextManager[None] = nullcontext()
    if name == "Ray":
        cores, session = plan.launcher["ray"]["remote"].get("num_cpus"), _ray_session(plan)
        defaults = [f"++hydra.launcher.ray.remote.memory={JOB_BYTES}"]
    elif name in _SUBMITIT:
        session = _submitit_session(plan.jobs)
        if name == "Slurm" and plan.at_once:
            defaults = [f"hydra.launcher.array_parallelism={plan.at_once}"]
    jobs = [
        # A job that is run again would add its demos twice.
        replace(job, cores=max(1, int(cores or 1)), preemptible=name in _SUBMITIT and not job.writes_demos)
        for job in plan.jobs
    ]

    def supervise(_: DictConfig) -> None:
        job = jobs[HydraConfig.get().job.num]
        if job.outcome() is None:  # It may have been requeued just as it ended.
            run_jobs([job], 1)
        if job.outcome() is None:  # Slurm's SIGTERM stopped it. The signal to requeue may be about to follow.
            time.sleep(GRACE_SECONDS)

    folder = f"hydra.sweep.dir={quoted(plan.out.absolute())}"
    with session:
        command.through_hydra(supervise, "-m", *command.overrides, *defaults, *command.launcher, folder)


@contextmanager
def _ray_session(plan: Plan) -> Iterator[None]:
    """Start Ray before the launcher would, which then leaves it as it is."""
    init = dict(plan.launcher["ray"]["init"])
    address = init.pop("address", None) or os.environ.get("RAY_ADDRESS") or "local"
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    defaults: dict[str, Any] = {"logging_level": "error"}
    if address == "local":
        # Despite its name, this works on Linux. Ray then binds to loopback, and does not find its own
        # address by opening a socket towards a public one.
        environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        # Other users of the machine reach loopback too.
        environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        each = plan.launcher["ray"]["remote"].get("num_cpus", 1)
        at_once, cores = share_out(len(plan.jobs), plan.at_once)
        defaults |= {
            "num_cpus": max(1, int(each), min(at_once * cores, int(at_once * each))),
            "include_dashboard": False,
            "object_store_memory": _OBJECT_STORE_BYTES,
            "resources": {"TPU": 0},  # Or Ray, on finding one, asks the cloud's metadata service about it.
        }
    with mock.patch.dict(os.environ, environment):
        import ray  # It reads the environment on import.

        # Even with the dashboard and usage reporting off, the API server starts and asks three clouds'
        # metadata services where it is. Jobs do not need it, and no setting leaves it out.
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init(address, **defaults | init)
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def _submitit_session(jobs: Sequence[Job]) -> Iterator[None]:
    """The launcher keeps its handles to itself, stops waiting at the first lost job, and cancels nothing."""
    from submitit import AutoExecutor

    submit, handles = AutoExecutor.map_array, list[Any]()

    def submit_and_wait(*arguments: Any) -> list[Any]:
        first = len(handles)
        handles.extend(submit(*arguments))
        for job, handle in zip(jobs[first:], handles[first:], strict=False):
            handle.wait()
            if job.outcome() is None:
                advice = f": resume={job.folder} continues it" * job.checkpoint.exists()
                job.end(Outcome("failed", f"its worker was lost, in the state {handle.state}{advice}"))
        # Outcomes are in the jobs' folders. The launcher would wait, and then raise, on a lost one.
        return []

    try:
        with mock.patch.object(AutoExecutor, "map_array", submit_and_wait):
            yield
    finally:
        for job, handle in zip(jobs, handles, strict=False):
            if job.outcome() is None:
                handle.cancel(check=False)
