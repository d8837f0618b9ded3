"""Stopped runs go on exactly, and nothing broken is learned from."""

import csv
import errno
import io
import os
import random
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from conftest import TESTS, compose, result
from toy_envs import write_toy_demos

import pipeline
from pipeline.common.errors import InputError
from pipeline.common.settings import build
from pipeline.common.signals import handling
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import Task
from pipeline.envs.rollout import Rollout
from pipeline.envs.task import make
from pipeline.learners.classic.policy_gradient import PolicyGradient
from pipeline.reports import report, training_run
from pipeline.training.checkpointer import Checkpointer
from pipeline.training.replay import Replay
from pipeline.training.warm_up import RandomPolicy

REACH = "task=gym task.id=Reach-v0 +task.kwargs.ends_at_goal=true"
CART = "stage=rl task=gym task.id=CartPole-v1"
IRL = "stage=irl cloning.updates=150 learner.warmup_updates=10 reward.updates=3"
RUNS = {
    "default": f"{IRL} steps=1200 reward.distillation.updates=5",
    "candidates and goal tests": f"{IRL} {REACH} demos={{demos}}/reach.hdf5 steps=2400 learner.hidden=16 "
    "cloning.candidates=3 cloning.updates=50 cloning.lr=1e-9 reward.distillation.updates=5 "
    "training.updates_per_step=0.05",
    "cameras": "stage=bc demos={demos}/cameras.hdf5 cloning.candidates=1 task.horizon=5 "
    "cloning.vision.updates=220 cloning.vision.batch_size=2 cloning.updates=200",
    "gcl": f"{IRL} {REACH} demos={{demos}}/reach.hdf5 reward=gcl learner=sac steps=600",
    "history": f"{IRL} {REACH} demos={{demos}}/reach.hdf5 reward=gail cloning.history=2 steps=600",
    "rainbow": f"{CART} learner=rainbow steps=900 training.batch_size=16",
    "images": f"stage=rl {REACH} +task.kwargs.drawn=true +task.kwargs.discrete=true "
    "learner=dqn steps=600 training.batch_size=4",
    "curious ppo": "stage=rl task=grid task.kwargs.screen=true task.horizon=30 learner=ppo "
    "curiosity.weight=1 steps=3000 learner.epochs=1",
    "a2c": f"{CART} learner=a2c steps=1500",
    "reinforce": f"{CART} learner=reinforce steps=600",
    "mujoco": "stage=rl task=gym task.id=Hopper-v5 learner=a2c steps=2000",
    "sarsa": f"{CART} learner=sarsa learner.trace=0.5 steps=900",
}


def weights(folder):
    nets = [torch.load(path, weights_only=True)["weights"] for path in sorted(folder.glob("*.pt"))]
    return torch.cat([tensor.flatten().double() for net in nets for tensor in net.values()])


