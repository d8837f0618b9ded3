"""Other tools' files, written as their own documentation lays them out."""

import io
import json

import av
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image


def walks(lengths, width=3, seed=0):
    """For each episode, T + 1 observations that follow from its T actions, and T rewards."""
    rng, episodes = np.random.default_rng(seed), []
    for length in lengths:
        actions = rng.uniform(-1, 1, (length, 2)).astype(np.float32)
        moves = np.r_[rng.normal(0, 3, (1, width)), 0.1 * actions @ np.ones((2, width)) + 0.02]
        episodes.append((moves.cumsum(0).astype(np.float32), actions, rng.normal(size=length)))
    return episodes


def shades(count, first=0):
    """Flat images, which survive compression, each a little redder than the last."""
    images = np.full((count, 32, 48, 3), 20, np.uint8)
    images[..., 0] = 10 * (first + np.arange(count))[:, None, None]
    return images


def robomimic(path, episodes, next_obs=True, env_name="Lift"):
    with h5py.File(path, "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps({"env_name": env_name, "env_kwargs": {}})
        for number, (obs, actions, rewards) in enumerate(episodes):
            demo = file.create_group(f"data/demo_{1 + 9 * number}")
            demo.update({"obs/state": obs[:-1], "actions": actions, "rewards": rewards, "dones": rewards > 0})
            if next_obs:
                demo["next_obs/state"] = obs[1:]


def isaac_lab(path, episodes, labels=None):
    with h5py.File(path, "w") as file:
        file.attrs["format_version"] = 1
        for number, (obs, actions, _) in enumerate(episodes):
            demo = file.create_group(f"data/demo_{number}")
            demo.update({"obs/policy/joints": obs[:-1], "obs/actions": actions, "actions": actions})
            demo["states/robot/joints"] = obs[:-1]
            demo.attrs["success"] = labels[number] if labels else number != 1
        file.create_group("data/demo_99").attrs["num_samples"] = 0


def d4rl(path, episodes, next_obs=False, **flags):
    obs, actions, rewards = zip(*episodes, strict=True)
    ends = np.concatenate([np.arange(len(taken)) == len(taken) - 1 for taken in actions])
    with h5py.File(path, "w") as file:
        file["observations"] = np.concatenate([seen[:-1] for seen in obs])
        file["actions"], file["rewards"] = np.concatenate(actions), np.concatenate(rewards)[:, None]
        file.update({"terminals": ends[:, None]} | flags)
        if next_obs:
            file["next_observations"] = np.concatenate([seen[1:] for seen in obs])


def imitation(path, episodes):
    obs, actions, rewards = map(np.concatenate, zip(*episodes, strict=True))
    splits = np.cumsum([len(episode[1]) for episode in episodes])[:-1]
    infos = np.array([{}], object)
    with path.open("wb") as file:
        np.savez(
            file,
            obs=obs,
            acts=actions,
            rews=rewards,
            indices=splits,
            terminal=[True] * len(episodes),
            infos=infos,
        )


def stable_baselines(path, episodes):
    columns = [
        (obs[:-1], actions, rewards, np.arange(len(actions)) == 0) for obs, actions, rewards in episodes
    ]
    arrays = map(np.concatenate, zip(*columns, strict=True))
    with path.open("wb") as file:
        np.savez_compressed(
            file, **dict(zip(("obs", "actions", "rewards", "episode_starts"), arrays, strict=True))
        )


def vec_env(path, episodes):
    """Stable Baselines' again, whose flags NumPy pickled. It sums returns in single precision."""
    obs, actions, rewards = zip(*episodes, strict=True)
    columns = {
        "obs": [rows[:-1] for rows in obs],
        "actions": actions,
        "rewards": list(map(np.float32, rewards)),
    }
    with path.open("wb") as file:
        np.savez(
            file,
            episode_starts=np.array([True, np.array([False])], object),
            episode_returns=[float(sum(rows)) for rows in columns["rewards"]],
            **{name: np.concatenate(parts) for name, parts in columns.items()},
        )


def flat_npz(path, episodes):
    columns = [(obs[:-1], taken, np.arange(len(taken)) == len(taken) - 1) for obs, taken, _ in episodes]
    with path.open("wb") as file:
        arrays = map(np.concatenate, zip(*columns, strict=True))
        np.savez(file, **dict(zip(("Obs", "Actions", "Dones"), arrays, strict=True)))


def maniskill(path, episodes):
    with h5py.File(path, "w", userblock_size=512) as file:
        for number, (obs, actions, rewards) in enumerate(episodes):
            reached = np.arange(len(actions)) == len(actions) - 1 - number
            arrays = {"obs": obs, "actions": actions, "rewards": rewards, "env_states/actors/cube": obs}
            file.create_group(f"traj_{9 * number}").update(
                arrays | {"success": reached, "terminated": reached}
            )


def imitation_arrow(folder, episodes):
    folder.mkdir()
    shards = [f"data-{number:05}-of-{len(episodes):05}.arrow" for number in range(len(episodes))]
    for shard, (obs, actions, rewards) in zip(shards, episodes, strict=True):
        row = {"obs": list(obs), "acts": list(actions), "infos": ["{}"], "terminal": True, "rews": rewards}
        table = pa.Table.from_pylist([row])
        with pa.ipc.new_stream(folder / shard, table.schema) as stream:
            stream.write_table(table)
    (folder / "state.json").write_text(json.dumps({"_data_files": [{"filename": name} for name in shards]}))


def csv_log(path, episodes):
    observed = [f"q{index}" for index in range(episodes[0][0].shape[1])]
    rows = [["episode", "step", *observed, "action_0", "action_1"]]
    for number, (obs, actions, _) in enumerate(episodes):
        taken = [*actions.tolist(), ["", ""]]
        rows += [[number, step, *seen, *taken[step]] for step, seen in enumerate(obs.tolist())]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def video(path, images, rate=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate, {"crf": "1", "g": "4"}, width=48, height=32)
        for image in images:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        file.mux(stream.encode())


def aloha(folder, episodes, cameras=False):
    folder.mkdir()
    for number, (obs, actions, _) in enumerate(episodes):
        with h5py.File(folder / f"episode_{2 + 8 * number}.hdf5", "w") as file:
            file.update({"observations/qpos": obs[:-1], "action": actions})
            if cameras:
                file["observations/images/top"] = shades(len(actions))
                jpegs = [
                    encoded(image[..., ::-1], "JPEG").ljust(2000, b"\0") for image in shades(len(actions))
                ]
                file["observations/images/wrist"] = np.uint8([list(jpeg) for jpeg in jpegs])


def lerobot(folder, episodes, cameras=False, change=lambda columns: None):
    for part in ("meta/episodes/chunk-000", "data/chunk-000", "videos/observation.images.top/chunk-000"):
        (folder / part).mkdir(parents=True)
    lengths = [len(episode[1]) for episode in episodes]
    columns = {
        "observation.state": [row.tolist() for obs, *_ in episodes for row in obs[:-1]],
        "action": [row.tolist() for _, actions, _ in episodes for row in actions],
        "episode_index": np.repeat(np.arange(len(lengths)), lengths),
        "frame_index": np.concatenate([np.arange(length) for length in lengths]),
    }
    features = {name: {"dtype": "float32"} for name in columns}
    features |= {f"observation.images.{name}": {"dtype": "video"} for name in ("top", "absent")}
    index = {"episode_index": range(len(lengths))}
    for name in ("top", "absent"):
        key = f"videos/observation.images.{name}"
        index |= {f"{key}/{part}_index": [0] * len(lengths) for part in ("chunk", "file")}
        index[f"{key}/from_timestamp"] = np.cumsum([0, *lengths[:-1]]) / 10
        index[f"{key}/to_timestamp"] = np.cumsum(lengths) / 10
    if cameras:
        cells = [{"bytes": encoded(image, "PNG"), "path": ""} for image in shades(sum(lengths))]
        columns["observation.images.wrist"] = cells
        video(folder / "videos/observation.images.top/chunk-000/file-000.mp4", shades(sum(lengths)))
    (folder / "meta/info.json").write_text(json.dumps({"fps": 10, "features": features}))
    pq.write_table(pa.table(index), folder / "meta/episodes/chunk-000/file-000.parquet")
    change(columns)
    pq.write_table(pa.table(columns), folder / "data/chunk-000/file-000.parquet")


def encoded(image, kind):
    Image.fromarray(image).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()
