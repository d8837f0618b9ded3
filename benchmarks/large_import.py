"""Time and memory of importing and cloning a large file of pictures, at a tenth of its size and whole.

    python benchmarks/large_import.py --gigabytes 10      # needs twice that on disk while it runs

The file is synthetic, in robomimic's layout, with two cameras of 84 x 84 and episodes of 200 steps.
The cameras' network gets a short training, with two redraws of its pictures.
"""

import argparse
import tempfile
from pathlib import Path

import h5py
import numpy as np
from main_job import pipeline

STEPS, SIDE, CAMERAS = 200, 84, ("agentview_image", "wrist_image")


def write_source(path: Path, gigabytes: float) -> None:
    rng = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for number in range(round(gigabytes * 1e9 / (STEPS * SIDE * SIDE * 3 * len(CAMERAS)))):
            actions = np.repeat(rng.uniform(-1, 1, (STEPS // 10, 2)), 10, 0).astype(np.float32)
            demo = file.create_group(f"data/demo_{number}")
            demo.update(
                {"actions": actions, "rewards": np.zeros(STEPS), "obs/joints": rng.normal(size=(STEPS, 7))}
            )
            for camera, shown in zip(CAMERAS, actions.T, strict=True):
                bar = (
                    np.abs(np.linspace(-1.2, 1.2, SIDE) - shown[:, None]) < 0.1
                )  # It stands where the action says.
                demo[f"obs/{camera}"] = np.tile(np.uint8(255 * bar).repeat(3, 1), SIDE).reshape(
                    STEPS, SIDE, SIDE, 3
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gigabytes", type=float, default=10)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks/large_import"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for size in (options.gigabytes / 10, options.gigabytes):
        imported, cloned = options.out / f"import-{size:g}", options.out / f"clone-{size:g}"
        with tempfile.TemporaryDirectory(dir=options.out) as scratch:
            source, demos = Path(scratch, "theirs.hdf5"), f"demos={scratch}/ours.hdf5"
            if not (cloned / "benchmark.json").exists():
                (imported / "benchmark.json").unlink(missing_ok=True)
                write_source(source, size)
            results = (
                pipeline(imported, "stage=import", f"source={source}", demos),
                pipeline(cloned, "stage=bc", demos, "cloning.vision.updates=1100"),
            )
        costs = " | ".join(f"{run['seconds']:.1f} s, {run['megabytes']:.0f} MB" for run in results)
        errors = "{held_out_error:.3f} against {baseline_error:.3f}".format(**results[1])
        print(f"| {size:g} GB | {costs} | {errors} |", flush=True)


if __name__ == "__main__":
    main()
