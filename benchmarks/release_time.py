"""The wall time of `python -m pipeline`, here and at an earlier commit, taking turns.

python benchmarks/release_time.py      # timed, so on an idle machine. Needs a git checkout.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]


def timed(code: Path, out: Path, seed: int) -> tuple[float, float]:
    """Seconds, and success in percent."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "pipeline", f"out={out}", f"seed={seed}"]
    environment = os.environ | {"PYTHONPATH": str(code)}
    subprocess.run(command, cwd=code, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started, 100 * json.loads((out / "result.json").read_text())["success_rate"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--commit", default="2d34d90")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run(["git", "archive", "-o", folder / "old.zip", options.commit], cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "old.zip", folder / "old")
        for seed in options.seeds:
            (before, then), (after, now) = (
                timed(code, folder / f"{name}-{seed}", seed)
                for name, code in (("before", folder / "old"), ("after", ROOT))
            )
            print(
                f"seed {seed}: {before:.0f} s for {then:.1f}% at {options.commit}, "
                f"{after:.0f} s for {now:.1f}% here, ratio {after / before:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
