"""The real viewers: the browser one in headless Chromium, its guards, and the window under Xvfb."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from pipeline.data.hdf5 import read_demos
from pipeline.teleop.keys import FULL_SPEED

PATIENCE = 90  # s
RECORD = ("stage=record", "demonstrator=keyboard", "demos=mine.hdf5")
CHROMIUM_FLAGS = [
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
]
# At least this many frames, and 0.6 s: enough control steps however slowly the page draws.
LET_FRAMES_PASS = """count => new Promise(resolve => {
    const start = performance.now();
    const enough = () => --count < 0 && performance.now() - start > 600;
    const next = () => enough() ? resolve() : requestAnimationFrame(next);
    next();
})"""


@contextmanager
def running(folder, *arguments, **environment):
    plain = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and "SSH" not in name}
    command = [sys.executable, "-m", "pipeline", "out=run", "viewer.coarse=true", "viewer.open_tab=false"]
    with subprocess.Popen(
        [*command, *arguments],
        cwd=folder,
        env=plain | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return placeholder.getsockname()[1]


@contextmanager
def serving(folder, *arguments, **environment):
    port = free_port()
    with running(folder, "viewer=auto", f"viewer.port={port}", *arguments, **environment) as process:
        assert f"http://localhost:{port} " in process.stdout.readline(), process.stderr.read()
        assert f"ssh -L {port}:localhost:{port} " in process.stdout.readline()
        yield process, port


def output_at_exit(process):
    process.wait(PATIENCE)
    assert (process.returncode, process.stderr.read()) == (0, "")
    return process.stdout.read()


def wait_until(condition, pause=time.sleep):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        pause(0.1)


@pytest.fixture
def visit():
    """Open the viewer's page, and return it once it draws our panel."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)

        def open_page(port):
            page, panels = browser.new_page(viewport={"width": 320, "height": 240}), []
            page.on("websocket", lambda link: "/ui" in link.url and link.on("framereceived", panels.append))
            page.goto(f"http://localhost:{port}", timeout=1000 * PATIENCE)
            wait_until(lambda: len(panels) > 6, lambda seconds: page.wait_for_timeout(1000 * seconds))
            return page

        yield open_page
        browser.close()


def assert_the_hand_went_right(episode):
    assert episode.actions[:, 1].max() == pytest.approx(FULL_SPEED)
    assert np.diff(episode.obs["hand_position"][[0, -1], 1]) > 0.02
    assert not episode.actions[-1, :6].any()
    assert (episode.source, episode.success) == ("keyboard", True)


def test_keys_held_in_a_browser_are_recorded_and_released_with_the_focus(tmp_path, visit):
    with serving(tmp_path, *RECORD, "episodes=1") as (process, port):
        page = visit(port)
        page.keyboard.down("d")
        page.evaluate(LET_FRAMES_PASS, 5)
        page.evaluate("window.dispatchEvent(new Event('blur'))")  # The key itself is never released.
        page.evaluate(LET_FRAMES_PASS, 5)
        page.evaluate("window.dispatchEvent(new Event('focus'))")
        for _ in range(2):
            page.keyboard.press("Enter")
            page.evaluate(LET_FRAMES_PASS, 3)
        assert re.fullmatch(r"Saved 1 demos.*\nNext: .*\n", output_at_exit(process))
    (episode,) = read_demos(tmp_path / "mine.hdf5").episodes
    assert_the_hand_went_right(episode)
    assert not episode.actions[:, [0, 2, 3, 4, 5]].any()


def test_the_tally_in_a_browser_equals_the_evaluation(tmp_path, run_stage, visit):
    policy = run_stage("stage=bc", "episodes=1", "cloning.updates=500") / "policy.pt"
    settings = f"policy={policy}", "episodes=6", "seed=3"
    evaluated = json.loads((run_stage("stage=eval", *settings) / "result.json").read_text())
    with serving(tmp_path, "stage=view", "viewer.speed=10", *settings) as (process, port):
        visit(port)
        assert "6 episodes" in output_at_exit(process)
    viewed = json.loads((tmp_path / "run" / "result.json").read_text())
    for name in ("episodes", "success_rate", "failures", "mean_return"):
        assert viewed[name] == evaluated[name]


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("guarded"), "stage=replay", "viewer=browser") as (_, port):
        yield port


