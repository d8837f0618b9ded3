"""What leaves this program: LeRobot datasets, many episodes of a policy, and ONNX files.

    python benchmarks/exporting.py lerobot <python of an environment with lerobot[training]>
    python benchmarks/exporting.py memory <a plate policy.pt that was distilled with randomize=real>
    python benchmarks/exporting.py onnx <a policy.pt>

The second needs 4 GB of disk while it runs. Each step is saved under --out as it ends, and a second call
does only what is missing.
"""

import argparse
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
from main_job import pipeline as run

import pipeline
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.hdf5 import read_demos
from pipeline.envs.task import registered_spec
from pipeline.training.checkpoints import read_record

SMALL_ACT = {
    "type": "act",
    "device": "cpu",
    "push_to_hub": "false",
    "pretrained_backbone_weights": "null",
    "chunk_size": 10,
    "n_action_steps": 10,
    "dim_model": 64,
    "dim_feedforward": 128,
    "n_encoder_layers": 1,
    "n_vae_encoder_layers": 1,
    "optimizer_lr": 3e-4,
}


def expected_features(demos: Path) -> dict[str, np.ndarray]:
    """As docs/exporting.md describes them."""
    file = read_demos(demos)
    spaces, episodes = file.record.spaces, file.kept
    obs = {key: np.concatenate([each.obs[key][:-1] for each in episodes]) for key in spaces.obs_shapes}
    images = {f"observation.images.{key}": obs.pop(key) for key in spaces.images}
    return images | {
        "observation.state": np.concatenate([rows.reshape(len(rows), -1) for rows in obs.values()], 1),
        "action": np.float32(np.concatenate([each.actions for each in episodes])),
        "episode_index": np.repeat(np.arange(len(episodes)), list(map(len, episodes))),
    }


def lerobot(python: Path, out: Path) -> None:
    """The real library loads an export and trains on it, with cameras and without. We read it back."""
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(out / "cache"), "PYTHONPATH": ""}
    for name, cameras in (("cameras", "true"), ("state", "false")):
        demos, dataset, back = (out / f"{name}{end}" for end in (".hdf5", "-lerobot", "-back.hdf5"))
        run(out / f"{name}-record", "stage=record", f"task.cameras={cameras}", f"demos={demos}")
        run(out / f"{name}-export", "stage=export", f"demos={demos}", "format=lerobot", f"to={dataset}")
        run(out / f"{name}-import", "stage=import", f"source={dataset}", f"demos={back}")
        for ours, again in zip(read_demos(demos).kept, read_demos(back).episodes, strict=True):
            np.testing.assert_array_equal(np.float32(ours.actions), again.actions)
            for key, rows in ours.obs.items():
                np.testing.assert_array_equal(rows[:-1], again.obs[key][:])
        print(f"{name}: our importer reads back the same values")

        if not (checked := out / f"{name}.json").exists():
            np.savez(expected := out / f"{name}.npz", **expected_features(demos))
            script = Path(__file__).with_name("lerobot_check.py")
            subprocess.run([python, script, dataset, expected, checked], env=offline, check=True)
        print(f"{name}: the largest differences in what LeRobot loads are {checked.read_text()}")

        if not (log := out / f"{name}-act.txt").exists():
            shutil.rmtree(trained := out / f"{name}-act", ignore_errors=True)
            command = [python, "-m", "lerobot.scripts.lerobot_train", "--dataset.repo_id=local/export"]
            command += [
                f"--dataset.root={dataset}",
                f"--output_dir={trained}",
                "--steps=100",
                "--log_freq=10",
            ]
            command += [
                "--num_workers=0",
                "--trackio.enable=false",
                *(f"--policy.{key}={value}" for key, value in SMALL_ACT.items()),
            ]
            done = subprocess.run(command, env=offline, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(done.stderr)
            log.write_text(done.stdout + done.stderr)
        losses = re.findall(r"\bloss:([\d.]+)", log.read_text())
        print(f"{name}: ACT's loss at every tenth step is {', '.join(losses)}")


def memory(policy: Path, out: Path) -> None:
    """Time and peak memory of recording a policy with cameras, and of exporting that."""
    for episodes in (100, 1000):
        demos = out / f"{episodes}.hdf5"
        settings = f"policy={policy}", "task.cameras=true", "randomize=real", f"episodes={episodes}"
        runs = {
            "record": run(out / f"record-{episodes}", "stage=record", *settings, f"demos={demos}"),
            "export": run(out / f"export-{episodes}", "stage=export", "format=lerobot", f"demos={demos}"),
        }
        size = sum(path.stat().st_size for path in Path(runs["export"]["to"]).rglob("*")) / 1e6
        costs = (f"{name} {each['seconds']:.0f} s, {each['megabytes']:.0f} MB" for name, each in runs.items())
        print(f"| {episodes} | {' | '.join(costs)} | {size:.0f} MB on disk |", flush=True)
        demos.unlink(missing_ok=True)


def onnx(policy: Path, out: Path) -> None:
    """The loop of docs/robot.md in the simulator, on one core, with `load_policy` asked at every step too."""
    import gymnasium
    import onnxruntime

    page = (Path(__file__).parents[1] / "docs/robot.md").read_text(encoding="utf-8")
    docs, one_core = {"__name__": "robot"}, onnxruntime.SessionOptions()
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[0], docs)
    one_core.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(run(out, "stage=export", f"policy={policy}")["to"], one_core)
    env, ours = (
        gymnasium.make(registered_spec(read_record(policy, "policy").task)),
        pipeline.load_policy(policy),
    )
    seconds, differences, successes = [], [], 0

    class Watched(docs["SimulatedArm"]):
        def read(self) -> dict:
            self.began = time.thread_time()
            return super().read()

        def send(self, action: np.ndarray) -> None:
            seconds.append(time.thread_time() - self.began)
            differences.append(np.abs(action - ours(self.obs)).max())
            super().send(action)

    for seed in (seeds := episode_seeds(Purpose.EVALUATE, 0)[:50]):
        ours.reset()
        docs["run_episode"](session, arm := Watched(env, seed), env.spec.max_episode_steps, real_time=False)
        successes += arm.info["is_success"]
    usual, slow = 1000 * np.percentile(seconds, [50, 99])
    print(f"{successes} of {len(seeds)} episodes succeeded, with any faults that the policy was trained with")
    print(f"from reading to sending: median {usual:.2f} ms, 99th percentile {slow:.2f} ms of CPU time")
    print(f"largest difference from load_policy in {len(seconds)} steps: {max(differences):.1e}")


def main() -> None:
    checks = {check.__name__: check for check in (lerobot, memory, onnx)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("path", type=Path)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks/exporting"))
    options = parser.parse_args()
    (out := options.out.resolve() / options.check).mkdir(parents=True, exist_ok=True)
    checks[options.check](options.path, out)


if __name__ == "__main__":
    main()
