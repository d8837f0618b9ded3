"""The ways in which another tool's file could be misread without a word."""

import json
from pathlib import Path

import foreign_files
import h5py
import numpy as np
import pytest
from foreign_files import encoded, shades, walks

from pipeline.common.errors import InputError
from pipeline.data.conversion import Conversion
from pipeline.data.formats import read_source
from pipeline.data.hdf5 import read_demos

TOP = "videos/observation.images.top/chunk-000/file-000.mp4"


def read(path, keys=None):
    conversion = Conversion(read_source(path), path, None, keys)
    return list(conversion.episodes), " | ".join(conversion.notes)


def add(path, **arrays):
    with h5py.File(path, "r+") as file:
        file.update(arrays)


def reddening(images):
    """Which of `shades` each is."""
    return np.round(np.asarray(images)[..., 0].mean((1, 2)) / 10).astype(int).tolist()


@pytest.mark.parametrize(
    ("write", "inner", "name"),
    [
        (foreign_files.robomimic, "", "data/demo_10/torque"),
        (foreign_files.isaac_lab, "", "data/demo_99/initial_state/torque"),
        (foreign_files.maniskill, "", "traj_0/extra/torque"),
        (foreign_files.d4rl, "", "infos/torque"),
        (foreign_files.aloha, "episode_10.hdf5", "torque"),
    ],
)
def test_an_array_that_no_reader_knows_is_named(write, inner, name, tmp_path):
    write(path := tmp_path / "theirs", walks([5, 6]))
    add(path / inner, **{name: np.ones(6)})
    notes = read(path)[1]
    assert name in notes.partition("left out: ")[2] and "/actions" not in notes and "rewards" not in notes


@pytest.mark.parametrize("write", [foreign_files.aloha, foreign_files.lerobot, foreign_files.imitation_arrow])
def test_a_file_that_no_reader_opens_is_named(write, tmp_path):
    write(path := tmp_path / "theirs", walks([5, 6]))
    (path / "more").mkdir()
    (path / "more/episode_7.hdf5").write_bytes(b"unread")
    h5py.File(path / "calibration.h5", "w").close()
    episodes, notes = read(path)
    assert len(episodes) == 2 and "calibration.h5" in notes and "more/episode_7.hdf5" in notes


def test_what_was_added_to_our_own_file_is_named(tmp_path, run_stage, capsys):
    run_stage("stage=export", "max_demos=1", f"to='{tmp_path}/ours.hdf5'")
    add(tmp_path / "ours.hdf5", **{"mask/valid": [b"demo_0"]})
    run_stage("stage=import", f"source='{tmp_path}/ours.hdf5'", f"demos='{tmp_path}/copy.hdf5'")
    assert "left out: mask/valid\n" in capsys.readouterr().out


@pytest.mark.parametrize(("holder", "lacking"), [("demo_1", 1), ("demo_10", 0)])
def test_a_key_that_one_episode_lacks_is_refused_until_keys_are_chosen(holder, lacking, tmp_path):
    foreign_files.robomimic(path := tmp_path / "theirs", walks([5, 5]), next_obs=False)
    add(path, **{f"data/{holder}/obs/force": np.ones((5, 3))})
    with pytest.raises(InputError, match=f"episode {lacking} has no observation force"):
        read(path)
    assert "observation force is left out" in read(path, ["state"])[1]


def test_the_previous_action_is_left_out_but_joints_that_reach_their_targets_are_not(tmp_path):
    foreign_files.robomimic(path := tmp_path / "theirs", written := walks([9]), next_obs=False)
    previous = np.roll(written[0][1], 1, 0)
    add(path, **{"data/demo_1/obs/last_action": previous, "data/demo_1/obs/joints": previous})
    (episode,), notes = read(path)
    assert list(episode.obs) == ["joints", "state"] and "last_action is left out: it is the previous" in notes


