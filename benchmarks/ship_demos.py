"""Record the shipped demo files again. Needed whenever a task's physics version changes.

python benchmarks/ship_demos.py [task ...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from pipeline.data.hdf5 import read_demos, write_demos

for task in sys.argv[1:] or ("plate", "pour", "dishes", "serve", "fetch_push", "fetch_pick"):
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "pipeline", "stage=record", f"task={task}", "demos=all.hdf5"]
        subprocess.run(command, cwd=scratch, check=True)
        recorded = read_demos(Path(scratch, "all.hdf5"))
    write_demos(Path(__file__).parents[1] / "demos" / f"{task}.hdf5", recorded.record, recorded.kept)
