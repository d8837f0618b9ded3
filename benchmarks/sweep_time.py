"""Time a sweep in parallel against the same sweep one job at a time, and compare their weights.

python benchmarks/sweep_time.py [settings, such as steps=60000 seed=0,1,2]

One at a time, each job has all of the cores. Run it on an idle machine.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from pipeline.common.cores import available_cores

SWEEP = {
    "stage": "irl",
    "task": "plate,pour",
    "seed": "0,1",
    "steps": "4000",
    "cloning.updates": "1000",
    "episodes": "20",
    "device": "cpu",
    "report.enabled": "false",
}


def same(first, second):
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    return torch.equal(first, second) if torch.is_tensor(first) else first == second


chosen = SWEEP | dict(setting.split("=", 1) for setting in sys.argv[1:])
settings = [f"{name}={value}" for name, value in chosen.items()]
seconds, policies = [], []
with tempfile.TemporaryDirectory() as scratch:
    for out, extra in (("in_turn", ["jobs=1"]), ("parallel", [])):
        started = time.perf_counter()
        command = [sys.executable, "-m", "pipeline", "-m", *settings, *extra, f"out={out}"]
        done = subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.PIPE, text=True)
        seconds.append(time.perf_counter() - started)
        policies.append([torch.load(path) for path in sorted(Path(scratch, out).glob("*/policy.pt"))])
        print(f"{seconds[-1]:6.1f} s  {done.stdout.splitlines()[0]}")

print(f"{seconds[0] / seconds[1]:.2f} times as fast on {available_cores()} cores: {' '.join(settings)}")
if not all(same(*pair) for pair in zip(*policies, strict=True)):
    sys.exit("the two sweeps learned different weights")
print(f"All {len(policies[0])} policies are identical")
