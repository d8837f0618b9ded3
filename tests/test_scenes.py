"""Users' scenes: robots, starts, observations, success, mistakes, and files that know their scene."""

import json
import runpy
import shutil
import sys
from dataclasses import asdict, replace

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pydantic import TypeAdapter
from scene_files import (
    GANTRY,
    ROOT,
    SO101,
    STACK_SUCCESS,
    STACK_XML,
    STACK_YAML,
    offline_menagerie,
    scene_task,
    write_stack,
)

from pipeline.common.errors import InputError
from pipeline.data.task import TaskChoice, TaskRecord
from pipeline.envs import entry_for
from pipeline.envs.task import make

UNSET = TaskChoice(None, None, None, None, {})
SCRIPTS = runpy.run_path(str(ROOT / "benchmarks/scene_scripts.py"))


def started(file, count=4, **settings):
    envs = make(scene_task(file, **settings), count, 1)
    return envs, envs.vector.reset(seed=0)[0]


def follow(envs, obs, script, steps):
    for _ in range(steps):
        obs, *_, info = envs.vector.step(envs.simulation.actions_for(script(obs)))
    return obs, info


def go(envs, obs, key, offset, grip, steps=12):
    def script(obs):
        shift = np.clip((obs[key] + offset) / 0.04, -1, 1)
        return np.c_[shift, np.zeros((len(shift), 3)), np.full(len(shift), grip)]

    return follow(envs, obs, script, steps)


@pytest.mark.parametrize("name", SCRIPTS["CLEAN"])
def test_a_script_solves_each_example_and_its_near_misses_fail(name, tmp_path, monkeypatch):
    if name != "drawer":
        offline_menagerie(tmp_path, monkeypatch)
    file = ROOT / f"examples/{name}.yaml"
    assert len(file.read_text().splitlines()) <= 15
    envs, _ = started(file, 5)
    for script in (SCRIPTS["CLEAN"][name], *SCRIPTS["NEAR_MISSES"][name].values()):
        obs, info = envs.vector.reset(seed=0)
        assert not info["is_success"].any()
        _, info = follow(envs, obs, lambda obs, script=script: script(obs)[0], 70)
        assert set(info["is_success"]) == {script is SCRIPTS["CLEAN"][name]}
    assert not envs.simulation.batch.warning.any()


def test_the_peg_has_2_mm_to_spare():
    model = mujoco.MjModel.from_xml_path(str(ROOT / "examples/peg_in_hole.xml"))
    data = mujoco.MjData(model)
    data.qpos[:3] = model.body("hole").pos + np.array([0, 0, 0.01])
    mujoco.mj_kinematics(model, data)
    walls = np.flatnonzero(model.geom_bodyid == model.body("hole").id)[1:]
    gaps = [
        mujoco.mj_geomDistance(model, data, model.body("peg").geomadr[0], wall, 1, None) for wall in walls
    ]
    assert gaps == pytest.approx([0.001] * 8, abs=1e-5)


@pytest.mark.parametrize(
    "robot", ["panda", "{file: arm.xml, tool: tip, gripper: jaws}", "{tool: tip, gripper: jaws}"]
)
def test_an_arm_stacks_the_tutorials_blocks(robot, tmp_path, capsys):
    (tmp_path / "arm.xml").write_text(GANTRY)
    xml = STACK_XML.replace("<mujoco>", '<mujoco><include file="arm.xml"/>') if robot[1] == "t" else STACK_XML
    envs, obs = started(write_stack(tmp_path, STACK_YAML.replace("panda", robot) + STACK_SUCCESS, xml), 2)
    assert obs["gripper_opening"] == pytest.approx(1, abs=0.01)
    for key, height, grip, steps in [
        ("hand_to_block", 0.08, 1, 35),
        ("hand_to_block", 0, 1, 20),
        ("hand_to_block", 0, -1, 5),
        ("hand_to_block", 0.03, -1, 12),
        ("block_to_base", 0.08, -1, 35),
        ("block_to_base", 0.041, -1, 15),
        ("block_to_base", 0.041, 1, 4),
        ("hand_to_block", 0.08, 1, 15),
    ]:
        obs, info = go(envs, obs, key, (0, 0, height), grip, steps)
        assert set(info["is_success"]) == {(height, grip, steps) == (0.08, 1, 15)}
    assert not capsys.readouterr().out


