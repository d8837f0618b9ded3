"""The classes of docs/extending.md, used from outside the package."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from functools import partial
from importlib import import_module

import numpy as np
import pytest
import torch
from conftest import TESTS
from torch import nn
from toy_envs import write_toy_demos

import pipeline
from pipeline.cli.main import main
from pipeline.common.errors import InputError
from pipeline.data.task import Task
from pipeline.training.checkpointer import Checkpointer

PAGE = (TESTS.parent / "docs/extending.md").read_text(encoding="utf-8")
QUICK = {"steps": 400, "cloning.updates": 20, "training.batch_size": 32}
BUILT_IN = {"reward": "gail", "reward.updates": 1}, {"learner.warmup_updates": 5, "learner.hidden": 16}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    (folder / "mine.py").write_text(
        "\n".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M)), "utf-8"
    )
    write_toy_demos(folder / "reach.hdf5", Task("gym", "toy_envs:Reach-v0"))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.chdir(folder)
        yield folder
    sys.modules.pop("mine", None)


@pytest.fixture(scope="module")
def mine(home):
    return import_module("mine")


def weights(policy):
    return torch.cat([tensor.flatten() for tensor in policy.net.net.state_dict().values()])


def run_command(*words):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["pipeline", *words])
        main()


@pytest.mark.parametrize("part", ["network", "reward", "learner"])
def test_each_trains_dies_and_resumes_to_the_same_weights(part, mine, tmp_path, monkeypatch):
    reward, learner = BUILT_IN
    settings = {
        "network": {"cloning.network": mine.GruActor, "cloning.history": 3} | reward | learner,
        "reward": {"reward": partial(mine.PenalisedDiscriminator, penalty=0.1)} | learner,
        "learner": {"learner": mine.PlainDdpg} | reward,
    }[part]
    train = partial(pipeline.train_irl, "Reach-v0", "reach.hdf5", **QUICK, **settings)
    unbroken, save, saves = train(), Checkpointer._save, []

    def save_and_die(*arguments):
        saves.append(save(*arguments))
        if len(saves) == 3:  # After cloning and two rounds.
            raise SystemExit

    monkeypatch.setattr(Checkpointer, "_save", save_and_die)
    with pytest.raises(SystemExit):
        train(out=tmp_path, checkpoint_seconds=0)
    with pytest.raises(InputError, match="settings differ"):
        train(resume=tmp_path, seed=1)
    resumed = train(resume=tmp_path, checkpoint_seconds=0)
    assert len(saves) == len(unbroken.metrics)  # No round was trained twice.
    assert torch.equal(weights(resumed.policy), weights(unbroken.policy))
    assert not torch.equal(weights(unbroken.start["cloning"]), weights(unbroken.policy))


def test_all_three_survive_a_kill_of_the_command(mine, home):
    settings = {"task.id": "toy_envs:Reach-v0", "steps": 1500, "training.round_steps": 60} | {
        "cloning.network": "mine:GruActor",
        "cloning.history": 2,
        "reward.factory": "mine:PenalisedDiscriminator",
        "learner.factory": "mine:PlainDdpg",
    }
    settings = QUICK | {"reward": "custom", "learner": "custom", "training.updates_per_step": 0.05} | settings
    words = ["stage=irl", "task=gym", "demos=reach.hdf5", "episodes=1", "report.enabled=false"]
    words += [f"{name}={value}" for name, value in settings.items()]
    process = subprocess.Popen(
        [sys.executable, "-m", "pipeline", *words, "out=killed", "checkpoint_seconds=0"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(TESTS), str(TESTS.parent)])},
    )
    metrics = home / "killed/metrics.csv"
    while process.poll() is None and (not metrics.exists() or metrics.read_text().count("\n") < 6):
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    with pytest.raises(SystemExit, match="custom code"):
        run_command("resume=killed")
    run_command(*words, "resume=killed")
    unbroken = pipeline.train_irl("toy_envs:Reach-v0", "reach.hdf5", **settings)
    assert torch.equal(weights(pipeline.load_policy("killed", mine.GruActor)), weights(unbroken.policy))


def test_the_gradient_penalty_flattens_the_reward(mine):
    def steepness(penalty):
        rewards = []

        def make(context):
            rewards.append(mine.PenalisedDiscriminator(context, penalty))
            return rewards[0]

        pipeline.train_irl("Reach-v0", "reach.hdf5", reward=make, cloning="none", steps=100)
        states = rewards[0].demos.requires_grad_()
        return torch.autograd.grad(rewards[0].net(states).sum(), states)[0].norm(dim=1).mean()

    assert steepness(10) < steepness(0) / 5


def test_the_learner_solves_a_tiny_task(mine):
    training = {"batch_size": 64, "discount": 0.8, "round_steps": 100}
    task = {"kwargs": {"dense": True}}
    trained = pipeline.train_rl("Reach-v0", learner=mine.PlainDdpg, task=task, training=training, steps=1500)
    assert pipeline.evaluate(trained.policy, "Reach-v0", episodes=10).success_rate == 1


def test_an_optimiser_that_would_not_be_saved_is_refused(mine, tmp_path):
    class Forgetful(mine.PlainDdpg):
        def __init__(self, actor):
            super().__init__(actor)
            self.another = torch.optim.SGD(self.critic.parameters())

    with pytest.raises(InputError, match=r"name 'another'.*checkpointed"):
        pipeline.train_rl("Reach-v0", learner=Forgetful, steps=100, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


class Transformer(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.embed, self.places = nn.Linear(inputs, 16), nn.Parameter(torch.zeros(2, 16))
        self.layer, self.last = (
            nn.TransformerEncoderLayer(16, 2, 16, batch_first=True),
            nn.Linear(16, outputs),
        )

    def forward(self, frames):
        return self.last(self.layer(self.embed(frames) + self.places)[:, -1])


def test_a_file_with_a_custom_network_opens_only_when_that_is_named(mine, tmp_path):
    cloning = {"network": Transformer, "history": 2, "updates": 100, "batch_size": 32}
    policy, path = pipeline.train_bc("Reach-v0", "reach.hdf5", cloning=cloning).policy, tmp_path / "policy.pt"
    assert pipeline.evaluate(policy, "Reach-v0", episodes=10).success_rate == 1
    policy.save(path)
    with pytest.raises(InputError, match=r"'test_extending:Transformer'.*cloning.network=<module:Class>"):
        pipeline.load_policy(path)
    with pytest.raises(InputError, match="do not fit mine:GruActor"):
        pipeline.load_policy(path, mine.GruActor)
    obs = np.array([0.3])
    assert pipeline.load_policy(path, Transformer)(obs) == policy(obs)


def test_critics_and_discriminators_can_be_custom_too(home, tmp_path):
    own = {"network": nn.Linear, "updates": 1}
    learner = {"name": "sac", "network": nn.Linear, "warmup_updates": 0}
    trained = pipeline.train_irl(
        "Reach-v0", "reach.hdf5", learner=learner, reward={"name": "airl"} | own, **QUICK
    )
    trained.save(tmp_path)
    with pytest.raises(InputError, match=r"reward\.network="):
        pipeline.load_reward(tmp_path)
    assert pipeline.load_reward(tmp_path, nn.Linear)(np.zeros(1)) == trained.reward(np.zeros(1))


def test_the_pages_commands_run(home):
    small = {
        "stage=bc": "cloning.updates=2 cloning.candidates=1 report.enabled=false",
        "stage=eval": "",
        "stage=irl": "cloning.updates=2 steps=130 report.enabled=false",
        "stage=rl": "steps=250 report.enabled=false",
    }
    for line in re.findall(r"^python -m pipeline (.*)", PAGE, re.M):
        before, words = len(list(home.rglob("result.json"))), shlex.split(line)
        run_command(*words, *small[words[0]].split(), "episodes=1")
        assert len(list(home.rglob("result.json"))) == before + 1
