"""Time what the report adds to a run, on each task. It should add at most 15 s.

python benchmarks/report_time.py [settings, such as steps=60000]

Set MUJOCO_GL=osmesa to draw on the CPU where there is a GPU.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_SECONDS = 15

added = {}
for task in ("plate", "pour"):
    with tempfile.TemporaryDirectory() as scratch:
        settings = ["stage=irl", f"task={task}", "steps=4000", "episodes=20", *sys.argv[1:], "out=run"]
        subprocess.run([sys.executable, "-m", "pipeline", *settings], cwd=scratch, check=True)
        # All of the report's work comes after result.json, so this spares a second run and its noise.
        added[task] = time.time() - Path(scratch, "run/result.json").stat().st_mtime
        if "<video" not in Path(scratch, "run/report.html").read_text(encoding="utf-8"):
            sys.exit("the report has no video, so its time says little")

for task, seconds in added.items():
    print(f"{task}: {seconds:.1f} s from result.json to the end of the process")
sys.exit(max(added.values()) > MOST_SECONDS)
