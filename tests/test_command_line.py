"""The stages as a user runs them, and what they say to bad input."""

import csv
import json
import shlex
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from test_docs import run_jobs_here
from toy_envs import write_toy_demos

import pipeline
from pipeline.cli.main import main
from pipeline.cli.sweeps import sweep
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.hdf5 import read_demos
from pipeline.data.task import Task
from pipeline.training.checkpoints import FORMAT_VERSION

DEMOS = Path(__file__).parents[1] / "demos"
QUICK = "steps=300", "episodes=4", "cloning.updates=20", "cloning.candidates=1", "report.enabled=false"


@pytest.fixture(scope="module")
def trained(run_stage):
    return run_stage("stage=irl", *QUICK, "cloning.updates=1000", "reward.distillation.updates=100")


@pytest.fixture(scope="module")
def bad_files(tmp_path_factory, trained):
    folder = tmp_path_factory.mktemp("bad")
    demos, policy = (DEMOS / "plate.hdf5").read_bytes(), (trained / "policy.pt").read_bytes()
    first_actions = read_demos(DEMOS / "plate.hdf5").episodes[0].actions[0].tobytes()
    middle = len(policy) // 2
    contents = {
        "empty": b"",
        "cut.hdf5": demos[: len(demos) // 2],
        "altered.hdf5": demos.replace(first_actions, first_actions[::-1], 1),
        "pointer": b"version https://git-lfs.github.com/spec/v1\n",
        "cut.pt": policy[:middle],
        "altered.pt": policy[:middle] + bytes(8) + policy[middle + 8 :],
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    torch.save({"format_version": 1, "payload": Path("code")}, folder / "pickled.pt")
    torch.save({"format_version": FORMAT_VERSION + 1}, folder / "newer.pt")
    np.savez(folder / "wide.npz", obs=np.zeros((3, 5)), acts=np.zeros((2, 1)), indices=[], terminal=[True])
    np.savez(
        folder / "nan.npz", obs=np.full((3, 3), np.nan), acts=np.zeros((2, 1)), indices=[], terminal=[True]
    )
    return folder


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("stage=irl demos=nowhere.hdf5", "nowhere.hdf5 does not exist"),
        ("stage=irl demos={bad}", "is one of our demo files: name it"),
        ("stage=irl demos={bad}/empty", "is empty"),
        ("stage=irl demos={bad}/cut.hdf5", "is damaged"),
        ("stage=irl demos={bad}/altered.hdf5", "is damaged"),
        ("stage=bc demos={bad}/pointer", "Git LFS"),
        ("stage=irl task=plate demos={demos}/pour.hdf5", "is for Pour-v0, not PlatePlace-v0: use task=pour"),
        ("stage=irl task=pour policy={run}/policy.pt", "is for PlatePlace-v0"),
        ("stage=eval", "needs policy="),
        ("stage=eval policy={run}/reward.pt", "holds a reward, not a policy"),
        ("stage=eval policy={bad}/cut.pt", "is damaged"),
        ("stage=eval policy={bad}/altered.pt", "is damaged"),
        ("stage=eval policy={bad}/pickled.pt", "more than tensors"),
        ("stage=eval policy={bad}/newer.pt", f"format version {FORMAT_VERSION + 1}, newer than"),
        ("stage=eval policy={run}/policy.pt out={run}/policy.pt", "policy.pt"),
        ("stage=bc policy={run}/policy.pt", "holds none"),
        ("stage=record demos=new.hdf5 out={run}", "already holds a run"),
        ("stage=inspect demos=~nobody_here/a${{b}}", "~nobody_here/a${b} does not exist"),
        ("task=null", "task cannot be null"),
        ("stage=record task=gym task.id=a:b:c", "cannot make"),
        ("stage=train", "there is no stage=train: choose from all, bc"),
        ("tsk=pour", "did you mean task?"),
        ("learner.actorlr=1", "did you mean learner.actor_lr?"),
        ("+learner.speed=1", "there is no setting learner.speed"),
        ("learner.actor_lr=fast", "learner.actor_lr=fast: should be a valid number"),
        ("training.discount=1.5", "training.discount=1.5: should be less than 1"),
        ("cloning.lr=nan", "cloning.lr=nan"),
        ("episodes=0", "episodes=0"),
        ("seed=-1", "seed=-1"),
        ("steps=10", "one episode takes 60"),
        ("device=gpu", "'cpu', 'cuda' or 'auto'"),
        ("irl", "cannot read the setting 'irl'"),
        ("task=gym", "needs task.id"),
        ("task=gym task.id=Pendulum-v1", "no demos are shipped"),
        ("stage=record task=gym task.id=Nothing-v0", "Nothing"),
        ("stage=record task=gym task.id=Unsupported-v0", "only a Box of floats or a Discrete"),
        ("stage=record task=gym task.id=Pendulum-v1", "no scripted demonstrator"),
        ("stage=record demos={demos}/plate.hdf5", "never changed"),
        ("stage=import task=gym task.id=Pendulum-v1 source={bad}/wide.npz", "shape (3, 5)"),
        ("stage=import task=gym task.id=Pendulum-v1 source={bad}/nan.npz", "not finite"),
        ("stage=import task=plate source={bad}/wide.npz", "task=gym"),
        ("stage=rl learner=ppo learner.epoch=3", "did you mean learner.epochs?"),
        ("curiosity=1", "is a group"),
        ("cloning.input_noise=1e99", "at most"),
        ("report._target_=nowhere", "cannot be loaded"),
        ("steps=true", "not a switch"),
        ("resume={bad}", "holds no run"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(
    arguments, cause, bad_files, trained, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
    words = [word.format(bad=bad_files, demos=DEMOS, run=trained) for word in arguments.split()]
    monkeypatch.setattr(sys, "argv", ["pipeline", *words])
    with pytest.raises(SystemExit) as stop:
        main()
    assert cause in stop.value.code
    assert "\n" not in stop.value.code
    assert not list(tmp_path.iterdir())


def test_an_error_is_all_that_is_printed(command):
    done = command("stage=irl", "demos=nowhere.hdf5")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "error: nowhere.hdf5 does not exist\n")


def test_the_default_stage_ends_with_a_table_and_a_command_that_works(command, command_here, tmp_path):
    out = "Zoë's [runs], no. 1"
    done = command(*QUICK, "reward.distillation.updates=2", f"out={out}")
    assert done.returncode == 0, done.stderr
    assert all("━" in line for line in done.stderr.splitlines())  # Progress bars, and no noise.
    rows = [line.split()[0] for line in done.stdout.splitlines() if "%" in line]
    assert rows[1:] == ["demonstrator", "cloning", "IRL"]
    folder = tmp_path / out
    assert {path.name for path in folder.iterdir()} >= {
        "config.yaml",
        "metrics.csv",
        "policy.pt",
        "reward.pt",
        "result.json",
    }
    result = json.loads((folder / "result.json").read_text())
    assert (result["episodes"], result["env_steps"]) == (4, 300)
    with (folder / "metrics.csv").open() as file:
        assert list(csv.DictReader(file))[-1]["env_steps"] == "300"

    again = command_here(*QUICK, f"out={out}")
    assert (again.returncode, "already holds a run" in again.stderr) == (1, True)
    suggested = shlex.split(done.stdout.splitlines()[-1].removeprefix("Next: python -m pipeline"))
    assert suggested == ["stage=view", f"policy={out}/policy.pt"]
    assert command_here("stage=eval", suggested[1], "episodes=1").returncode == 0


def test_a_sweep_gives_each_job_its_own_folder(command_here, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "run_jobs", run_jobs_here)  # test_sweeps.py starts real processes.
    done = command_here("-m", "stage=bc", "task=plate,pour", *QUICK[1:], "task.horizon=3", "out=sweep")
    assert done.returncode == 0, done.stderr
    results = [json.loads((tmp_path / "sweep" / job / "result.json").read_text()) for job in "01"]
    assert ["share_in_mug" in result for result in results] == [False, True]


def test_help_answers_without_torch(command):
    done = command("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "stage=irl" in done.stdout
    assert "torch" not in done.stderr


def test_a_loaded_policy_plays_the_episodes_that_eval_counts(run_stage, trained):
    folder = run_stage("stage=eval", f"policy='{trained}/policy.pt'", "episodes=4")
    result, at_training = (json.loads((run / "result.json").read_text()) for run in (folder, trained))
    policy, reward = pipeline.load_policy(trained / "policy.pt"), pipeline.load_reward(trained / "reward.pt")
    env, total = gymnasium.make("PlatePlace-v0"), 0
    for seed in episode_seeds(Purpose.EVALUATE, 0)[:4]:
        obs, truncated = env.reset(seed=seed)[0], False
        policy.reset()
        while not truncated:
            obs, earned, _, truncated, _ = env.step(policy(obs))
            total += earned
    assert total / 4 == result["mean_return"] == at_training["mean_return"] > 0

    scores = reward(read_demos(DEMOS / "plate.hdf5").episodes[0].obs)
    assert 0 < scores[0] < scores[-1] < 1
    assert np.ndim(reward(obs)) == 0
    with pytest.raises(ValueError, match="needs 'cracked'"):
        policy(np.zeros(30))


def test_a_file_cannot_make_us_import_a_module(run_stage, command, command_here, tmp_path):
    write_toy_demos(tmp_path / "toy.hdf5", Task("gym", "toy_envs:Reach-v0"))
    named = "task=gym", "task.id=toy_envs:Reach-v0"
    folder = run_stage("stage=bc", *named, f"demos='{tmp_path}/toy.hdf5'", *QUICK)
    assert "custom code" in command_here("stage=eval", f"policy={folder}/policy.pt").stderr
    assert command("stage=eval", f"policy={folder}/policy.pt", "episodes=1", *named).returncode == 0


@pytest.mark.parametrize("task", ["plate", "pour"])
def test_the_shipped_files_hold_20_successful_scripted_demos(task):
    episodes = read_demos(DEMOS / f"{task}.hdf5").episodes
    assert [(episode.success, episode.source) for episode in episodes] == [(True, "scripted")] * 20


def test_import_splits_episodes_and_tells_time_outs_from_ends(run_stage, tmp_path):
    obs, actions = np.arange(207 * 3.0).reshape(-1, 3), np.linspace(-2, 2, 205)[:, None]
    np.savez(
        tmp_path / "theirs.npz",
        obs=obs,
        acts=actions,
        rews=np.ones(205),
        indices=[200],
        terminal=[True, True],
    )
    run_stage(
        "stage=import",
        "task=gym",
        "task.id=Pendulum-v1",
        f"source='{tmp_path}/theirs.npz'",
        f"demos='{tmp_path}/ours.hdf5'",
    )
    first, second = read_demos(tmp_path / "ours.hdf5").episodes
    assert (first.terminated, second.terminated) == (False, True)
    assert np.array_equal(second.obs["state"], obs[201:])
    assert np.array_equal(second.actions, actions[200:])


def test_the_public_pendulum_file_imports_whole(run_stage, public_file, tmp_path):
    source = public_file("imitation/pendulum_0_final.npz")
    folder = run_stage(
        "stage=import",
        "task=gym",
        "task.id=Pendulum-v1",
        f"source='{source}'",
        f"demos='{tmp_path}/ours.hdf5'",
    )
    result = json.loads((folder / "result.json").read_text())
    assert (result["episodes"], result["steps"], round(result["mean_return"], 1)) == (56, 11200, -189.4)
    # Pendulum's own dynamics confirm that each action lines up with its observations.
    episode, env = read_demos(tmp_path / "ours.hdf5").episodes[-1], gymnasium.make("Pendulum-v1").unwrapped
    cosine, sine, speed = episode.obs["state"][0]
    env.state = np.array([np.arctan2(sine, cosine), speed])
    assert env.step(episode.actions[0])[0] == pytest.approx(episode.obs["state"][1], abs=1e-5)


@pytest.mark.parametrize("setting", ["cloning.lr=1e30", "learner.critic_lr=1e30"])
def test_training_that_diverges_saves_no_policy(setting, run_stage):
    with pytest.raises(InputError, match="diverged"):
        run_stage("stage=irl", *QUICK, setting)


def test_a_files_task_brings_its_own_defaults(command_here):
    printed = command_here("stage=irl", f"demos={DEMOS}/fetch_push.hdf5", "--cfg", "job").stdout
    assert "steps: 100000" in printed and "name: fetch_push" in printed


@pytest.mark.parametrize(
    ("encoding", "expected"), [("utf-8-sig", "\nsteps: 777"), ("utf-16", "save it as UTF-8")]
)
def test_a_config_file_saved_on_windows(encoding, expected, command, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text(
        "# @package _global_\nsteps: 777\n", encoding, newline="\r\n"
    )
    done = command("+experiment=mine", "--config-dir", ".", "--cfg", "job")
    assert expected in done.stdout + done.stderr and "Traceback" not in done.stderr