def test_jaws_that_cannot_grip_are_named(tmp_path, capsys):
    if not SO101.exists():
        pytest.skip("the SO-101 is not in ../shared/data")
    robot = {"file": str(SO101 / "so101_new_calib.xml"), "tool": "gripperframe", "gripper": "gripper"}
    envs, obs = started(
        write_stack(tmp_path, json.dumps({"scene": "stack.xml", "robot": robot, "base": [0, 0, 0.01]}))
    )
    assert "cannot hold a 2 cm cube" in capsys.readouterr().out
    moved, _ = follow(envs, obs, lambda _: np.tile([-0.5, 0, 0, 0, 0, 0, 1], (4, 1)), 6)
    shift = moved["hand_position"] - obs["hand_position"]  # With five joints, the position comes first.
    assert (shift[:, 0] < -0.03).all() and np.abs(shift[:, 1:]).max() < 0.005


def test_joint_targets_are_reached_no_faster_than_the_joints_may_turn(tmp_path):
    envs, obs = started(write_stack(tmp_path, STACK_YAML + "actions: joints\n"), 1)
    target = obs["joint_positions"] + np.array([1, -0.3, 0, 0.3, 0, 0, 1])
    track = np.array([envs.vector.step(np.c_[target, 1])[0]["joint_positions"][0] for _ in range(10)])
    assert np.abs(np.diff(track[:, 0])).max() < 1.15 * 2.175 * 0.1
    assert track[-1] == pytest.approx(target[0], abs=2e-3)
    assert not envs.entry.displacements


def test_a_scene_is_a_gymnasium_environment_that_gives_no_success_unasked(tmp_path):
    env = gymnasium.make("Scene-v0", file=write_stack(tmp_path))
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=0)
    obs, reward, *_, info = env.step(env.action_space.sample())
    assert (reward, info, sum(map(np.size, obs.values()))) == (0, {}, 46)
    judged = gymnasium.make(
        "Scene-v0", file=tmp_path / "stack.yaml", success=lambda obs: obs["block_position"][1] < -0.1
    )
    verdicts = [
        (obs["block_position"][1] < -0.1, info["is_success"])
        for obs, info in (judged.reset(seed=seed) for seed in range(8))
    ]
    assert set(verdicts) == {(True, True), (False, False)}


def test_observations_are_what_mujoco_says_of_the_same_state(tmp_path):
    knob = '<site name="knob" pos="0.1 0 0"/>'
    door = f'<body name="door" pos="0.3 0.4 0.2"><joint name="hinge"/><geom size="0.02"/>{knob}</body>'
    yaml = (
        STACK_YAML.replace("0.0]}", "0.0], yaw: [100, 170]}")
        + "  hinge: [10, 40]\n  hand: {yaw: [-20, 20]}\n"
    )
    envs, obs = started(write_stack(tmp_path, yaml, STACK_XML.replace("</worldbody>", door + "</worldbody>")))
    for row in range(4):
        data = envs.simulation.batch.get_data(row)
        mujoco.mj_forward(envs.simulation.model, data)
        hand, block, base = data.site("robot/hand"), data.body("block"), data.body("base")
        yaw, hand_yaw = 2 * np.arctan2(block.xquat[3], block.xquat[0]), np.arctan2(hand.xmat[3], hand.xmat[0])
        assert 100 <= np.degrees(yaw) <= 170 and 10 <= np.degrees(data.joint("hinge").qpos[0]) <= 40
        expected = {
            "block_position": block.xpos,
            "block_axes": [np.cos(yaw), np.sin(yaw), 0, 0, 0, 1],
            "hand_to_base": base.xpos - hand.xpos,
            "block_to_base": base.xpos - block.xpos,
            "block_turn_to_base": [0, 0, -yaw],
            "hand_turn_to_base": [0, 0, -hand_yaw],
            "hinge_joint": data.joint("hinge").qpos,
            "hand_to_knob": data.site("knob").xpos - hand.xpos,
        }
        for key, values in expected.items():
            assert obs[key][row] == pytest.approx(values, abs=3e-3 if "hand_turn" in key else 1e-6), key


