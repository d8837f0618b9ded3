"""Stopped runs go on exactly, and nothing broken is learned from."""

import csv
import os
import random
import shlex
import signal
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest
import torch
from conftest import TESTS, compose, result
from toy_envs import write_toy_demos

from pipeline.common.errors import InputError
from pipeline.common.settings import build
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import Task
from pipeline.envs.rollout import Rollout
from pipeline.envs.task import make
from pipeline.learners.classic.policy_gradient import PolicyGradient
from pipeline.reports import training_run
from pipeline.training.checkpointer import Checkpointer
from pipeline.training.replay import Replay
from pipeline.training.warm_up import RandomPolicy

REACH = "task=gym task.id=Reach-v0 +task.kwargs.ends_at_goal=true"
CART = "stage=rl task=gym task.id=CartPole-v1"
IRL = "stage=irl cloning.updates=250 learner.warmup_updates=10 reward.updates=3"
RUNS = {
    "default": f"{IRL} steps=1200 reward.distillation.updates=5",
    "cameras": "stage=bc demos={demos}/cameras.hdf5 "
    "cloning.vision.updates=220 cloning.vision.batch_size=2 cloning.updates=200",
    "gcl": f"{IRL} {REACH} demos={{demos}}/reach.hdf5 reward=gcl learner=sac steps=600",
    "history": f"{IRL} {REACH} demos={{demos}}/reach.hdf5 reward=gail cloning.history=2 steps=600",
    "rainbow": f"{CART} learner=rainbow steps=900 training.batch_size=16",
    "images": f"stage=rl {REACH} +task.kwargs.drawn=true +task.kwargs.discrete=true "
    "learner=dqn steps=600 training.batch_size=4",
    "curious ppo": "stage=rl task=grid task.kwargs.screen=true task.horizon=30 learner=ppo "
    "curiosity.weight=1 steps=3000 learner.epochs=1",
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
        "episodes=5",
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


def test_every_signal_leaves_a_run_that_resumes(start, run_stage, command, tmp_path):
    settings = *CART.split(), "learner=a2c", "steps=60000", "episodes=1", "report.enabled=false"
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
    assert "learner= differs" in command(*arguments, "learner=reinforce").stderr
    assert command(*settings, *arguments).returncode == 0
    assert torch.equal(weights(folder), weights(run_stage(*settings)))
    assert {path.name for path in folder.iterdir()} == {
        "config.yaml",
        "metrics.csv",
        "policy.pt",
        "result.json",
    }
    assert "finished already" in command(*arguments).stderr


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
    def interrupt(*_):
        raise KeyboardInterrupt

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