def metrics(folder):
    with (folder / "metrics.csv").open() as file:
        return [{**row, "wall_seconds": None} for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def demos(run_stage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demos")
    write_toy_demos(folder / "reach.hdf5", Task("gym", "Reach-v0", kwargs={"ends_at_goal": True}))
    run_stage(
        "stage=record",
        "task.cameras=true",
        "demonstrator=expert",
        "episodes=2",
        f"demos='{folder}/cameras.hdf5'",
    )
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_a_run_that_dies_again_and_again_ends_as_an_unbroken_one(
    name, demos, run_stage, tmp_path, monkeypatch
):
    overrides = [*RUNS[name].format(demos=demos).split(), "episodes=1", "report.enabled=false"]
    unbroken, save, deaths = run_stage(*overrides), Checkpointer._save, []

    def save_and_die(checkpointer, *arguments):
        save(checkpointer, *arguments)
        saves.append(None)
        if len(saves) == 2 and len(deaths) < 4:
            raise SystemExit

    monkeypatch.setattr(Checkpointer, "_save", save_and_die)
    while not (tmp_path / "result.json").exists():
        saves, folder = [], RunFolder(tmp_path, "", resuming=bool(deaths))
        folder.checkpoint_seconds = 0
        try:
            build(compose(overrides)["stage"], folder=folder)
        except SystemExit:
            deaths.append(None)
    assert len(deaths) >= 2
    assert torch.equal(weights(tmp_path), weights(unbroken))
    assert metrics(tmp_path) == metrics(unbroken)


@pytest.fixture
def start(tmp_path):
    processes = []

    def launch(*arguments):
        environment = os.environ | {"PYTHONPATH": str(TESTS)}
        command = [sys.executable, "-m", "pipeline", *arguments]
        processes.append(
            subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
        )
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.wait()


def wait_for_a_new(path, process):
    before = path.exists() and path.stat().st_mtime_ns
    while process.poll() is None and (path.exists() and path.stat().st_mtime_ns) == before:
        time.sleep(0.01)


def test_every_signal_leaves_a_run_that_resumes(start, run_stage, command_here, tmp_path):
    settings = *CART.split(), "learner=a2c", "steps=10000", "episodes=1", "report.enabled=false"
    folder, arguments = tmp_path / "Zoë's run, 1", [*settings, "out=Zoë's run, 1"]
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        process = start(*arguments, "checkpoint_seconds=0")
        wait_for_a_new(folder / "checkpoint.pt", process)
        time.sleep(random.Random(number).uniform(0, 0.1))
        process.send_signal(number)
        printed = process.communicate()[0]
        assert process.returncode in (130, -number)
        arguments = [f"resume={folder.name}"]
        if number != signal.SIGKILL:
            assert shlex.split(printed.splitlines()[-1].split("pipeline ")[1]) == arguments
    assert "learner= differs" in command_here(*arguments, "learner=reinforce").stderr
    assert command_here(*settings, *arguments).returncode == 0
    assert torch.equal(weights(folder), weights(run_stage(*settings)))
    assert {path.name for path in folder.iterdir()} == {
        "config.yaml",
        "metrics.csv",
        "policy.pt",
        "result.json",
    }
    assert "finished already" in command_here(*arguments).stderr


def test_a_stored_config_cannot_name_code_but_may_come_from_windows(command, tmp_path):
    (tmp_path / "run").mkdir()
    text = "stage:\n  _target_: pipeline.stages.rl.run\n  task:\n    _target_: builtins.print\n"
    (tmp_path / "run/config.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert "custom code, builtins.print" in command("resume=run").stderr


def test_a_folder_has_one_run_at_a_time(tmp_path):
    first, second = RunFolder(tmp_path, ""), RunFolder(tmp_path, "")
    first.open()
    for late in (second, RunFolder(tmp_path, "", resuming=True)):
        with pytest.raises(InputError, match="still working"):
            late.open()


@pytest.mark.parametrize("task", [Task("plate", "PlatePlace-v0"), Task("gym", "HalfCheetah-v5")])
def test_a_simulation_that_blows_up_ends_its_episode_and_says_so(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    envs = make(task, 2)
    rollout = Rollout(envs, policy := RandomPolicy(envs.record.spaces, 0), range(9))
    assert rollout.step(policy.act(rollout.obs)) == []
    (envs.simulation.batch.bind("qvel")[0] if envs.simulation else envs.unwrapped.data.qvel)[0] = 1e12
    (episode,) = rollout.step(policy.act(rollout.obs))
    assert (episode.seed, episode.success, episode.verdict) == (0, False, "simulation blew up")
    assert rollout.step(policy.act(rollout.obs)) == [] == list(tmp_path.iterdir())


@pytest.mark.parametrize("learner", ["sac", "ppo"])
def test_observations_that_turn_nan_are_counted_and_not_learned_from(learner, run_stage, monkeypatch):
    reach, add = gymnasium.spec("Reach-v0").entry_point, Replay.add
    step = reach.step

    def unsteady(env, action):
        obs, reward, *rest = step(env, action)
        luck = env.np_random.random()
        return obs * (np.nan if luck < 0.01 else 1), -np.inf if luck > 0.99 else reward, *rest

    def checked_add(replay, trajectory, *rest):
        assert np.isfinite(trajectory.obs).all()
        add(replay, trajectory, *rest)

    monkeypatch.setattr(reach, "step", unsteady)
    monkeypatch.setattr(Replay, "add", checked_add)
    folder = run_stage(
        "stage=rl", "task=gym", "task.id=Reach-v0", f"learner={learner}", "steps=800", "episodes=20"
    )
    assert result(folder)["blow_ups"] > 0 and weights(folder).isfinite().all()
    assert "simulation blew up" in result(folder)["failures"]


def test_ctrl_c_after_training_keeps_the_training(tmp_path, monkeypatch, capsys):
    stage = compose([*CART.split(), "learner=a2c", "steps=2000", "episodes=1", "report.enabled=false"])[
        "stage"
    ]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training_run, "evaluate", interrupt)
        build(stage, folder=RunFolder(tmp_path, ""))
    assert "resume=" in capsys.readouterr().out
    monkeypatch.setattr(PolicyGradient, "update", interrupt)
    build(stage, folder=RunFolder(tmp_path, "", resuming=True))
    assert result(tmp_path)["env_steps"] == 2000


def interrupt(*_):
    raise KeyboardInterrupt


def cart_stage(*overrides):
    return compose([*CART.split(), "learner=a2c", "steps=1000", "episodes=1", *overrides])["stage"]


def test_after_ctrl_c_during_the_report_resuming_writes_it(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "write_report", interrupt)
    with pytest.raises(KeyboardInterrupt):
        build(cart_stage(), folder=RunFolder(tmp_path, ""))
    first, reported = result(tmp_path), []
    monkeypatch.setattr(report, "write_report", lambda folder, findings: reported.extend(folder.metrics))
    monkeypatch.setattr(PolicyGradient, "update", interrupt)
    build(cart_stage(), folder=(folder := RunFolder(tmp_path, "", resuming=True)))
    assert folder.finished and result(tmp_path)["mean_return"] == first["mean_return"]
    assert reported[-1]["env_steps"] == first["env_steps"]


@pytest.mark.skipif(not hasattr(signal, "SIGUSR2"), reason="Windows has no such signal")
def test_preemption_saves_before_the_launchers_handler_runs(tmp_path, monkeypatch):
    update, found = PolicyGradient.update, []
    monkeypatch.setattr(
        PolicyGradient, "update", lambda *given: signal.raise_signal(signal.SIGUSR2) or update(*given)
    )
    with (
        handling(lambda _: found.append((tmp_path / "checkpoint.pt").exists()), signal.SIGUSR2),
        pytest.raises(KeyboardInterrupt),
    ):
        build(cart_stage(), folder=RunFolder(tmp_path, ""))
    assert found == [True]


@pytest.mark.parametrize("full_for", ["checkpoint.pt", "policy.pt"])
def test_a_full_disk_ends_a_run_only_at_its_result(full_for, tmp_path, monkeypatch, capsys):
    class Full(io.FileIO):
        def write(self, content):
            if self.tell() > 1000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content)

    real_open, folder = Path.open, RunFolder(tmp_path, "")

    def open_on_a_full_disk(path, mode="r", *others, **options):
        return (
            Full(path, mode)
            if full_for in path.name and mode == "wb"
            else real_open(path, mode, *others, **options)
        )

    monkeypatch.setattr(Path, "open", open_on_a_full_disk)
    folder.checkpoint_seconds, message = 0, f"{full_for} could not be saved: No space left on device"
    if full_for == "checkpoint.pt":
        build(cart_stage("report.enabled=false"), folder=folder)
        assert folder.finished and message in capsys.readouterr().out
    else:
        with pytest.raises(OSError, match=message):
            build(cart_stage("report.enabled=false"), folder=folder)
        assert {path.name for path in tmp_path.iterdir()} == {"config.yaml", "metrics.csv", "checkpoint.pt"}


def test_demos_whose_observations_have_changed_are_refused(tmp_path, monkeypatch):
    write_toy_demos(path := tmp_path / "demos.hdf5", Task("gym", "Reach-v0"))
    stage = compose(["stage=bc", f"demos='{path}'", "cloning.updates=2"])["stage"]
    monkeypatch.setattr(training_run, "evaluate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        build(stage, folder=RunFolder(tmp_path / "run", ""))
    file = read_demos(path)
    write_demos(
        path, file.record, [replace(each, obs={"state": each.obs["state"] + 1}) for each in file.episodes]
    )
    with pytest.raises(InputError, match="have changed since"):
        build(stage, folder=RunFolder(tmp_path / "run", "", resuming=True))


def test_one_step_episodes_with_no_final_observation_are_cloned_and_teach_no_reward(tmp_path):
    obs = np.random.default_rng(0).uniform(-1, 1, (12, 1, 1))
    pipeline.save_demos(path := tmp_path / "demos.hdf5", obs, 2 - obs)
    with pytest.raises(InputError, match="never shows what an action led to"):
        pipeline.train_irl("Reach-v0", path, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    clone = pipeline.train_bc("Reach-v0", path, cloning={"updates": 150}).policy
    assert clone(obs[:, 0]) == pytest.approx(2 - obs[:, 0], abs=0.15)