def test_liberos_observations_come_after_their_actions(tmp_path):
    ((obs, actions, rewards),) = walks([9])
    with h5py.File(tmp_path / "libero", "w") as file:
        file.create_group("data/demo_0").update(
            {"obs/ee_pos": obs[1:], "actions": actions, "rewards": rewards}
        )
        file["data"].attrs["problem_info"] = "{}"
    (episode,), _ = read(tmp_path / "libero")
    np.testing.assert_allclose(
        np.diff(episode.obs["ee_pos"][:, 0]), 0.1 * episode.actions.sum(1) + 0.02, 0, 1e-6
    )


def test_maniskill_labels_by_the_last_step_and_takes_seeds_from_its_json(tmp_path):
    foreign_files.maniskill(tmp_path / "pick.h5", walks([5, 6]))
    about = {"env_info": {"env_id": "PickCube-v1"}, "episodes": [{"episode_id": 9, "episode_seed": 41}]}
    (tmp_path / "pick.json").write_text(json.dumps(about))
    assert [(each.success, each.seed) for each in read(tmp_path / "pick.h5")[0]] == [
        (True, None),
        (False, 41),
    ]
    with h5py.File(tmp_path / "pick.h5", "r+") as file:
        del file["traj_0/obs"]
    with pytest.raises(InputError, match="replay_trajectory"):
        read(tmp_path / "pick.h5")


def drifting(count=5, steps=40):
    """Episodes that start close together and move well away."""
    shift = np.arange(steps + 1, dtype=np.float32)[:, None]
    return [(0.1 * obs + shift, actions, rewards) for obs, actions, rewards in walks([steps] * count)]


@pytest.mark.parametrize("rows", [[39, 119, 159, 199], [40, 80, 120, 160], [38, 78, 118, 158], []])
def test_episodes_are_not_joined_across_a_reset_whose_flag_is_lost_or_misplaced(rows, tmp_path):
    foreign_files.d4rl(tmp_path / "flat", drifting(), terminals=np.isin(np.arange(200), rows))
    episodes, notes = read(tmp_path / "flat")
    assert list(map(len, episodes)) == [40] * 5 and "jump" in notes


@pytest.mark.parametrize("task", ["plate", "pour", "fetch_push"])
def test_flags_are_mended_among_a_real_tasks_contacts(task, tmp_path):
    demos = read_demos(Path(__file__).parents[1] / f"demos/{task}.hdf5")
    obs = np.concatenate([demos.record.spaces.flatten(each.obs)[:-1] for each in demos.episodes])
    actions, lengths = (
        np.concatenate([each.actions for each in demos.episodes]),
        list(map(len, demos.episodes)),
    )
    ends = np.cumsum(lengths) - 1
    for rows in (ends, ends + 1, np.delete(ends, [2, 11])):
        np.savez(tmp_path / "flat.npz", obs=obs, actions=actions, dones=np.isin(np.arange(len(obs)), rows))
        episodes, notes = read(tmp_path / "flat.npz")
        assert list(map(len, episodes)) == lengths and ("jumps" in notes) == (rows is not ends)


def test_a_next_observation_that_is_the_next_episodes_first_is_no_final_one(tmp_path):
    """D4RL's `qlearning_dataset` fills them in so, and drops the last row of an episode that timed out."""
    foreign_files.d4rl(tmp_path / "whole", written := drifting())
    with h5py.File(tmp_path / "whole") as whole, h5py.File(tmp_path / "theirs", "w") as file:
        arrays = {name: whole[name][:] for name in whole}
        arrays["next_observations"] = np.roll(arrays["observations"], -1, 0)
        file.update({name: np.delete(rows, 79, 0) for name, rows in arrays.items()})
    for episode, (obs, *_) in zip(episodes := read(tmp_path / "theirs")[0], written, strict=True):
        np.testing.assert_array_equal(episode.obs["state"], obs[:-1])
    assert [episode.terminated for episode in episodes] == [True, False, True, True, True]


def test_a_file_of_one_episode_may_end_with_its_final_observation(tmp_path):
    for number, (obs, actions, _) in enumerate(written := walks([5, 60])):
        np.savez(tmp_path / f"take_{number}.npz", states=obs, actions=actions)
    np.testing.assert_equal([each.obs["state"] for each in read(tmp_path)[0]], [obs for obs, *_ in written])


