"""report.html, videos and live metrics."""

import base64
import csv
import io
import json
import os
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import av
import gymnasium
import numpy as np
import pytest
import torch
from chromium import browser_tabs
from PIL import Image

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import DEFAULT_TASK, Task
from pipeline.envs.locations import demos_to_read
from pipeline.envs.registry import entry_for
from pipeline.envs.rollout import play
from pipeline.envs.task import make
from pipeline.reports import report_settings
from pipeline.reports.metrics import metrics_log
from pipeline.reports.report import DemosUsed, Findings, write_report
from pipeline.reports.video import Shot, write_video
from pipeline.training.evaluation import summarise

QUICK = ["cloning.updates=200", "cloning.candidates=1", "episodes=3"]
QUICK_REWARD = ["reward.updates=3", "reward.distillation.updates=5"]
QUICK_IRL = ["stage=irl", "steps=250", "task.horizon=25", *QUICK_REWARD, *QUICK]
# A user's own environment, with an odd-sized frame whose brightness counts the steps.
OWN_ENV = """
import os, gymnasium, numpy as np
from gymnasium.envs.classic_control import PendulumEnv

class Lamp(PendulumEnv):
    def render(self):
        if os.environ.get("LAMP_ABORTS") in ("always", os.environ["MUJOCO_GL"]):
            os._exit(134)
        if os.environ.get("LAMP_NEEDS"):
            raise gymnasium.error.DependencyNotInstalled("run pip install bulb")
        self.level = getattr(self, "level", 0) + 20
        return np.full((33, 47, 3), self.level, np.uint8)

gymnasium.register("Lamp-v0", entry_point=Lamp, max_episode_steps=10)
"""


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def embedded(self, kind):
        return [
            base64.b64decode(link.split(",")[1]) for link in self.links if link.startswith(f"data:{kind}")
        ]


