"""Does the recording loop hold its control rate? Holds keys in a real viewer, and times every step.

python benchmarks/control_rate.py browser pour      needs Chromium and Playwright
xvfb-run python benchmarks/control_rate.py native   needs xdotool

Drawing runs on this machine too, on its processor if it has no graphics card. Further arguments are settings,
such as viewer.coarse=true.
"""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np

from pipeline.cli.main import main
from pipeline.viewer import browser as browser_viewer
from pipeline.viewer.control_loop import ControlLoop
from pipeline.viewer.guard import Guard

SetKey = Callable[[str, bool], None]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("viewer", choices=["browser", "native"])
parser.add_argument("task", nargs="?", default="plate")
parser.add_argument("--seconds", type=float, default=30)
options, settings = parser.parse_known_args()
with socket.create_server(("127.0.0.1", 0)) as placeholder:
    port = placeholder.getsockname()[1]

# Each tick's start, its duration, the period aimed for, and whether it waited for the display.
ticks: list[tuple[float, float, float, bool]] = []
untimed_tick = ControlLoop.tick


def timed_tick(loop: ControlLoop) -> None:
    start, frame = time.perf_counter(), loop.frame
    untimed_tick(loop)
    ticks.append((start, time.perf_counter() - start, loop.period, loop.frame is frame))


@contextmanager
def browser_keys() -> Iterator[SetKey]:
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as driver:
        flags = ["--enable-unsafe-swiftshader", "--disable-background-networking"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 640, "height": 480})
        for _ in range(60):
            try:
                page.goto(f"http://localhost:{port}/{guard.secret}/")
                break
            except Error:
                time.sleep(1)
        yield lambda key, down: (page.keyboard.down if down else page.keyboard.up)(key)


@contextmanager
def window_keys() -> Iterator[SetKey]:
    def set_key(key: str, down: bool) -> None:
        subprocess.run(
            ["xdotool", "mousemove", "640", "400", "keydown" if down else "keyup", key], check=True
        )

    yield set_key


def drive() -> None:
    with (browser_keys if options.viewer == "browser" else window_keys)() as set_key:
        while sum(not waited for *_, waited in ticks) < 80:  # The first frames compile shaders.
            time.sleep(0.1)
        keys, end = cycle("daeq"), time.perf_counter() + options.seconds
        ticks.clear()
        while time.perf_counter() < end:
            set_key(key := next(keys), True)
            time.sleep(0.5)
            set_key(key, False)
        measured.extend(ticks)
        set_key("Escape", True)
        finished.wait(30)
        set_key("Escape", False)


measured: list[tuple[float, float, float, bool]] = []
finished = threading.Event()
ControlLoop.tick = timed_tick
guard = Guard()
browser_viewer.Guard = lambda: guard  # So that the driver knows the address.
driver = threading.Thread(target=drive, daemon=True)
with tempfile.TemporaryDirectory() as scratch:
    sys.argv[1:] = [
        *("stage=record", "demonstrator=keyboard", f"task={options.task}", f"viewer={options.viewer}"),
        *(f"viewer.port={port}", "viewer.open_tab=false", *settings),
        *(f"demos={Path(scratch, 'demos.hdf5')}", f"out={Path(scratch, 'run')}"),
    ]
    driver.start()
    main()
finished.set()
driver.join()

starts, durations, periods, waited = np.array(measured).T
gaps = np.diff(starts)
print(f"{len(starts)} ticks at {1 / gaps.mean():.2f} Hz, aiming for {1 / periods[0]:.0f} Hz")
print(f"{waited.sum():.0f} of them took no step, because the display had stalled")
for name, values in (("between ticks", gaps), ("within a tick", durations)):
    median, high, most = 1000 * np.percentile(values, (50, 99, 100))
    print(f"{name}: median {median:.1f} ms, 99th percentile {high:.1f} ms, longest {most:.1f} ms")