def test_a_first_axis_that_may_count_episodes_is_not_guessed_at(tmp_path):
    np.savez(tmp_path / "padded.npz", observations=np.ones((4, 9, 3)), actions=np.ones((4, 9, 2)))
    with pytest.raises(InputError, match="episodes or steps"):
        read(tmp_path / "padded.npz")


def test_returns_that_do_not_settle_the_ends_of_episodes_are_refused(tmp_path):
    foreign_files.vec_env(
        tmp_path / "sparse", [(obs, acts, 0 * rews) for obs, acts, rews in walks([5, 6, 7])]
    )
    with pytest.raises(InputError, match="does not settle"):
        read(tmp_path / "sparse")


def test_a_folder_of_episodes_may_spell_names_and_store_jpegs_in_any_way(tmp_path):
    jpegs = [encoded(image[..., ::-1], "JPEG") for image in shades(5)]
    ragged = np.array([*(np.frombuffer(jpeg, np.uint8) for jpeg in jpegs), []], object)[:-1]
    stored = {"Episode_10.H5": (np.array(jpegs), None), "episode_9.hdf5": (ragged, h5py.vlen_dtype(np.uint8))}
    for number, (name, (rows, dtype)) in enumerate(stored.items()):
        with h5py.File(tmp_path / name, "w") as file:
            file["action"] = np.full((5, 2), number)
            file.create_dataset("observations/images/top", data=rows, dtype=dtype)
    episodes, _ = read(tmp_path)
    assert [(each.actions[0, 0], reddening(each.obs["images.top"])) for each in episodes] == [
        (number, [0, 1, 2, 3, 4]) for number in (1, 0)
    ]


def test_lerobots_frames_are_found_by_time(tmp_path):
    foreign_files.lerobot(tmp_path, walks([4, 5]), cameras=True)
    foreign_files.video(tmp_path / TOP, shades(18), rate=20)
    assert [reddening(each.obs["images.top"]) for each in read(tmp_path)[0]] == [
        [0, 2, 4, 6],
        [8, 10, 12, 14, 16],
    ]


def test_lerobots_frames_are_never_taken_from_the_next_episode(tmp_path):
    late = np.r_[0, 1, 2, 4, 0, 1, 2, 3, 4] / 10
    foreign_files.lerobot(tmp_path, walks([4, 5]), True, lambda columns: columns.update(timestamp=late))
    with pytest.raises(InputError, match="too few frames"):
        read(tmp_path)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_depth_is_left_out_and_not_turned_white(kind, tmp_path):
    cells = [{"bytes": encoded(np.full((32, 32), 900, np.uint16), kind), "path": ""}] * 4
    foreign_files.lerobot(
        tmp_path, walks([4]), change=lambda columns: columns.update({"observation.depth": cells})
    )
    (episode,), notes = read(tmp_path)
    assert list(episode.obs) == ["state"] and "depth is left out: it is a depth map" in notes


@pytest.mark.parametrize(("reached", "labels"), [(2, [True, False]), (-1, [None, None])])
def test_openpis_names_and_lerobots_success_column(reached, labels, tmp_path):
    def rename(columns):
        columns.update(state=columns.pop("observation.state"), actions=columns.pop("action"))
        columns.update(
            {"gripper": np.arange(9.0), "task_index": [0] * 9, "next.success": np.arange(9) == reached}
        )

    foreign_files.lerobot(tmp_path, walks([4, 5]), change=rename)
    (tmp_path / "meta/info.json").write_text(json.dumps({"fps": 10, "features": {}, "total_episodes": 7}))
    episodes, notes = read(tmp_path)
    assert [episode.success for episode in episodes] == labels and list(episodes[0].obs) == [
        "state",
        "gripper",
    ]
    assert "promises 7 episodes" in notes and "task_index" in notes


@pytest.mark.parametrize(
    ("content", "named"),
    [(b'{"steps": [1, 2, 3]}', "JSON"), (b"Dear diary", "Dear diary"), (b"\x7fELF\0\0", "binary data")],
)
def test_a_file_in_no_known_format_is_described(content, named, tmp_path):
    (tmp_path / "theirs").write_bytes(content)
    with pytest.raises(InputError, match=f"no known format.*{named}.*save_demos"):
        read(tmp_path / "theirs")
