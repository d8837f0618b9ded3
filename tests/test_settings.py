"""Every setting is applied or refused, whether it is typed or in a config file."""

import shlex
import sys

import pytest
import yaml

from pipeline.cli import single_run
from pipeline.cli.main import main

EXPERIMENT = "--config-dir . +experiment=mine"


@pytest.fixture
def outcome(tmp_path, monkeypatch):
    """The values that a command would call its stage with, or else its error."""
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
    monkeypatch.setattr(single_run, "call_stage", lambda values, folder: calls.append(values))

    def run(line, content=None, file="experiment/mine.yaml"):
        if content is not None:
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        monkeypatch.setattr(sys, "argv", ["pipeline", *shlex.split(line)])
        try:
            main()
        except SystemExit as stop:
            return stop.code
        return calls.pop()

    return run


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("stage=bc source=mine.hdf5", "stage=bc does not use source (for stage=import)"),
        ("stage=bc demos=a.hdf5 join=b.hdf5 drop=[0]", "join (for stage=export), drop (for stage=export)"),
        ("stage=bc learner=sac", "does not use learner"),
        ("stage=plan training.batch_size=4", "does not use training.batch_size"),
        ("stage=inspect checkpoint_seconds=1", "does not use checkpoint_seconds"),
        ("jobs=2", "add -m"),
        ("seed=1,2", "add -m"),
        ("+sed=1", "there is no setting sed: did you mean seed?"),
        ("+experiment=mine", "--config-dir"),
        ("--experimental-rerun config.pickle", "unrecognized"),
    ],
)
def test_a_typed_setting_that_would_do_nothing_is_named(line, cause, outcome, tmp_path):
    assert cause in outcome(line)
    assert not list(tmp_path.iterdir())


def test_use_follows_interpolations_in_a_users_own_stage(outcome):
    stage = "_target_: mine.run\nrate: ${learner.actor_lr}\n"
    line = "--config-dir . stage=mine learner.actor_lr='${cloning.lr}' cloning.lr=0.5"
    assert outcome(line, stage, "stage/mine.yaml")["stage"]["rate"] == 0.5
    assert "does not use seed" in outcome(f"{line} seed=1")


def test_a_tasks_defaults_for_other_stages_are_not_refused(outcome):
    assert outcome(EXPERIMENT, "stage: eval\ntask: door\n")["stage"]["task"]["name"] == "door"


@pytest.mark.parametrize(
    "content",
    [
        "# @package _global_\ndefaults: [override /task: pour]\nsteps: 777\nlearner: {actor_lr: 0.5}\n",
        "task: pour\nsteps: 777\nlearner.actor_lr: 5e-1\n",
        "\ufeff# Title\r\n---\r\n#@package _global_\r\n\r\ntask: pour\r\nsteps: 777\r\nlearner.actor_lr: .5",
    ],
)
def test_an_experiment_file_is_applied(content, outcome):
    stage = outcome(f"seed=4 {EXPERIMENT}", content)["stage"]
    assert (stage["task"]["name"], stage["steps"], stage["learner"]["actor_lr"]) == ("pour", 777, 0.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Seed: 1", "there is no setting Seed: did you mean seed?"),
        ("# @package _global_\nstep: 1", "did you mean steps?"),
        ("shaping: {term: {}}", "does not use shaping.term"),
        ("stage: bc\nsource: mine.hdf5", "stage=bc does not use source (set in a config file"),
        ("stage: bc\nlearner: sac", "stage=bc does not use learner (set"),
        ("stage: 3", "is a group"),
        ("defaults: [{task: pour, stage: bc}]", "Too many keys"),
        ("steps: 1\nseed:\xa01\nepisodes: 1", r"line 2, 'seed:\xa01'"),
        ("", "holds no settings"),
        ("seed=1", "name: value"),
        ("seed: 1\nseed: 2", "mine.yaml, line 2, 'seed: 2': found duplicate key seed"),
        ("seed: 1".encode("utf-16"), "mine.yaml cannot be read: save it as UTF-8"),
        ("hydra.run.dir: there", "out names the folder"),
        ("hydra.sweeper.params: {seed: '1,2'}", "add -m"),
    ],
)
def test_or_it_is_refused(content, cause, outcome):
    assert cause in outcome(EXPERIMENT, content)


def test_a_saved_reward_in_an_experiment_is_frozen_as_a_typed_one_is(outcome):
    typed = outcome("stage=rl reward.path=reward.pt")["stage"]
    assert outcome(EXPERIMENT, "stage: rl\nreward.path: reward.pt")["stage"] == typed


def test_the_docs_example_and_its_choices_win_over_a_stages_own(outcome, request):
    page = (request.config.rootpath / "docs/settings.md").read_text(encoding="utf-8")
    example = page.split("```yaml")[1].split("```")[0]
    assert outcome(EXPERIMENT, example, "experiment/mine.yml")["stage"]["cloning"]["updates"] == 3000
    typed = outcome("stage=rl learner=ppo task=gym")["stage"]
    assert outcome(EXPERIMENT, "learner: ppo\nstage: rl\ntask: gym")["stage"] == typed


def test_a_file_with_the_name_of_a_shipped_one_is_refused(outcome):
    assert "is hidden by" in outcome("--config-dir . task=pour", "horizon: 5", "task/pour.yaml")


def test_a_file_in_another_folder_is_told_of_its_missing_header(outcome):
    assert "@package _global_" in outcome("--config-dir . +trial=mine", "seed: 1", "trial/mine.yaml")


def test_a_sweep_in_a_file_has_the_same_limit(outcome):
    assert "at most" in outcome(f"-m {EXPERIMENT}", "hydra.sweeper.params: {seed: 'range(1000000000)'}")


def test_demos_named_in_an_experiment_bring_their_tasks_defaults(outcome, request):
    demos = request.config.rootpath / "demos/fetch_push.hdf5"
    assert outcome(EXPERIMENT, f"demos: {demos}")["task"]["name"] == "fetch_push"
    assert outcome(f"{EXPERIMENT} demos={demos}", "task: pour")["task"]["name"] == "pour"


def test_lists_take_any_file_name(outcome):
    values = outcome("stage=export \"join=[é.hdf5, a (2).hdf5,'b,c']\" obs_keys=[größe,x]")
    assert (values["join"], values["obs_keys"]) == (["é.hdf5", "a (2).hdf5", "b,c"], ["größe", "x"])


def test_a_moved_file_can_be_named_for_resume(outcome, tmp_path):
    stored = yaml.safe_dump(outcome("stage=bc demos=old.hdf5 seed=5"))
    assert "add demos=" in outcome("resume=run", stored, "run/config.yaml")
    stage = outcome("resume=run demos=new.hdf5")["stage"]
    assert (stage["demos"], stage["seed"]) == ("new.hdf5", 5)
    assert "seed= differs" in outcome(f"resume=run demos=new.hdf5 {EXPERIMENT}", "seed: 6")


@pytest.mark.parametrize("key", ["_target_", "network", "factory", "success", "python"])
def test_a_stored_run_cannot_name_code(key, outcome):
    stored = yaml.safe_dump({"stage": {"_target_": "pipeline.stages.rl.run", "learner": {key: "os:abort"}}})
    assert "custom code, os:abort" in outcome("resume=run", stored, "run/config.yaml")
