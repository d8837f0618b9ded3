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
from urllib.parse import urlsplit

import numpy as np
import pytest
from chromium import browser_tabs
from scene_files import write_stack
from slow_tunnel import slow_tunnel
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from pipeline.data.hdf5 import read_demos
from pipeline.teleop.keys import AXIS_KEYS, FULL_SPEED

PATIENCE = 180  # s
RECORD = ("stage=record", "demonstrator=keyboard", "demos=mine.hdf5")
REACH = ("task=gym", "task.id=FetchReach-v4")


@contextmanager
def running(folder, *arguments, **environment):
    plain = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and "SSH" not in name}
    program = Path(__file__).with_name("observed_viewer.py")
    with subprocess.Popen(
        [sys.executable, program, "out=run", "viewer.coarse=true", "viewer.open_tab=false", *arguments],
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
    """Yields the process, and the address that it printed."""
    port = free_port()
    with running(folder, "viewer=auto", f"viewer.port={port}", *arguments, **environment) as process:
        printed = re.search(rf"http://localhost:{port}/[0-9a-f]{{32}}/ ", process.stdout.readline())
        assert printed, process.stderr.read()
        assert f"ssh -L {port}:localhost:{port} " in process.stdout.readline()
        yield process, urlsplit(printed[0].strip())


def output_at_exit(process):
    process.wait(PATIENCE)
    assert (process.returncode, process.stderr.read()) == (0, "")
    return process.stdout.read()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Person:
    """Watches the screen and works the keys. It waits for what it sees, so the speed does not matter."""

    def __init__(self, folder, key_down, key_up):
        self._file, self.key_down, self.key_up = folder / "screen.json", key_down, key_up
        wait_until(self._file.exists)

    @property
    def screen(self):
        return json.loads(self._file.read_text())

    def wait_for(self, text):
        wait_until(lambda: text in self.screen["text"])

    def let_ticks_pass(self, count):
        last = self.screen["tick"] + count
        wait_until(lambda: self.screen["tick"] >= last)

    def tap(self, key):
        self.key_down(key)
        self.key_up(key)

    def reach_the_target(self):
        while "Success" not in (screen := self.screen)["text"]:
            axis = np.abs(screen["to_target"]).argmax()
            distance = screen["to_target"][axis]
            key = AXIS_KEYS[axis][distance < 0].lower()
            self.key_down(key)
            self.let_ticks_pass(int(abs(distance) / 0.04))
            self.key_up(key)
            self.let_ticks_pass(5)


@pytest.fixture
def browser():
    yield from browser_tabs()


def visit(browser, address):
    page = browser.new_page()
    page.goto(address.geturl())
    return page


def test_keys_held_through_a_slow_tunnel_are_recorded_and_released_with_the_focus(tmp_path, browser):
    with (
        serving(tmp_path, *RECORD, "episodes=1") as (process, address),
        slow_tunnel(address.port, 0.1) as port,
    ):
        page = visit(browser, address._replace(netloc=f"localhost:{port}"))
        person = Person(tmp_path, page.keyboard.down, page.keyboard.up)
        person.key_down("d")
        person.wait_for("Recording")
        person.let_ticks_pass(4)
        page.evaluate("window.dispatchEvent(new Event('blur'))")  # The key itself is never released.
        wait_until(lambda: not person.screen["moving"])
        page.evaluate("window.dispatchEvent(new Event('focus'))")
        person.tap("Enter")
        person.wait_for("Not a success")
        person.tap("NumpadEnter")
        assert re.match(r"Finished\s+Kept 1 of 1", page.inner_text("main"))
        assert re.fullmatch(r"Saved 1 demos.*\nNext: .*\n", output_at_exit(process))
    (episode,) = read_demos(tmp_path / "mine.hdf5").episodes
    assert episode.actions[:, 1].max() == pytest.approx(FULL_SPEED)
    assert np.diff(episode.obs["hand_position"][[0, -1], 1]) > 0.02
    assert not episode.actions[-1, :6].any() and not episode.actions[:, [0, 2, 3, 4, 5]].any()
    assert (episode.source, episode.success) == ("keyboard", True)


def test_held_keys_record_an_episode_in_a_users_scene(tmp_path, browser):
    with serving(tmp_path, *RECORD, f"task.file={write_stack(tmp_path)}", "episodes=1") as (process, address):
        page = visit(browser, address)
        person = Person(tmp_path, page.keyboard.down, page.keyboard.up)
        person.key_down("q")
        person.wait_for("Press Enter when it is done")
        person.let_ticks_pass(4)
        person.key_up("q")
        person.tap("Enter")
        assert "Saved 1 demos" in output_at_exit(process)
    (episode,) = read_demos(tmp_path / "mine.hdf5").episodes
    assert np.diff(episode.obs["hand_position"][[0, -1], 2]) < -0.02
    assert episode.label == "kept"


def test_a_closed_tab_comes_back_paused_and_escape_keeps_a_success(tmp_path, browser):
    with serving(tmp_path, *RECORD, *REACH) as (process, address):
        stranger = visit(browser, address._replace(path="/"))
        assert "the whole address" in stranger.inner_text("body")
        page = visit(browser, address)
        person = Person(tmp_path, lambda key: page.keyboard.down(key), lambda key: page.keyboard.up(key))
        person.key_down("e")
        person.wait_for("Recording")
        page.close()
        assert "Waiting" in process.stdout.readline()
        person.wait_for("Paused")
        page = visit(browser, address)
        person.let_ticks_pass(5)
        assert "Paused" in person.screen["text"]
        person.reach_the_target()
        person.tap("Escape")
        assert re.match(r"Finished\s+Kept 1 of 20", page.inner_text("main"))
        assert "Saved 1 demos" in output_at_exit(process)
    (episode,) = read_demos(tmp_path / "mine.hdf5").episodes
    assert (episode.success, episode.outcome) == (True, "success")


def test_the_tally_in_a_window_equals_the_evaluation(tmp_path, run_stage, display):
    policy = run_stage("stage=bc", "episodes=1", "cloning.updates=500", "cloning.candidates=1") / "policy.pt"
    settings = f"policy={policy}", "episodes=3", "seed=3"
    evaluated = json.loads((run_stage("stage=eval", *settings) / "result.json").read_text())
    with running(tmp_path, "stage=view", "viewer.speed=10", *settings, DISPLAY=display) as process:
        assert "3 episodes" in output_at_exit(process)
    shown = json.loads((tmp_path / "screen.json").read_text())["text"]
    assert f"{round(3 * evaluated['success_rate'])} of 3 succeeded" in shown
    viewed = json.loads((tmp_path / "run" / "result.json").read_text())
    for name in ("episodes", "success_rate", "failures", "mean_return"):
        assert viewed[name] == evaluated[name]


@pytest.fixture(scope="module")
def idle_replay(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with serving(folder, "stage=replay", "viewer=browser") as (_, address):
        yield address


@pytest.fixture
def port(idle_replay):
    return idle_replay.port


@pytest.fixture
def secret(idle_replay):
    return idle_replay.path.rstrip("/")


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


@pytest.mark.parametrize("path", ["/", "/index.html", "/model", "/web_client.js", "/assets/ibl.ktx"])
def test_every_file_needs_the_secret(port, secret, path):
    assert fetch(port, secret + path).status == 200
    for wrong in ("", secret[:-1], "/" + "0" * 32, secret[:-1] + "%C3%A9"):
        assert fetch(port, wrong + path).status == 403


def test_the_address_works_without_its_last_slash(port, secret):
    assert fetch(port, secret).getheader("Location") == f"{secret}/"


@pytest.mark.parametrize("path", ["/", "/model"])
def test_pages_need_a_loopback_host_and_no_foreign_origin(port, secret, path):
    path = secret + path
    for host in (f"localhost:{port}", f"127.0.0.1:{port}", "[::1]:9000"):
        response = fetch(port, path, Host=host)
        assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (200, None)
        assert response.getheader("X-Frame-Options") == "DENY"
    for host in ("rebound.invalid", "localhost.rebound.invalid", "localhost:80@rebound.invalid", ""):
        assert fetch(port, path, Host=host).status == 403
    assert fetch(port, path, Origin="http://other.invalid").status == 403


@pytest.mark.parametrize("path", ["/ui", "/state", "/page"])
def test_sockets_need_the_secret_and_a_matching_origin(port, secret, path):
    for wrong in ("", "/" + "0" * 32):  # The second is what the tab of an earlier run sends.
        assert handshake_status(port, wrong + path, f"http://localhost:{port}") == 403
    path = secret + path
    assert handshake_status(port, path, f"http://localhost:{port}") == 101
    for origin in (None, "null", "http://other.invalid", f"http://localhost:{port + 1}"):
        assert handshake_status(port, path, origin) == 403
    assert handshake_status(port, path, f"http://rebound.invalid:{port}", host="rebound.invalid") == 403


def test_dropped_files_are_refused_even_from_our_own_page(port, secret):
    assert handshake_status(port, f"{secret}/drop?sid=1", f"http://localhost:{port}") == 403


def test_a_new_page_takes_the_seat_and_the_old_one_is_told(port, secret):
    def open_socket(path):
        return connect(f"ws://localhost:{port}{secret}{path}", origin=f"http://localhost:{port}", proxy=None)

    with open_socket("/page") as old_page, open_socket("/state?sid=old") as old_state:
        old_state.recv(PATIENCE)
        with open_socket("/page"):
            assert "another tab" in old_page.recv(PATIENCE)
            with pytest.raises(ConnectionClosed):
                list(old_state)
            wait_until(lambda: fetch(port, f"{secret}/model?total_bytes&sid=new").status == 200)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems choose the browser otherwise")
def test_the_browser_is_started_without_the_secret_on_its_command_line(tmp_path):
    settings = "stage=replay", "viewer=browser", "viewer.open_tab=true"
    # This "browser" leaves a link that holds its argument.
    with serving(tmp_path, *settings, DISPLAY=":unused", BROWSER="ln -s %s argument") as (process, address):
        wait_until((tmp_path / "argument").is_symlink)
        argument = os.readlink(tmp_path / "argument")  # noqa: PTH115 (a Path would drop slashes)
        file = Path(urlsplit(argument).path)
        assert address.path not in argument and address.geturl() in file.read_text()
        assert file.parent.stat().st_mode & 0o077 == 0
        process.send_signal(signal.SIGINT)
        assert "Showed 0 of 20" in output_at_exit(process)
    assert not file.exists()


def test_a_taken_port_is_refused(port, command, tmp_path):
    refused = command(*RECORD, "viewer=browser", f"viewer.port={port}")
    assert f"error: port {port} is in use" in refused.stderr
    assert not list(tmp_path.iterdir())


def test_ctrl_c_finishes_a_recording_cleanly(tmp_path, idle_replay):
    with serving(tmp_path, *RECORD) as (process, address):
        assert fetch(address.port, address.path).status == 200
        assert address.path != idle_replay.path, "each run has its own secret"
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


def test_the_window_draws_the_scene_and_records_a_whole_success(tmp_path, display):
    image_grab = pytest.importorskip("PIL.ImageGrab")

    def xdotool(*arguments):
        subprocess.run(["xdotool", *arguments], env=os.environ | {"DISPLAY": display}, check=True)

    with running(tmp_path, *RECORD, *REACH, "episodes=1", DISPLAY=display) as process:
        person = Person(tmp_path, lambda key: xdotool("keydown", key), lambda key: xdotool("keyup", key))
        middle = np.asarray(image_grab.grab(xdisplay=display).convert("RGB"), int)[200:700, 350:950]
        red, green, blue = middle.transpose(2, 0, 1)
        assert (red > np.maximum(green, blue) + 40).sum() > 100, "the target shows before the first tick"
        xdotool("mousemove", "640", "700")
        person.reach_the_target()
        person.tap("KP_Enter")
        assert re.fullmatch(r"Saved 1 demos.*\nNext: .*\n", output_at_exit(process))
    (episode,) = read_demos(tmp_path / "mine.hdf5").episodes
    assert (episode.source, episode.success, episode.outcome) == ("keyboard", True, "success")
    assert np.linalg.norm(episode.obs["achieved_goal"][-1] - episode.obs["desired_goal"][-1]) < 0.05
