"""How soon the quick commands answer, and what one call of a loaded policy takes.

python benchmarks/latency.py <a plate policy.pt>
"""

import subprocess
import sys
import tempfile
from functools import partial
from statistics import median
from timeit import repeat

import gymnasium

import pipeline
from pipeline.envs.actions import CONTROL_PERIOD

with tempfile.TemporaryDirectory() as scratch:
    for argument in ("--help", "stage=inspect"):
        command = [sys.executable, "-m", "pipeline", argument]
        run = partial(subprocess.run, command, cwd=scratch, check=True, capture_output=True)
        print(f"{argument}: {median(repeat(run, number=1, repeat=5)):.2f} s")

obs, _ = gymnasium.make("PlatePlace-v0").reset(seed=0)
seconds = median(repeat(partial(pipeline.load_policy(sys.argv[1]), obs), number=1, repeat=1000))
print(
    f"one call of the policy: {1000 * seconds:.2f} ms, {seconds / CONTROL_PERIOD:.2%} of the control period"
)