def run(folder, *arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if name not in ("MUJOCO_GL", "DISPLAY")}
    command = [sys.executable, "-m", "pipeline", *arguments]
    done = subprocess.run(command, cwd=folder, env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def decoded(mp4):
    with av.open(io.BytesIO(mp4)) as file:
        return {frame.time: frame.to_ndarray(format="rgb24").astype(int) for frame in file.decode(video=0)}


def result_of(folder):
    return json.loads((folder / "result.json").read_text()) | {"wall_seconds": None}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return folder / "run", run(folder, *QUICK_IRL, "report.tensorboard=true", "out=run")


@pytest.fixture
def mp4(tmp_path):
    return tmp_path / "lamp.mp4"


@pytest.fixture
def lamp(tmp_path, monkeypatch):
    (tmp_path / "lamp.py").write_text(OWN_ENV)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    yield Shot(Task("gym", "lamp:Lamp-v0"), 0, np.zeros((10, 1), np.float32))
    sys.modules.pop("lamp", None)
    gymnasium.registry.pop("Lamp-v0", None)


def test_a_run_without_a_screen_leaves_one_whole_page_and_prints_no_noise(trained):
    folder, done = trained
    page = Page(folder)
    assert all(link.startswith("data:") for link in page.links) and "script" not in page.tags
    for part in ("demonstrator", "cloning", "IRL", "Failure causes", "Good episodes", "Failed episodes"):
        assert part in page.text
    for curve in ("Success while exploring", "Cloning loss", "Reward loss"):
        assert curve in page.text
    assert f"{result_of(folder)['success_rate']:.1%} success" in page.text
    assert all(b"<svg" in chart for chart in page.embedded("image/svg"))
    assert all("━" in line for line in done.stderr.splitlines()), "more than progress bars"

    frames = decoded(page.embedded("video/mp4")[0])
    assert max(frames) == pytest.approx(2.5)
    assert frames[0].std() > 20 and (np.abs(frames[max(frames)] - frames[0]) > 50).mean() > 0.005


def test_results_are_saved_before_the_report(trained):
    folder, _ = trained
    saved = [(folder / name).stat().st_mtime for name in ("policy.pt", "reward.pt", "result.json")]
    assert max(saved) < (folder / "report.html").stat().st_mtime


def test_reporting_changes_neither_weights_nor_results(trained, command_here, tmp_path):
    reported, plain = trained[0], tmp_path / "run"
    assert not command_here(*QUICK_IRL, "report.enabled=false", "out=run").stderr
    assert not (plain / "report.html").exists() and not (plain / "tensorboard").exists()
    assert result_of(plain) == result_of(reported)
    for name in ("policy.pt", "reward.pt"):
        weights = (torch.load(folder / name, weights_only=True)["weights"] for folder in (plain, reported))
        torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_eval_writes_videos(trained, command_here, tmp_path):
    policy = f"policy={trained[0] / 'policy.pt'}"
    done = command_here("stage=eval", policy, "episodes=3", "task.horizon=3", "video=true", "out=run")
    assert not done.stderr
    videos = sorted((tmp_path / "run/videos").iterdir())
    assert [video.name for video in videos] == ["episode_0_failed.mp4", "episode_1_failed.mp4"]
    assert list(decoded(videos[0].read_bytes())) == pytest.approx([0, 0.1, 0.2, 0.3])


def test_without_gl_the_rest_is_written_and_one_line_says_what_to_install(tmp_path):
    shipped = read_demos(demos_to_read(None, DEFAULT_TASK))
    recorded = [replace(episode, source="keyboard") for episode in shipped.episodes[:4]]
    recorded[0] = replace(recorded[0], success=False, outcome="wrong slot")
    write_demos(tmp_path / "mine.hdf5", shipped.record, recorded)
    done = run(tmp_path, "stage=bc", *QUICK, "demos=mine.hdf5", "out=run", MUJOCO_GL="disable")
    (advice,) = [line for line in done.stdout.splitlines() if "install" in line]
    page = Page(tmp_path / "run")
    assert advice in page.text and "video" not in page.tags and page.embedded("image/svg")
    assert all(fact in page.text for fact in ("demo file", "75.0%", "wrong slot", "1 of 4"))


def test_a_gym_task_gets_a_report(lamp, command_here, tmp_path):
    rng = np.random.default_rng(0)
    demos = [Episode({"state": rng.normal(size=(11, 3))}, lamp.actions, np.full(10, -2.0)) for _ in range(3)]
    write_demos(tmp_path / "lamp.hdf5", make(lamp.task, 1).record, demos)
    task = ["task=gym", "task.id=lamp:Lamp-v0", "demos=lamp.hdf5"]
    assert not command_here("stage=irl", "steps=80", *QUICK_REWARD, *QUICK, *task, "out=run").stderr
    page = Page(tmp_path / "run")
    assert f"mean return {result_of(tmp_path / 'run')['mean_return']:.1f}" in page.text
    assert all(part in page.text for part in ("-20.0", "The policies' episodes", "Return while exploring"))
    assert [decoded(video)[0].shape for video in page.embedded("video/mp4")] == [(32, 46, 3)] * 2


def test_a_users_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    text = '"><blink>{{ 7 * 7 }} & $x$ 日本'
    folder = RunFolder(tmp_path, f"demos: {text}")
    folder.add_metrics({"cloning_updates": 1, "cloning_loss": 1.0})
    failed = Episode({"state": np.zeros((3, 1))}, np.zeros((2, 1)), np.zeros(2), success=False, outcome=text)
    played = summarise([failed])
    demos = DemosUsed(Path(text), played, 1)
    findings = Findings(Task("gym", text), demos, {"IRL": played}, lambda obs: obs["state"], text, [text])
    write_report(folder, findings)
    page = Page(tmp_path)
    assert "blink" not in page.tags and page.text.count(text) >= 8


@pytest.fixture(scope="module")
def cracked():
    """An episode in which the hand drives the plate straight down into the table or the rack."""
    envs = make(replace(DEFAULT_TASK, horizon=15), 1)
    downwards = SimpleNamespace(
        source="policy",
        begin=lambda row, seed: None,
        finished=lambda: False,
        act=lambda obs: np.array([[0, 0, -1, 0, 0, 0, -1]], np.float32),
    )
    (episode,) = play(envs, downwards, [0])
    assert episode.outcome == "cracked"
    return episode


@pytest.fixture(scope="module")
def explained(cracked, tmp_path_factory):
    folder = RunFolder(tmp_path_factory.mktemp("explained"), "a_long_setting: " + "x" * 200)
    folder.add_metrics({"env_steps": 100, "value": 1.0})
    shipped = summarise(read_demos(demos_to_read(None, DEFAULT_TASK)).episodes)
    demos = DemosUsed(Path("folder" * 20, "mine.hdf5"), shipped, 18)
    played = {"RL": summarise([replace(cracked, measures={"share_in_the_mug": 0.5})])}
    decisions = ["goal: the last step", "The clone was kept."]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUJOCO_GL", "disable")
        write_report(folder, Findings(DEFAULT_TASK, demos, played, learner="PPO", decisions=decisions))
    return folder.path


def test_the_report_explains_the_task_the_demos_and_the_failures(explained, cracked):
    text = " ".join(Page(explained).text.split())
    entry = entry_for(DEFAULT_TASK)
    assert all(words and words in text for words in (entry.goal, entry.success, entry.explain("cracked")))
    assert f"at {cracked.obs['cracked'].argmax() / 10:.1f} s" in text
    for fact in (
        "Learned from 18 demos",
        "left out 2 of the 20",
        "Only successes were kept",
        "learner is PPO",
    ):
        assert fact in text
    assert "What the run decided from the demos goal: the last step The clone was kept." in text


@pytest.fixture
def browser():
    yield from browser_tabs()


def test_the_report_fits_a_phone_and_follows_the_theme(explained, browser):
    page = browser.new_page()
    page.set_viewport_size({"width": 375, "height": 600})
    page.goto((explained / "report.html").as_uri())
    page.click("summary")
    rights = "[...document.querySelectorAll('body *')].map(each => each.getBoundingClientRect().right)"
    assert max(page.evaluate(rights)) <= 375 == page.evaluate("document.documentElement.scrollWidth")
    for theme, is_dark in (("light", False), ("dark", True)):
        page.emulate_media(color_scheme=theme)
        chart = np.asarray(Image.open(io.BytesIO(page.locator("img").first.screenshot())).convert("L"))
        assert (np.median(chart) < 128) == is_dark
        assert np.ptp(chart) > 150, "the labels stand out"


def test_a_video_shows_the_crack_from_the_moment_that_it_happens(cracked, mp4):
    moment = int(cracked.obs["cracked"].argmax())
    assert (
        write_video(Shot(DEFAULT_TASK, cracked.seed, cracked.actions[:moment], drawing_seconds=1e-9), mp4)
        is None
    )
    before, after = (
        (frame[..., 0] > 2 * frame[..., 1:].max(2) + 10).sum() for frame in decoded(mp4.read_bytes()).values()
    )
    assert after > before + 100


def test_a_gl_library_that_kills_its_process_costs_only_the_video(lamp, mp4, monkeypatch):
    monkeypatch.setenv("LAMP_ABORTS", "always")
    assert "Install" in write_video(lamp, mp4) and not mp4.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have one GL library")
def test_the_next_gl_library_is_tried(lamp, mp4, monkeypatch):
    monkeypatch.setenv("LAMP_ABORTS", "egl")
    assert write_video(lamp, mp4) is None
    levels = [frame.mean() for frame in decoded(mp4.read_bytes()).values()]
    assert levels == pytest.approx(range(20, 240, 20), abs=4)


def test_short_of_time_a_video_skips_frames_but_still_reaches_the_end(lamp, mp4):
    assert write_video(replace(lamp, drawing_seconds=1e-9), mp4) is None
    assert list(decoded(mp4.read_bytes())) == pytest.approx([0, 10 / 30], abs=1e-3)


def test_a_failure_that_is_not_gls_is_named(lamp, mp4, monkeypatch):
    monkeypatch.setenv("LAMP_NEEDS", "bulb")
    assert write_video(lamp, mp4) == "No video: run pip install bulb"
    assert "Nowhere" in write_video(replace(lamp, task=Task("gym", "Nowhere-v0")), mp4)


def test_metrics_can_be_read_while_training_goes_on(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    def training():
        yield {"cloning_updates": 5, "cloning_loss": 0.5}
        for steps in (10, 20):
            yield {"env_steps": steps, "value": steps / 4}
            with (tmp_path / "metrics.csv").open(newline="") as file:
                seen.append(list(csv.reader(file)))
            events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
            plotted.append([(event.step, event.value) for event in events.Scalars("value")])

    seen, plotted = [], []
    with metrics_log(RunFolder(tmp_path, ""), tensorboard=True) as log:
        for row in training():
            log(row)
    header = ["cloning_updates", "cloning_loss", "env_steps", "value"]
    rows = [header, ["5", "0.5", "", ""], ["", "", "10", "2.5"], ["", "", "20", "5.0"]]
    assert seen == [rows[:3], rows]
    assert plotted == [[(10, 2.5)], [(10, 2.5), (20, 5.0)]]


def test_missing_tensorboard_is_named_before_any_work(monkeypatch):
    monkeypatch.setattr(report_settings, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="pip install tensorboard"):
        report_settings.ReportSettings(enabled=True, tensorboard=True, videos=1)
