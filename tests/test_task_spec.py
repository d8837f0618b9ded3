"""What is proposed from demos, and how a user overrules it."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from toy_envs import spec_of, write_toy_demos

import pipeline
from pipeline.analysis.proposal import TaskFacts, analyse
from pipeline.analysis.spec_text import Names, as_values, in_words
from pipeline.common.errors import InputError
from pipeline.data.hdf5 import read_demos
from pipeline.data.spaces import Spaces
from pipeline.data.task import DEFAULT_TASK, Task
from pipeline.data.trajectory import Trajectory
from pipeline.envs.locations import demos_to_read
from pipeline.training.dataset import make_dataset, open_demos
from pipeline.training.spec_file import read_spec, write_spec


def carrying(count=10):
    """Flat observations of a hand, a thing and its place, in the plane. The hand fetches the thing."""
    rng, demos = np.random.default_rng(0), []
    for thing, place in rng.uniform(-1, 1, (count, 2, 2)) + np.array([[3, 0], [6, 2]]):
        hand = np.r_[np.linspace([0, 0], thing, 15), np.linspace(thing, place, 15), [place] * 4]
        held = np.where(np.arange(34)[:, None] < 15, thing, hand) + rng.normal(0, 0.01, (34, 2))
        obs = np.c_[hand + rng.normal(0, 0.01, (34, 2)), held, [place] * 34]
        demos.append(Trajectory(obs, np.diff(hand, axis=0)))
    return demos


def shipped(task=DEFAULT_TASK):
    file = read_demos(demos_to_read(None, task))
    return [Trajectory.of(episode, file.record.spaces) for episode in file.kept], file


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-5, 0), (1e3, 1e6)])
def test_relations_and_context_are_found_in_a_flat_observation_in_any_unit(unit, offset):
    spec = spec_of([replace(demo, obs=demo.obs * unit + offset) for demo in carrying()])
    assert set(spec.relations) == {(0, 2), (1, 3), (0, 4), (1, 5), (2, 4), (3, 5)}
    assert spec.context.tolist() == [True] * 6 + [False] * 6
    far_away = np.array([[50.0, 9] * 3, [50, 9, 48, 9, 50, 9]]) * unit + offset
    assert spec.goal.inside(far_away).tolist() == [True, False]  # The second has left the thing behind.


def test_an_episode_that_passes_the_goal_and_goes_on_has_arrived():
    demo, goal = carrying()[0], spec_of(carrying()).goal
    there_and_back = Trajectory(np.r_[demo.obs, demo.obs[::-1]], np.zeros((67, 2)))
    assert goal.arrival(there_and_back) == goal.arrival(demo) < 31
    assert not goal.passes(demo.until(25))


def test_demos_that_go_on_past_the_goal_and_end_anywhere_show_the_goal_where_they_dwell():
    rng, demos = np.random.default_rng(1), []
    for demo in carrying():
        # At its place the thing is jiggled for a while, and then dragged off in any direction.
        drift = np.r_[rng.normal(0, 0.02, (50, 2)), np.linspace([0, 0], rng.normal(0, 2, 2), 15)]
        obs = np.r_[demo.obs, demo.obs[-1] + np.c_[drift, drift, np.zeros_like(drift)]]
        demos.append(Trajectory(obs, np.diff(obs[:, :2], axis=0)))
    carried_off = np.array([[6.0, 2] * 3, [5, 2, 5, 2, 6, 2]])
    spec = spec_of(demos)
    assert spec.goal.inside(carried_off).tolist() == [True, False]
    assert as_values(spec_of(demos, overshoots=True)) == as_values(spec)
    assert "go on past the goal" in in_words(spec)[-1]
    assert spec_of(demos, overshoots=False).goal.inside(carried_off).all()
    assert not spec_of(carrying()).overshoots


@pytest.mark.parametrize("count", [1, 2, 3, 5, 20])
def test_the_plate_s_relative_readings_always_count(count, default_settings):
    spec = make_dataset(open_demos(default_settings("task"), None, None, count)).spec
    context = {name.partition("[")[0] for name in as_values(spec)["context"] if " - " not in name}
    assert {"plate_position", "slot_position", "slot_normal"} <= context
    assert not context & {"plate_to_slot", "plate_to_slot_in_rack", "hand_to_plate", "cracked"}


def test_a_quarter_spilled_is_not_an_arrival():
    demos, file = shipped(Task("pour", "Pour-v0"))
    obs, goal = file.episodes[0].obs, spec_of(demos).goal
    for share, arrives in [(1, True), (0.75, False)]:
        changed = file.record.spaces.flatten(obs | {"fill_levels": 0 * obs["fill_levels"] + [0, share]})
        assert goal.inside(changed)[-1] == arrives


def test_unlabelled_failures_are_kept_but_do_not_widen_the_goal_and_a_label_wins():
    demos, _ = shipped()
    mixed = [demo.until(12) for demo in demos[:5]] + demos[5:]
    spec = spec_of(mixed)
    assert {0, 1, 2, 3, 4} <= set(spec.preprocess.odd_demos) and len(spec.preprocess.odd_demos) <= 6
    assert not any(map(spec.goal.passes, mixed[:5]))
    assert len(spec.preprocess(mixed)) == 20
    assert "0, 1, 2, 3, 4" in in_words(spec)[-1]
    labelled = spec_of(mixed, labels=[True] + [None] * 19)
    assert list(map(labelled.goal.passes, mixed[:2])) == [True, False]


def test_demos_that_the_user_calls_odd_do_not_widen_the_goal():
    demos = carrying(8)
    demos[0] = demos[0].until(18)
    assert spec_of(demos).goal.passes(demos[0])
    assert not spec_of(demos, odd_demos=[0]).goal.passes(demos[0])


def test_on_a_grid_only_the_last_cell_is_the_goal():
    spaces = Spaces({"cell": ()}, (0.0,), (1.0,), (), choices=2, categories={"cell": 6})
    demos = [Trajectory(np.eye(6)[way], np.eye(2)[[0, 1, 1]]) for way in ([0, 1, 3, 5], [0, 2, 4, 5]) * 5]
    assert analyse(demos, spaces).goal.inside(np.eye(6)).tolist() == [False] * 5 + [True]


def test_a_single_walk_is_not_taken_for_a_goal():
    phase = np.arange(301)[:, None] / 5 + np.arange(4)
    walk = Trajectory(np.sin(phase), np.zeros((300, 1)))
    goal = spec_of([walk]).goal
    assert goal.ongoing and goal.passes(walk)
    assert not goal.passes(replace(walk, terminated=True))
    assert not goal.passes(replace(walk, obs=walk.obs + 1))


def test_a_fall_is_not_taken_for_a_goal_and_a_late_arrival_is():
    times = np.linspace(0, 1, 301)[:, None]
    hopping = Trajectory(np.sin(100 * times + np.arange(4)), np.ones((300, 1)), terminated=True)
    arriving = replace(hopping, obs=times * np.ones(4))
    spec = spec_of([hopping], facts=TaskFacts(1000))
    assert spec.goal.ongoing and spec.preprocess([hopping])[0].doubted.sum() == 75
    assert not spec_of([arriving], facts=TaskFacts(320)).goal.ongoing


def test_the_saved_spec_reads_back_the_same_and_an_edit_takes_effect(tmp_path):
    demos, path = carrying(), tmp_path / "spec.yaml"
    write_spec(path, spec := spec_of(demos))
    again = spec_of(demos, **read_spec(path).model_dump())
    assert (again.goal, as_values(again)) == (spec.goal, as_values(spec))

    path.write_text(
        "\ufeffrelations: ['x[2]  -  x[4]']\r\ngoal:\r\n- {'x[2] - x[4]': [-1, 1]}\r\nduration: 100\r\n",
        "utf-8",
    )
    edited = spec_of(demos, **read_spec(path).model_dump())
    assert (edited.relations, edited.discount) == (((2, 4),), 0.986)
    assert edited.goal.inside(np.array([[0, 0, 5.5, 0, 5, 0], [0, 0, 7, 0, 5, 0]])).tolist() == [True, False]


def test_a_run_prints_saves_and_reports_its_spec_and_takes_it_back(run_stage, tmp_path, capsys):
    write_toy_demos(tmp_path / "demos.hdf5", Task("gym", "Reach-v0"))
    quick = "stage=bc", "task=gym", "task.id=Reach-v0", f"demos='{tmp_path}/demos.hdf5'", "episodes=2"
    quick += "cloning.updates=5", "cloning.candidates=1"
    saved = yaml.safe_load((run_stage(*quick) / "task_spec.yaml").read_text())
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(saved | {"duration": 77}))
    folder = run_stage(*quick, f"spec='{tmp_path}/mine.yaml'", "report.enabled=true")
    for text in (capsys.readouterr().out, (folder / "report.html").read_text()):
        assert "gets there in 77 steps" in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Goal: []", "has no entry Goal"),
        ("- duration", "lines"),
        ("duration: [", "is not YAML"),
        ("duration: -3", "duration: Input should be greater than 0"),
        ("context: [stat]", "did you mean 'state'"),
        ("relations: [state]", "write it as 'one - other'"),
        ("goal: [{state: [1, 0]}]", r"\[least, most\]"),
        ("grippers: [4]", "names action 4"),
        ("odd_demos: [10]", "of 0 to 9"),
    ],
)
def test_a_bad_spec_is_named_and_leaves_nothing(text, message, tmp_path):
    write_toy_demos(tmp_path / "demos.hdf5", Task("gym", "Reach-v0"))
    (tmp_path / "spec.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        pipeline.train_bc(
            "Reach-v0", tmp_path / "demos.hdf5", spec=tmp_path / "spec.yaml", out=tmp_path / "run"
        )
    assert not (tmp_path / "run").exists()


def test_a_movement_at_full_speed_is_no_on_off_control_and_a_gripper_is():
    rng, demos = np.random.default_rng(0), []
    for _ in range(5):
        actions = np.c_[rng.uniform(0.8, 1, 30), rng.normal(0, 0.2, 30), np.where(np.arange(30) < 12, 1, -1)]
        obs = np.r_[[[0, 0, 1]], np.c_[actions[:, :2].cumsum(0), actions[:, 2]]]
        demos.append(Trajectory(obs, actions))
    assert as_values(spec_of(demos))["grippers"] == [2]


def test_a_faint_tilt_of_our_arm_is_not_magnified(default_settings):
    """It shows which way the hand is moving, and a clone that reads it only goes on as it was going."""
    spec = make_dataset(open_demos(default_settings("task"), None, None, None)).spec
    scales = dict(zip(Names(spec.spaces).numbers, spec.scales.scale, strict=False))
    assert min(scale for name, scale in scales.items() if "axes" in name or "turn" in name) >= 0.15


def test_demos_that_stop_dead_make_the_goal_as_exact_as_they_are():
    """A peg goes 20 cm down, and ends within 3 mm of the bottom. A centimetre short is no arrival."""
    depths = [np.r_[np.linspace(-0.2, end, 30), [end] * 3] for end in np.linspace(-0.003, 0, 10)]
    goal = spec_of([Trajectory(each[:, None], np.diff(each)[:, None] + 0.5) for each in depths]).goal
    assert goal.inside(np.array([[-0.004], [-0.01]])).tolist() == [True, False]