def test_ten_crowded_things_start_apart_and_add_few_observations(tmp_path):
    body = '<body name="ball{}" pos="0.5 0 0.03">{}<geom size="0.03"/></body>'
    bodies = "".join(body.format(number, "<freejoint/>" * (number % 2)) for number in range(10))
    start = {f"ball{number}": {"x": [0.35, 0.6], "y": [-0.15, 0.15]} for number in range(10)}
    yaml = json.dumps({"scene": "stack.xml", "robot": "panda", "start": start})
    _, obs = started(write_stack(tmp_path, yaml, f"<mujoco><worldbody>{bodies}</worldbody></mujoco>"), 10)
    places = np.stack([obs[f"ball{number}_position"] for number in range(10)], 1)
    gaps = np.linalg.norm(places[:, None] - places[:, :, None], axis=3) + np.eye(10)
    assert gaps.min() > 0.058
    assert np.linalg.norm(obs["ball3_to_nearest"], axis=1) == pytest.approx(gaps[:, 3].min(1))
    assert sum(values[0].size for values in obs.values()) == 190


def test_the_scenes_cameras_become_observations(tmp_path):
    _, obs = started(write_stack(tmp_path), 1, cameras=True)
    assert set(obs) == {"hand_position", "hand_axes", "gripper_opening", "front_image", "wrist_image"}
    camera = '<camera name="top" pos="0.5 0.1 0.1"/></worldbody>'
    _, obs = started(
        write_stack(tmp_path, "scene: stack.xml\nrobot: panda", STACK_XML.replace("</worldbody>", camera)),
        1,
        cameras=True,
    )
    assert [key for key in obs if "image" in key] == ["top_image"]
    red, _, blue = obs["top_image"][0, 32, 32]
    assert blue > 3 * int(red)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  block:", "  brick:", "no body .*'brick'. The choices are: hand, block, base"),
        ("start:", "starts:", "no key starts. The keys are: scene, robot, base"),
        ("y: [-0.2", "why: [-0.2", "no key start.block.why. The keys are: x, y, z, yaw, held"),
        ("panda", "kuka", "should be panda, so101, ur5e"),
        ("robot: panda", "", "robot is missing"),
        ("[-0.2, 0.0]", "[-0.2, 0, 1]", "start.block.y should be a number, or two"),
        ("[-0.2, 0.0]", ".nan", "start.block.y should be a number"),
        ("  base:", "  block:", "line 5: block is given twice"),
        ("  base:", "\tbase:", "line 5"),
        (
            "stack.xml",
            "stak.xml",
            "no file .*stak.xml. The MJCF files in that folder are: arm.xml, stack.xml",
        ),
        ("x: [0.4, 0.55], y: [-0.2", "x: [0.4, 1.4], y: [-0.2", r"start.block: \(1.40.* is out of reach"),
        ("start:", "start:\n  hand: {z: 2}", "start.hand: .* is out of reach"),
        ("start:", "start:\n  hand: {z: -0.02}", "the robot.* inside each other"),
        ("y: [-0.2, 0.0]", "z: 0", "world's geoms and block start inside each other"),
        (
            "{x: [0.4, 0.55], y: [-0.2, 0.0]}\n  base: {x: [0.4, 0.55], y: [0.05, 0.2]}",
            "{y: 0.1}",
            "block and base start inside",
        ),
        ("{x: [0.4, 0.55], y: [-0.2, 0.0]}", "{held: true, z: -0.1}", "falls out of the gripper"),
        ("{x: [0.4, 0.55], y: [-0.2, 0.0]}", "[0, 1]", "a body takes ranges by axis"),
        (
            "start:",
            "success: {block: {near: bowl, within: 1}}\nstart:",
            "no body or site 'bowl'. The choices are: hand, block",
        ),
        ("start:", "success: {block: {near: base}}\nstart:", "asks for nothing"),
        ("start:", "unobserved: [bead*]\nstart:", "no movable body 'bead"),
        ("panda", "{file: arm.xml, tool: top}", "no site 'top'. The sites are: tip"),
        ("panda", "{file: arm.xml, tool: tip, gripper: x}", "no actuator 'x'.* choices are: jaws"),
        ("panda", "{file: arm.xml, tool: tip, home: [0]}", "the joints are: x, y, z, wrist"),
        ("<freejoint/>", "<frejoint/>", "stack.xml: .*frejoint.* line 5"),
    ],
)
def test_a_mistake_gets_one_line_with_the_choices(old, new, message, tmp_path):
    (tmp_path / "arm.xml").write_text(GANTRY)
    file = write_stack(tmp_path, STACK_YAML.replace(old, new), STACK_XML.replace(old, new))
    with pytest.raises(InputError, match=message) as error:
        make(scene_task(file), 1)
    assert "\n" not in str(error.value) and "stack.yaml" in str(error.value)


