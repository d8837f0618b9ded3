"""Training and evaluation from Python."""

import re
import signal
import subprocess
import sys
from functools import partial

import gymnasium
import hydra
import numpy as np
import pytest
import torch
from conftest import TESTS, result
from toy_envs import Reach, write_toy_demos

import pipeline
from pipeline.cli.main import main
from pipeline.common import config
from pipeline.common.errors import InputError
from pipeline.data.hdf5 import read_demos
from pipeline.data.task import Task
from pipeline.stages import bc
from pipeline.training.results import Trained

QUICK = {
    "steps": 300,
    "cloning": {"updates": 150},
    "learner.warmup_updates": 10,
    "reward": {"updates": 2, "distillation": {"updates": 2}},
}


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    write_toy_demos(path := tmp_path_factory.mktemp("api") / "reach.hdf5", Task("gym", "Reach-v0"))
    return path


def make_reach():
    return gymnasium.wrappers.TimeLimit(Reach(), 20)


def same(one, other):
    return all(map(torch.equal, one.net.state_dict().values(), other.net.state_dict().values()))


def test_a_call_gives_what_the_command_gives_and_leaves_no_trace(demos, run_stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def process():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return torch.get_num_threads(), torch.get_rng_state().tolist(), handlers

    torch.set_num_threads(2)
    try:
        before = process()
        trained = pipeline.train_irl("Reach-v0", demos=demos, seed=3, **QUICK)
        tested = pipeline.evaluate(trained.policy, "Reach-v0", episodes=10, seed=3)
        assert process() == before and not list(tmp_path.iterdir())
    finally:
        torch.set_num_threads(1)

    folder = run_stage(
        *(
            "stage=irl",
            "task=gym",
            "task.id=Reach-v0",
            f"demos='{demos}'",
            "seed=3",
            "steps=300",
            "episodes=10",
        ),
        *(
            "cloning.updates=150",
            "learner.warmup_updates=10",
            "reward.updates=2",
            "reward.distillation.updates=2",
        ),
    )
    assert same(trained.policy, pipeline.load_policy(folder)) and same(
        trained.reward, pipeline.load_reward(folder)
    )
    assert (tested.success_rate, tested.mean_return) == (1, result(folder)["mean_return"])
    assert trained.metrics[-1]["env_steps"] == trained.env_steps == 300


def test_results_feed_further_calls_on_an_environment_from_a_function(demos, tmp_path):
    trained = pipeline.train_irl(make_reach, read_demos(demos), out=tmp_path / "run", **QUICK)
    assert same(trained.reward, pipeline.load_reward(tmp_path / "run/reward.pt"))
    assert result(tmp_path / "run")["env_steps"] == 300
    given, untouched = trained.policy, pipeline.load_policy(tmp_path / "run")
    learner = {"name": "ddpg", "warmup_updates": 0}
    tuned = pipeline.train_rl(
        lambda: make_reach(), policy=given, reward=trained.reward, learner=learner, steps=200
    )
    assert same(given, untouched) and not same(given, tuned.policy)


def test_cloning_needs_no_simulator(tmp_path):
    obs = np.random.default_rng(0).normal(size=(10, 21, 2))
    pipeline.save_demos(tmp_path / "mine.hdf5", obs, obs[:, :-1, :1] / 2)
    trained = pipeline.train_bc(
        None, tmp_path / "mine.hdf5", cloning={"name": "plain", "updates": 200, "depth": 1}
    )
    assert trained.prediction["held_out_error"] < trained.prediction["baseline_error"] / 4
    assert len(trained.policy.net.net) == 3


def test_any_function_is_evaluated_on_the_observations_that_the_environment_gives():
    def steer(gain, obs):
        assert obs.shape == (1,)
        return np.clip(2 - gain * obs, 0, 4)

    rates = [pipeline.evaluate(partial(steer, gain), make_reach, episodes=4).success_rate for gain in (5, 0)]
    assert rates == [1, 0]
    seen = []
    assert pipeline.evaluate(
        lambda obs: seen.append(obs) or 0, "Blackjack-v1", episodes=3, task={"horizon": 9}
    )
    assert [(type(obs), len(obs)) for obs in seen] == [(tuple, 3)] * 3
    with pytest.raises(InputError, match="takes 1 numbers"):
        pipeline.evaluate(lambda obs: [0, 0], "Reach-v0")


def test_it_works_inside_a_users_own_hydra_app(demos, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.api.settings.compose", config.compose)  # conftest.py would spare it Hydra.
    (tmp_path / "config.yaml").write_text("mine: 1")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        assert pipeline.train_bc("Reach-v0", demos, cloning={"updates": 1}).policy(np.zeros(1)).shape == (1,)
        assert hydra.compose("config") == {"mine": 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sead": 1}, "no setting sead: did you mean seed"),
        ({"steps": 5}, "train_bc does not use the setting steps"),
        ({"learner": "sac"}, "train_bc does not use the setting learner"),
        ({"cloning": "tight"}, "choose from close, default"),
        ({"cloning": {"lr": -1}}, "cloning.lr=-1: should be greater than 0"),
        ({"cloning.network": "nowhere:Net"}, "No module named 'nowhere'"),
    ],
)
def test_a_bad_setting_is_named(settings, message, demos, tmp_path):
    with pytest.raises(InputError, match=message):
        pipeline.train_bc("Reach-v0", demos, out=tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())


def test_the_docs_run_at_a_small_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = {"steps": 130, "cloning.updates": 2, "reward.updates": 1, "reward.distillation.updates": 1}
    monkeypatch.setattr(pipeline, "train_irl", partial(pipeline.train_irl, **small))
    monkeypatch.setattr(pipeline, "train_rl", partial(pipeline.train_rl, steps=70))
    page, names = (TESTS.parent / "docs/python.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)).replace("=50", "=1"), names)
    assert same(names["trained"].policy, pipeline.load_policy("policy.pt"))
    assert names["tuned"].record.task.variant


def test_a_folder_that_a_call_began_resumes_from_the_command_line(demos, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trained, "save", interrupt)
        pipeline.train_bc("Reach-v0", demos, cloning={"updates": 2}, out=tmp_path)
    monkeypatch.setattr(bc, "report_on", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["pipeline", f"resume={tmp_path}"])
    main()
    assert result(tmp_path)["episodes"] == 200


def test_importing_the_package_loads_no_library():
    code = "import pipeline, sys; print({'torch', 'numpy', 'hydra', 'mujoco'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
