"""Users' tasks: the registry, environments from functions, and worker processes."""

import os
import time
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box

from pipeline.common.errors import InputError
from pipeline.envs import TaskEntry, entry_for, gym_envs, register_task, task_of
from pipeline.envs.locations import demos_to_read
from pipeline.envs.rollout import Policy, play
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import make


def walker(pause=0.0, fails_elsewhere=False):
    """A function whose class only this process knows, as in a user's script."""
    parent = os.getpid()

    class Walk(gymnasium.Env):
        action_space, observation_space = Box(-1, 1, (3,)), Box(-np.inf, np.inf, (3,), float)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.place = self.np_random.normal(size=3)
            return self.place, {}

        def step(self, action):
            print("noise")
            time.sleep(pause)
            if fails_elsewhere and os.getpid() != parent:
                raise ValueError("lost")
            self.place = self.place + action
            info = {"is_success": np.abs(self.place).max() < 0.1, "process": os.getpid()}
            return self.place, 0.0, bool(self.np_random.random() < 0.2), False, info

    return lambda: gymnasium.wrappers.TimeLimit(Walk(), 8)


class Homing(Policy):
    def act(self, obs):
        return np.clip(-obs["state"], -1, 1)


def test_a_users_entry_gives_its_task_a_script_demos_and_words(tmp_path):
    gymnasium.register("Homeward-v0", walker())
    register_task(
        TaskEntry(
            id="Homeward-v0",
            failures={"lost": "It went astray."},
            demos=tmp_path / "walks.hdf5",
            script=lambda obs: (Homing().act(obs), np.zeros(len(obs["state"]), bool)),
        )
    )
    task = task_of("Homeward-v0")
    envs = make(task, 2)
    played = play(envs, Scripted("expert", 0, 1, 0).policy(envs, stops=False), range(10))
    assert all(episode.success for episode in played if len(episode) > 3)
    assert demos_to_read(None, task) == tmp_path / "walks.hdf5"
    assert entry_for(task).explain("lost") == "It went astray."
    assert entry_for(task_of("Pendulum-v1")) == TaskEntry()


def test_two_lambdas_stay_two_tasks_and_take_any_file_that_fits():
    first, second = (
        task_of(lambda env_id=env_id: gymnasium.make(env_id)) for env_id in ("Pendulum-v1", "CartPole-v1")
    )
    assert (make(first, 1).horizon, make(second, 1).horizon) == (200, 500)
    assert make(replace(first, horizon=300), 1).horizon == 300
    by_id = make(task_of("Pendulum-v1"), 1).record
    make(first, 1).record.require_match(by_id, "file")
    with pytest.raises(InputError, match="does not fit"):
        make(second, 1).record.require_match(by_id, "file")


def test_slow_environments_step_in_other_processes_with_the_same_results(monkeypatch, capsys):
    monkeypatch.setattr(gym_envs, "available_cores", lambda: 2)
    task = task_of(walker(pause=0.001))
    shared, alone = make(task, 5), make(replace(task, processes=1), 5)
    assert "2 processes step it" in capsys.readouterr().out
    for ours, theirs in zip(*(play(envs, Homing(), range(15)) for envs in (shared, alone)), strict=True):
        assert np.array_equal(ours.obs["state"], theirs.obs["state"])
        assert (ours.terminated, ours.success) == (theirs.terminated, theirs.success)
    shared.vector.reset(seed=0)
    (worker,) = set(shared.vector.step(np.zeros((5, 3)))[4]["process"].tolist()) - {os.getpid()}
    shared.vector.close()
    with pytest.raises(ProcessLookupError):
        os.getpgid(worker)


def test_an_error_in_a_worker_is_named():
    envs = make(replace(task_of(walker(fails_elsewhere=True)), processes=2), 2)
    with pytest.raises(InputError, match="ValueError: lost"):
        list(play(envs, Homing(), range(2)))
