"""Time the 5th and the 500th save of a recording. The 500th should take at most twice as long.

python benchmarks/save_time.py [a folder on the disk to test]
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from pipeline.data.hdf5 import read_demos
from pipeline.data.recording import Recording
from pipeline.data.task import DEFAULT_TASK
from pipeline.envs.locations import demos_to_read

shipped = read_demos(demos_to_read(None, DEFAULT_TASK))
seconds = []
with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
    with Recording(Path(scratch, "long.hdf5"), shipped.record) as recording:
        for _ in range(503):
            started = time.perf_counter()
            recording.add(shipped.episodes[0])
            seconds.append(time.perf_counter() - started)
        closing = time.perf_counter()
    merging = time.perf_counter() - closing

# One save is at the mercy of the disk, so each figure is the median of seven.
early, late = (median(seconds[number - 4 : number + 3]) for number in (5, 500))
print(f"5th save {1000 * early:.1f} ms, 500th {1000 * late:.1f} ms, ratio {late / early:.2f}")
print(f"merging on exit {merging:.1f} s")
sys.exit(late > 2 * early)
