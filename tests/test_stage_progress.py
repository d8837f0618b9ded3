"""How far episodes get, stage by stage: in evaluation, the report and the viewer."""

import json
from dataclasses import replace

import numpy as np
import pytest

from pipeline.analysis.milestones import Milestone
from pipeline.analysis.spec_text import Names
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import Episode
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import DEFAULT_TASK
from pipeline.envs.task import make
from pipeline.nets.encoder import Encoder, EncoderDesign
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor
from pipeline.reports.report import Findings, write_report
from pipeline.reports.summary import conclude
from pipeline.training.evaluation import evaluate, summarise
from pipeline.training.stage_progress import StagedPolicy, StageFollower
from pipeline.viewer.activity import Inputs
from pipeline.viewer.scene import Scene
from pipeline.viewer.watching import Watching

TASK = replace(DEFAULT_TASK, horizon=15)
DOWN, STILL = [0, 0, -1, 0, 0, 0, -1], [0, 0, 0, 0, 0, 0, -1]


class Steady(StagedPolicy):
    """Repeats one action. Each of its stages ends when a named number is within bounds."""

    def __init__(self, action, *ends, sound=()):
        spaces = make(TASK, 1).record.spaces
        names = Names(spaces)
        milestones = tuple(Milestone(names.region({name: span})) for name, *span in ends)
        sound = names.region(sound) if sound else ()
        encoder = Encoder(spaces.obs_size, EncoderDesign(milestones=milestones, sound=sound))
        super().__init__(Actor(encoder, Architecture(4), 7), spaces)
        self._action = action

    def act(self, obs):
        return np.tile(np.float32(self._action), (len(obs["cracked"]), 1))


@pytest.fixture(scope="module")
def smashing():
    """It passes its first stage at once, and its second only by cracking the plate."""
    return Steady(DOWN, ("hand_position[2]", -9, 9), ("cracked", 0.5, 1.5))


@pytest.fixture(scope="module")
def smashed(smashing):
    return evaluate(TASK, smashing, 3, 0)


def counts(evaluation):
    return [(each.reached, each.passed, each.failures) for each in evaluation.stages]


def test_an_episode_is_lost_where_it_was_spoiled_though_the_policy_gets_further(smashing, smashed):
    assert all(smashing.stages(episode.obs).max() == 2 for episode in smashed.examples.values())
    assert counts(smashed) == [(3, 3, {}), (3, 0, {"cracked": 3}), (0, 0, {})]


def test_an_unfinished_episode_is_lost_in_the_furthest_stage():
    waiting = evaluate(TASK, Steady(STILL, ("cracked", -1, 1), ("hand_position[2]", -9, 9)), 2, 0)
    assert counts(waiting) == [(2, 2, {}), (2, 2, {}), (2, 0, {"unfinished": 2})]


def test_a_policy_of_one_stage_has_no_such_figures():
    assert not {"stages", "weakest_stage"} & evaluate(TASK, Steady(STILL), 1, 0).result().keys()


@pytest.mark.parametrize(("lost", "passed", "weakest"), [((50, 45), 5, 2), ((50, 49), 1, 2), ((99, 1), 0, 1)])
def test_the_weakest_stage_surely_loses_the_largest_share(smashing, smashed, lost, passed, weakest):
    endings = [(0, "cracked")] * lost[0] + [(1, "cracked")] * lost[1] + [(3, "success")] * passed
    assert replace(smashed, stages=StageFollower(smashing).results(endings)).weakest_stage.stage == weakest


@pytest.mark.parametrize(
    ("success", "goal_test", "passed"),
    [(True, False, [1, 1, 1]), (False, True, [0, 0, 0]), (None, True, [1, 1, 1]), (None, None, [0, 0])],
)
def test_success_or_else_the_goal_test_passes_every_stage(smashing, success, goal_test, passed):
    follower = StageFollower(smashing)
    follower.begin(0, 7)
    episode = Episode({}, np.zeros((1, 7)), np.zeros(1), success=success, seed=7)
    assert [each.passed for each in summarise([episode], lambda _: goal_test, follower).stages] == passed


def test_the_result_and_the_report_name_the_stage_that_needs_demos(smashed, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("pipeline.reports.report._clips", lambda evaluations: [])
    folder = RunFolder(tmp_path, "")
    conclude(folder, {"cloning": smashed})
    write_report(folder, Findings(TASK, None, {"cloning": smashed}))
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["weakest_stage"], result["stages"][1]["ends_when"]) == (2, "cracked is 0.5 to 1.5")
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        assert "Stage 2 most needs more demos or corrections: cloning lost 3 of the 3" in text
        assert "cracked is 0.5 to 1.5" in text


def test_the_viewer_does_not_call_a_spoiled_state_the_first_stage():
    envs, policy = make(TASK, 1), Steady(STILL, ("cracked", -1, 1), sound={"hand_position[2]": (8, 9)})
    assert Watching(envs, Scene(envs), policy, None, [1]).status().lines[0].text.startswith("In no stage")


def test_the_viewer_names_the_stage_and_tallies_as_evaluation_does(smashing):
    envs = make(TASK, 1)
    watching = Watching(envs, Scene(envs), smashing, None, episode_seeds(Purpose.EVALUATE, 0)[:3])
    assert watching.status().lines[0].text == "Stage 2 of 3, until cracked is 0.5 to 1.5"
    while not watching.ended:
        watching.tick(Inputs())
    assert watching.status().lines[0].text.startswith("Lost in stage 2")
    while not watching.finished:
        watching.tick(Inputs())
    assert [line.text for line in watching.status().stages] == [
        "Stage 1: 3 of 3",
        "Stage 2: 0 of 3",
        "Stage 3: 0 of 0",
    ]