def fetch(port, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    connection.close()
    return response


def handshake_status(port, path, origin, host="localhost"):
    """The host is only what the request names: the connection goes to our own server."""
    with socket.create_connection(("127.0.0.1", port)) as link:
        try:
            with connect(f"ws://{host}:{port}{path}", sock=link, origin=origin, open_timeout=PATIENCE):
                return 101
        except InvalidStatus as refusal:
            return refusal.response.status_code


def test_the_server_listens_on_loopback_only(port):
    tables = list(Path("/proc/net").glob("tcp*"))
    if not tables:
        pytest.skip("only Linux lists its sockets in /proc")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    assert listening == [f"0100007F:{port:04X}"]


@pytest.mark.parametrize("path", ["/", "/model"])
def test_pages_need_a_loopback_host_and_no_foreign_origin(port, path):
    for host in (f"localhost:{port}", f"127.0.0.1:{port}", "[::1]:9000"):
        response = fetch(port, path, Host=host)
        assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (200, None)
        assert response.getheader("X-Frame-Options") == "DENY"
    for host in ("rebound.invalid", "localhost.rebound.invalid", "localhost:80@rebound.invalid", ""):
        assert fetch(port, path, Host=host).status == 403
    assert fetch(port, path, Origin="http://other.invalid").status == 403


@pytest.mark.parametrize("path", ["/ui", "/state"])
def test_sockets_need_a_matching_origin(port, path):
    assert handshake_status(port, path, f"http://localhost:{port}") == 101
    for origin in (None, "null", "http://other.invalid", f"http://localhost:{port + 1}"):
        assert handshake_status(port, path, origin) == 403
    assert handshake_status(port, path, f"http://rebound.invalid:{port}", host="rebound.invalid") == 403


def test_dropped_files_are_refused_even_from_our_own_page(port):
    assert handshake_status(port, "/drop?sid=1", f"http://localhost:{port}") == 403


def test_a_second_page_cannot_join_to_seize_control(tmp_path):
    with serving(tmp_path, "stage=replay", "viewer=browser") as (_, port):
        page = {"origin": f"http://localhost:{port}", "proxy": None}
        with connect(f"ws://localhost:{port}/state?sid=first", **page) as first:
            first.recv(PATIENCE)
            with connect(f"ws://localhost:{port}/state?sid=second", **page) as second:
                with pytest.raises(ConnectionClosed, match="session full"):
                    second.recv(PATIENCE)
                assert fetch(port, "/model?sid=second").status == 503


def test_a_taken_port_is_refused(port, command, tmp_path):
    refused = command(*RECORD, "viewer=browser", f"viewer.port={port}")
    assert f"error: port {port} is in use" in refused.stderr
    assert not list(tmp_path.iterdir())


def test_ctrl_c_finishes_a_recording_cleanly(tmp_path):
    with serving(tmp_path, *RECORD) as (process, port):
        assert fetch(port, "/").status == 200
        process.send_signal(signal.SIGINT)
        assert "Saved 0 demos" in output_at_exit(process)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_with_no_display_is_refused(tmp_path):
    with running(tmp_path, *RECORD, "viewer=native") as process:
        assert "error: cannot open a window" in process.communicate(timeout=PATIENCE)[1]


@pytest.fixture
def display():
    if not all(map(shutil.which, ("Xvfb", "xdotool"))):
        pytest.skip("Xvfb or xdotool is not installed")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x800x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def test_the_window_draws_the_scene_and_records_keys(tmp_path, display):
    image_grab = pytest.importorskip("PIL.ImageGrab")

    def picture():
        return np.asarray(image_grab.grab(xdisplay=display).convert("RGB"), int)

    def xdotool(*arguments):
        subprocess.run(["xdotool", *arguments], env=os.environ | {"DISPLAY": display}, check=True)

    def green_pixels_in_the_middle():
        red, green, blue = picture()[200:700, 350:950].transpose(2, 0, 1)
        return (green > np.maximum(red, blue) + 40).sum()

    with running(tmp_path, *RECORD, "episodes=1", DISPLAY=display) as process:
        wait_until(lambda: green_pixels_in_the_middle() > 200)  # The target's pegs.
        xdotool("mousemove", "640", "700", "keydown", "d", "sleep", "2", "keyup", "d", "sleep", "2")
        xdotool("key", "--delay", "300", "Return", "Return")
        assert re.fullmatch(r"Saved 1 demos.*\nNext: .*\n", output_at_exit(process))
    assert_the_hand_went_right(*read_demos(tmp_path / "mine.hdf5").episodes)
