"""How many jobs this machine can run at once, and the cores that each then gets."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pipeline.cli.sweeps.job import JOB_BYTES
from pipeline.common.cores import available_cores


def share_out(jobs: int, asked: int | None) -> tuple[int, int]:
    """Jobs at once, and cores for each. Throughput is best at one job a core."""
    cores, memory = available_cores(), available_memory()
    fitting = cores if memory is None else max(1, min(cores, memory // JOB_BYTES))
    at_once = min(jobs, asked or fitting)
    return at_once, max(1, cores // at_once)


def available_memory(root: Path = Path("/")) -> int | None:
    """In bytes: what is free, within the limits of our control groups. None where nothing tells."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        free = re.findall(r"MemAvailable:\s*(\d+) kB", (root / "proc/meminfo").read_text())
        limits += [1024 * int(kilobytes) for kilobytes in free]
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents) if controllers in ("", "memory") else ():
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                with suppress(OSError, ValueError):  # No such level in a container, or "max".
                    limits.append(int((root / "sys/fs/cgroup" / controllers / level / name).read_text()))
    return min(limits, default=None)