def test_a_file_names_what_has_changed_in_its_scene(tmp_path, capsys):
    file = write_stack(tmp_path)
    stored = make(scene_task(file), 1).record

    def reopened(*texts):
        write_stack(tmp_path, *texts)
        return make(UNSET.resolve(stored.task), 1).record

    as_windows_saves = "\ufeff# Mine\r\n" + (STACK_YAML + STACK_SUCCESS).replace(
        "[0.4, 0.55]", "[55e-2, .4]"
    ).replace("\n", "\r\n")
    reopened(as_windows_saves, STACK_XML.replace("1 0.4 0.1 1", "0 1 0 1")).require_same(stored, "demos")
    assert "block is within 5 cm of base" in entry_for(stored.task).success
    changed = reopened(STACK_YAML.replace("0.55", "0.5"), STACK_XML.replace("0.035 0.035", "0.03 0.03"))
    changed.require_match(stored, "demos")
    assert capsys.readouterr().out.endswith("stack.yaml differs in start, body base\n")
    with pytest.raises(InputError, match="differs in start"):
        changed.require_same(stored, "demos")
    with pytest.raises(InputError, match=r"body base, body plinth|body plinth, body base"):
        reopened(*(text.replace("base", "plinth") for text in (STACK_YAML, STACK_XML))).require_match(
            stored, "demos"
        )


def test_a_scene_that_moved_with_its_folder_is_found(tmp_path, monkeypatch):
    (tmp_path / "old/scenes").mkdir(parents=True)
    stored = scene_task(write_stack(tmp_path / "old/scenes"))
    shutil.move(tmp_path / "old", tmp_path / "new")
    with pytest.raises(InputError, match=r"say where it is with task\.file="):
        make(UNSET.resolve(stored), 1)
    monkeypatch.chdir(tmp_path / "new")
    assert UNSET.resolve(stored) == scene_task(tmp_path / "new/scenes/stack.yaml")


def test_only_the_user_can_name_a_success_function(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "scene_checks.py").write_text("def always(obs):\n    return True\n")
    envs, _ = started(write_stack(tmp_path), 1, success="scene_checks:always")
    assert envs.vector.step(np.zeros((1, 7)))[4]["is_success"].all()
    del sys.modules["scene_checks"]
    stored = TypeAdapter(TaskRecord).validate_json(json.dumps(asdict(envs.record))).task
    assert make(stored, 1).simulation.outcomes() is None
    forged = replace(stored, kwargs=stored.kwargs | {"success": "scene_checks:always"})
    for task in (forged, replace(forged, name="door")):
        with pytest.raises(InputError, match="success"):
            make(task, 1)
    assert "scene_checks" not in sys.modules
