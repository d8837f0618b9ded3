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
    """Flat pictures, which survive compression, each a little redder than the last."""
    pictures = np.full((count, 32, 48, 3), 20, np.uint8)
    pictures[..., 0] = 10 * (first + np.arange(count))[:, None, None]
    return pictures


def robomimic(path, episodes, next_obs=True, env_name="Lift"):
    with h5py.File(path, "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps({"env_name": env_name, "env_kwargs": {}})
        for number, (obs, actions, rewards) in enumerate(episodes):
            demo = file.create_group(f"data/demo_{1 + 9 * number}")
            demo.update({"obs/state": obs[:-1], "actions": actions, "rewards": rewards, "dones": rewards > 0})
            if next_obs:
                demo["next_obs/state"] = obs[1:]


def isaac_lab(path, episodes):
    with h5py.File(path, "w") as file:
        for number, (obs, actions, _) in enumerate(episodes):
            demo = file.create_group(f"data/demo_{number}")
            demo.update({"obs/policy/joints": obs[:-1], "obs/actions": actions, "actions": actions})
            demo["states/robot/joints"] = obs[:-1]
            demo.attrs["success"] = number != 1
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


def aloha(folder, episodes, cameras=False):
    folder.mkdir()
    for number, (obs, actions, _) in enumerate(episodes):
        with h5py.File(folder / f"episode_{2 + 8 * number}.hdf5", "w") as file:
            file.update({"observations/qpos": obs[:-1], "action": actions})
            if cameras:
                file["observations/images/top"] = shades(len(actions))
                jpegs = [
                    encoded(picture[..., ::-1], "JPEG").ljust(2000, b"\0") for picture in shades(len(actions))
                ]
                file["observations/images/wrist"] = np.uint8([list(jpeg) for jpeg in jpegs])


def lerobot(folder, episodes, cameras=False):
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
    if cameras:
        cells = [{"bytes": encoded(picture, "PNG"), "path": ""} for picture in shades(sum(lengths))]
        columns["observation.images.wrist"] = cells
        with av.open(folder / "videos/observation.images.top/chunk-000/file-000.mp4", "w") as file:
            stream = file.add_stream("libx264", 10, {"crf": "1", "g": "4"}, width=48, height=32)
            for picture in shades(sum(lengths)):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            file.mux(stream.encode())
    (folder / "meta/info.json").write_text(json.dumps({"fps": 10, "features": features}))
    pq.write_table(pa.table(index), folder / "meta/episodes/chunk-000/file-000.parquet")
    pq.write_table(pa.table(columns), folder / "data/chunk-000/file-000.parquet")


def encoded(picture, kind):
    Image.fromarray(picture).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()
