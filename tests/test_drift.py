"""stage=replay without a viewer."""

import json
from dataclasses import replace

import pytest

from pipeline.common.errors import InputError
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.task import DEFAULT_TASK
from pipeline.envs.locations import demos_to_read


def result_of(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.fixture
def altered(tmp_path):
    """A file of two shipped demos, the second with these fields changed."""

    def write(changes):
        file = read_demos(demos_to_read(None, DEFAULT_TASK))
        first, second = file.episodes[:2]
        write_demos(tmp_path / "altered.hdf5", file.record, [first, replace(second, **changes(second))])
        return f"demos={tmp_path / 'altered.hdf5'}"

    return write


@pytest.mark.parametrize(("task", "episodes"), [("plate", 20), ("pour", 20), ("dishes", 1), ("serve", 1)])
def test_the_shipped_demos_are_reproduced_by_their_actions(run_stage, task, episodes):
    result = result_of(run_stage("stage=replay", f"task={task}", "viewer=none", f"episodes={episodes}"))
    assert result["episodes"] == episodes
    assert result["drift"] <= 1e-6


def test_changed_actions_show_as_drift(run_stage, altered):
    demos = altered(lambda episode: {"actions": 0.99 * episode.actions})
    result = result_of(run_stage("stage=replay", "viewer=none", demos))
    assert result["drifted"] == 1
    assert result["drifts"][0] <= 1e-6 < result["drifts"][1] == result["drift"]


def test_the_stored_state_is_enough_without_the_seed(run_stage, altered):
    assert (
        result_of(run_stage("stage=replay", "viewer=none", altered(lambda _: {"seed": None})))["drift"]
        <= 1e-6
    )


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        (lambda _: {"seed": None, "states": None}, "episode 1 has neither a seed nor"),
        (lambda episode: {"states": episode.states[:, :-1]}, "episode 1 has states that are not of this"),
    ],
)
def test_an_episode_with_no_usable_start_is_refused(run_stage, altered, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        run_stage("stage=replay", "viewer=none", altered(changes))


def test_with_no_display_and_no_terminal_the_default_is_to_measure(command):
    finished = command("stage=replay", "episodes=2", DISPLAY="", WAYLAND_DISPLAY="", SSH_CONNECTION="remote")
    assert "All 2 episodes are reproduced" in finished.stdout
