"""Sweeps as a user runs them: here, on a local Ray, and through submitit."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch

from pipeline.cli.main import main
from pipeline.cli.sweeps import capacity
from pipeline.cli.sweeps.intervals import mean_interval, student_quantile, success_interval
from pipeline.data.hdf5 import read_demos

# A stage that starts at once, and ends as it is told to.
PROBE = """
import os, signal, time
from pathlib import Path
from pipeline.common.errors import InputError

def run(folder, act: str, seed: int):
    if act == "refuse":
        raise InputError("=1+1 is no file")
    folder.open()
    (folder.path / "pid").write_text(str(os.getpid()))
    if act == "stdin" and not os.path.samestat(os.fstat(0), os.stat(os.devnull)):
        raise ValueError("standard input is still the pipe")
    if act == "raise":
        raise ValueError("two\\nlines")
    if act == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if act == "orphan":
        os.kill(os.getppid(), signal.SIGKILL)
    while act in ("wait", "orphan") and not Path("go").exists():
        time.sleep(0.05)
    figures = {"success_rate": (5 + seed) / 10, "episodes": 10, "mean_return": -1.0 - seed}
    folder.write_result(figures | {"cores": os.environ["LOKY_MAX_CPU_COUNT"]})
"""
PROBING = "-m", "--config-dir", ".", "stage=probe", "out=sweep"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def start(tmp_path):
    """Start a sweep of the probe, in a process group of its own as at a terminal."""
    (tmp_path / "probe.py").write_text(PROBE)
    (tmp_path / "stage").mkdir()
    (tmp_path / "stage/probe.yaml").write_text("_target_: probe.run\nseed: ${seed}\n")
    started = []

    def run(*arguments, probing=PROBING, **environment):
        started.append(
            subprocess.Popen(
                [sys.executable, "-m", "pipeline", *probing, *arguments],
                cwd=tmp_path,
                env={name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
                | environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
                # A shell's background job inherits an ignored Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    yield run
    for process in started:
        if process.poll() is None:
            process.terminate()
            process.wait(60)


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def pid_of(folder):
    return int(until(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))


def alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def rows(tmp_path):
    with (tmp_path / "sweep" / "summary.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_job_learns_the_weights_of_the_same_run_alone(command, run_stage, tmp_path):
    quick = "stage=irl", "steps=300", "episodes=1", "cloning.updates=20", "report.enabled=false", "device=cpu"
    quick += ("reward.distillation.updates=5",)
    done = command("-m", *quick, "seed=0,1", "out=sweep")
    assert (done.returncode, done.stderr) == (0, "")
    assert "━" not in done.stdout
    alone = run_stage(*quick, "seed=1")

    def same(first, second):
        if isinstance(first, dict):
            return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
        return torch.equal(first, second) if torch.is_tensor(first) else first == second

    for name in ("policy.pt", "reward.pt"):
        other_seed, job, lone = (
            torch.load(folder / name) for folder in (tmp_path / "sweep/0", tmp_path / "sweep/1", alone)
        )
        assert same(job, lone)
        assert not same(other_seed, lone)


def test_failed_jobs_are_named_and_the_others_are_summed_up(start, tmp_path):
    sweep = start("+stage.act=die,raise,refuse,'=fine'", "seed=0,2")
    out, errors = sweep.communicate(timeout=200)
    assert sweep.returncode == 1
    assert len(errors.splitlines()) == 6
    assert errors.splitlines()[::2] == [
        "error: job 0 (stage.act=die seed=0): killed by signal 9, as happens when memory runs out",
        "error: job 2 (stage.act=raise seed=0): ValueError: two lines (see sweep/2/log.txt)",
        "error: job 4 (stage.act=refuse seed=0): =1+1 is no file",
    ]
    assert "Traceback" in (tmp_path / "sweep/2/log.txt").read_text()
    *failed, fine = json.loads((tmp_path / "sweep/summary.json").read_text())["groups"]
    assert [group["finished"] for group in failed] == [0, 0, 0]
    assert (fine["settings"], fine["success_rate"]) == ({"stage.act": "=fine"}, pytest.approx(0.6))
    assert fine["return_interval"] == pytest.approx([-2 - 12.706, -2 + 12.706], abs=1e-3)
    assert all(cell in out for cell in ("60.0%", "0: 50.0%", "2: 70.0%", "0: failed"))
    table = rows(tmp_path)
    assert table[4]["cause"] == "'=1+1 is no file"
    assert (table[7]["stage.act"], table[7]["mean_return"]) == ("'=fine", "-3.0")


@linux_only
@pytest.mark.parametrize("how", ["ctrl-c", "terminate"])
def test_jobs_run_side_by_side_and_stopping_leaves_what_finished(how, start, tmp_path):
    sweep = start("+stage.act=stdin,wait,wait,wait", "jobs=2", LOKY_MAX_CPU_COUNT="2")
    pids = [pid_of(tmp_path / "sweep" / job) for job in "12"]
    assert all(map(alive, pids))
    if how == "ctrl-c":
        os.killpg(sweep.pid, signal.SIGINT)
    else:
        sweep.terminate()
    assert (sweep.communicate(timeout=60)[1], sweep.returncode) == ("interrupted\n", 130)
    assert not any(map(alive, pids))
    assert [row["status"] for row in rows(tmp_path)] == ["finished", "stopped", "stopped", "stopped"]
    assert rows(tmp_path)[0]["cores"] == "1"
    assert not (tmp_path / "sweep/3").exists()


@linux_only
def test_jobs_do_not_outlive_a_killed_sweep(start, tmp_path):
    sweep = start("+stage.act=wait")
    pid = pid_of(tmp_path / "sweep/0")
    sweep.kill()
    sweep.communicate()
    until(lambda: not alive(pid))


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
        monkeypatch.setattr(sys, "argv", ["pipeline", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        assert "\n" not in stop.value.code
        return stop.value.code

    return run


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-m task=plate,spoon", "there is no task=spoon"),
        ("-m stage=inspect demos=no.hdf5,no.hdf5 out=a/b", "error: no.hdf5 does not exist"),
        ("-m jobs=0", "jobs=0"),
        ("-m jobs=1,2", "one value of jobs="),
        ("-m launcher=cloud", "choose from local, ray, slurm"),
        ("-m stage=bc source=a.hdf5,b.hdf5", "stage=bc does not use source"),
        ("-m stage=irl,bc steps=1000", "stage=bc does not use steps"),
        ("-m seed=range(0,1000000000)", "at most 1000 jobs"),
        ("-m seed=shuffle(range(0,1000000000))", "at most 1000 jobs"),
        ("-m seed=range(0,501) task=plate,pour", "the values of seed and task make more"),
        ("-m seed=range(0,3,0)", "never ends"),
        ("-m seed=range(3,0)", "no jobs"),
        ("-m resume=run", "without -m"),
        ("launcher=ray", "add -m"),
    ],
)
def test_a_refused_sweep_leaves_nothing(arguments, cause, refusal, tmp_path):
    assert cause in refusal(*arguments.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("earlier", ["config.yaml", "sweep.txt", "multirun.yaml", "1/policy.pt"])
def test_a_sweep_keeps_out_of_a_folder_that_is_taken(earlier, refusal, tmp_path):
    (tmp_path / earlier).parent.mkdir(exist_ok=True)
    (tmp_path / earlier).touch()
    before = set(tmp_path.rglob("*"))
    assert "already holds a run" in refusal("-m", "seed=0,1", "out=.")
    assert set(tmp_path.rglob("*")) == before


def test_jobs_that_record_into_one_file_take_turns(command, tmp_path):
    done = command("-m", "stage=record", "episodes=1", "seed=0,1", "demos=both.hdf5", "jobs=2")
    assert done.returncode == 0, done.stderr
    assert "1 at a time" in done.stdout
    assert len(read_demos(tmp_path / "both.hdf5").kept) == 2


@pytest.mark.parametrize("stage", ["view", "replay", "record demonstrator=keyboard", "import"])
def test_jobs_that_must_take_turns_are_kept_off_clusters(stage, refusal):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    assert "one at a time" in refusal("-m", *f"stage={stage}".split(), "task=plate,pour", "launcher=slurm")


@pytest.mark.parametrize(
    ("cores", "gigabytes", "jobs", "asked", "shares"),
    [(8, 64, 20, None, (8, 1)), (8, 64, 3, None, (3, 2)), (8, 1.3, 20, None, (2, 4)), (2, 0.1, 5, 4, (4, 1))],
)
def test_jobs_fit_the_cores_and_the_memory(cores, gigabytes, jobs, asked, shares, monkeypatch):
    monkeypatch.setattr(capacity, "available_cores", lambda: cores)
    monkeypatch.setattr(capacity, "available_memory", lambda: int(gigabytes * 1e9))
    assert capacity.share_out(jobs, asked) == shares


@pytest.mark.parametrize(
    ("group", "limit"), [("0::/a/b", "a/memory.max"), ("4:memory:/a/b", "memory/memory.limit_in_bytes")]
)
def test_a_containers_memory_limit_counts(group, limit, tmp_path):
    files = {
        "proc/meminfo": "MemAvailable:  9000 kB\n",
        "proc/self/cgroup": f"{group}\n",
        "sys/fs/cgroup/a/b/memory.max": "max\n",
        f"sys/fs/cgroup/{limit}": "5000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert capacity.available_memory(tmp_path) == 5000


def test_intervals_agree_with_the_tables():
    quantiles = [student_quantile(freedom) for freedom in (1, 2, 3, 4, 9, 120)]
    assert quantiles == pytest.approx([12.706, 4.303, 3.182, 2.776, 2.262, 1.980], abs=1e-3)
    assert mean_interval([1.0]) is None
    assert success_interval([0.4, 0.5, 0.6], [200] * 3) == pytest.approx((0.2516, 0.7484), abs=1e-4)
    assert success_interval([1.0, 1.0], [50, 50]) == pytest.approx((100 / (100 + 1.96**2), 1), abs=1e-4)


def test_help_does_not_load_the_launchers(command):
    imported = re.findall(r"\| +(\S+)$", command("--help", PYTHONPROFILEIMPORTTIME="1").stderr, re.MULTILINE)
    assert "hydra" in imported
    assert not {"ray", "submitit", "boto3", "joblib"} & set(imported)


@pytest.mark.parametrize("extra", ["ray", "slurm"])
def test_a_missing_extra_is_named(extra, command, tmp_path):
    (tmp_path / "hydra_plugins").mkdir()  # Hides the installed ones.
    (tmp_path / "hydra_plugins/__init__.py").touch()
    done = command("-m", "seed=0,1", f"launcher={extra}")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert f"needs the {extra} extra" in done.stderr


def descendants(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += map(int, listing.read_text().split())
    return {pid}.union(*map(descendants, children))


@linux_only
@pytest.mark.skipif(not shutil.which("ss"), reason="needs ss, from iproute2")
def test_a_local_ray_stays_on_loopback_and_outlasts_a_lost_worker(start, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_ray_launcher")
    sweep = start("launcher=ray", "+stage.act=orphan,wait")
    orphan, _ = (pid_of(tmp_path / "sweep" / job) for job in "01")
    until(lambda: not alive(orphan))

    ours = descendants(sweep.pid)
    sockets = subprocess.run(["ss", "-Htuanp"], capture_output=True, text=True, check=True).stdout
    ends = [
        line.split()[4:6]
        for line in sockets.splitlines()
        if ours & set(map(int, re.findall(r"pid=(\d+)", line)))
    ]
    assert len(ends) > 5
    for here, there in ends:
        assert re.match(r"(\[::ffff:)?127\.0\.0\.1|\[::1\]", here)
        assert re.match(r"(\[::ffff:)?127\.0\.0\.1|\[::1\]|.*:\*$", there)
    commands = ""
    for pid in ours:
        with suppress(OSError):
            commands += Path(f"/proc/{pid}/cmdline").read_text()
    assert "raylet" in commands
    assert "dashboard.py" not in commands  # The API server, which asks the clouds' metadata services.

    (tmp_path / "go").touch()
    errors = sweep.communicate(timeout=200)[1]
    assert sweep.returncode == 1
    assert errors.splitlines()[-1] == "error: job 0 (stage.act=orphan): its worker was lost"
    assert [row["status"] for row in rows(tmp_path)] == ["failed", "finished"]
    until(lambda: not any(map(alive, ours)))


def test_submitit_waits_for_the_jobs_after_a_lost_one(start, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    sweep = start("launcher=submitit_local", "launcher.cpus_per_task=2", "+stage.act=orphan,wait")
    until((tmp_path / "sweep/0/outcome.json").exists)
    (tmp_path / "go").touch()
    errors = sweep.communicate(timeout=200)[1]
    assert (sweep.returncode, len(errors.splitlines())) == (1, 1)
    assert "job 0 (stage.act=orphan): its worker was lost" in errors
    assert [(row["status"], row["cores"]) for row in rows(tmp_path)] == [("failed", ""), ("finished", "2")]


@linux_only
def test_a_preempted_job_resumes_and_learns_the_weights_of_an_unbroken_run(start, run_stage, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    settings = "stage=rl", "task=gym", "task.id=CartPole-v1", "learner=a2c", "steps=6000", "episodes=1"
    settings += "report.enabled=false", "checkpoint_seconds=0"
    sweep = start(*settings, probing=("-m", "launcher=submitit_local", "out=sweep"))
    folder = tmp_path / "sweep/0"
    until((folder / "checkpoint.pt").exists)
    for pid in descendants(sweep.pid):  # Slurm signals every process of the job.
        if re.search("core._submit|job_process", Path(f"/proc/{pid}/cmdline").read_text()):
            os.kill(pid, signal.SIGUSR2)
    assert (sweep.communicate(timeout=200)[1], sweep.returncode) == ("", 0)
    assert "Requeued" in (folder / "log.txt").read_text()
    assert [row["status"] for row in rows(tmp_path)] == ["finished"]
    resumed, unbroken = (torch.load(run / "policy.pt")["weights"] for run in (folder, run_stage(*settings)))
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)


def test_the_slurm_preset_writes_one_array_and_a_rejection_leaves_nothing(start, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    for name in ("srun", "sbatch"):
        (tmp_path / name).write_text('#!/bin/sh\ncp "$1" script\necho "no such partition" >&2\nexit 1\n')
        (tmp_path / name).chmod(0o755)
    settings = "launcher=slurm", "launcher.partition=short", "jobs=2", "seed=0,1,2", "+stage.act=fine"
    errors = start(*settings, PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}").communicate(timeout=200)[1]
    assert errors == "no such partition\nerror: the launcher failed: no such partition\n"  # sbatch, then us.
    assert not (tmp_path / "sweep").exists()
    asked = set(re.findall(r"#SBATCH --(\S+)", (tmp_path / "script").read_text()))
    assert asked >= {"array=0-2%2", "cpus-per-task=2", "mem=2GB", "time=30", "partition=short"}
