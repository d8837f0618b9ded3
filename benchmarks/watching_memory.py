"""Run the pipeline with its peak memory so far as one more column of metrics.csv."""

import resource
import sys

from pipeline.cli import main as command_line
from pipeline.data.run_folder import RunFolder

if __name__ == "__main__":
    add, unit = RunFolder.add_metrics, 2**20 if sys.platform == "darwin" else 2**10
    RunFolder.add_metrics = lambda folder, row: add(
        folder, {**row, "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit}
    )
    command_line.main()
