"""Every command and code block of the README and the docs, in order and at a small size."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import foreign_files
import pytest
from conftest import compose, result

from pipeline.cli.command import Command
from pipeline.cli.main import CONF, main
from pipeline.cli.running import call_stage
from pipeline.cli.sweeps import sweep
from pipeline.cli.sweeps.job import Outcome
from pipeline.data.run_folder import RunFolder
from pipeline.viewer.activity import Inputs
from pipeline.viewer.launch import Viewer

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
# The first one's blocks make up one module, and the second needs somebody at the keys.
OWN_TESTS = "extending.md", "your_scene.md"
SMALL = {
    "steps": 210,
    "episodes": 1,
    "cloning.updates": 2,
    "cloning.candidates": 1,
    "cloning.vision.updates": 2,
    "training.updates_per_step": 0.02,
    "distill.episodes": 2,
    "distill.rounds": 2,
    "report.enabled": "false",
}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.replace("\\\n", ""), re.S | re.M)


@pytest.fixture(scope="module")
def workshop(run_stage, tmp_path_factory):
    """The files that the pages take the reader to have."""
    folder, quick = tmp_path_factory.mktemp("workshop"), [f"{name}={value}" for name, value in SMALL.items()]
    shutil.copytree(run_stage("stage=irl", *quick, "reward.distillation.updates=2"), folder / "outputs/run")
    (folder / "demos").mkdir()
    for name in ("mine", "more"):
        run_stage("stage=export", "max_demos=2", f"to='{folder}/demos/{name}.hdf5'")
    episodes = [(obs, actions[:, :1], rewards) for obs, actions, rewards in foreign_files.walks([20, 20])]
    foreign_files.robomimic(folder / "theirs.hdf5", episodes)
    foreign_files.d4rl(
        folder / "door.hdf5", [(o, a.repeat(14, 1), r) for o, a, r in foreign_files.walks([20], 39)]
    )
    (folder / "outputs/stopped").mkdir()
    (folder / "outputs/stopped/config.yaml").write_text(
        repr(compose(["stage=bc", *quick])).replace("None", "null")
    )
    return folder


@cache
def composed(stage):
    return Command.parse([]).compose([stage])


@cache
def uses(stage, name):
    return composed(stage).uses(name)


def shrunk(words):
    if "--help" in words or any(word.startswith("resume=") for word in words):
        return words
    small = dict(SMALL)
    if "-m" in words:
        small |= {"seed": 0, "task": "plate"}
    if not any(re.match(r"stage=(?!irl)|reward", word) for word in words):
        small["reward.distillation.updates"] = 2
    if "task=door" in words or "task=atari" in words or "task=doom" in words or "demos=taught.hdf5" in words:
        small["task.horizon"] = 20
    if "video=true" in words or "stage=distill" in words or "stress=true" in words:
        small["task.horizon"] = 2
    stage = next((word for word in words if word.startswith("stage=")), "stage=all")
    small = {name: value for name, value in small.items() if uses(stage, name)}
    return [word for word in words if word.partition("=")[0] not in small] + [
        f"{name}={value}" for name, value in small.items()
    ]


def run_jobs_here(jobs, at_once):
    for job in jobs:
        call_stage(job.values, RunFolder(job.folder, job.config_yaml))
        job.log.touch()
        job.end(Outcome("finished"))


@pytest.mark.parametrize(
    "name", [name for name, page in PAGES.items() if "python -m pipeline" in page and name not in OWN_TESTS]
)
def test_a_pages_commands_run(name, workshop, tmp_path, monkeypatch):
    shutil.copytree(workshop, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
    # Viewers and clusters have tests of their own. Here, nobody is at the controls and jobs run in turn.
    monkeypatch.setattr(Viewer, "checked", lambda viewer: viewer)
    monkeypatch.setattr(Viewer, "run", lambda _, activity, *device: activity.tick(Inputs()))
    monkeypatch.setattr(sweep, "run_jobs", run_jobs_here)
    real_plan = sweep.plan
    monkeypatch.setattr(sweep, "plan", lambda command: replace(real_plan(command), launcher={}))
    for language, text in blocks(PAGES[name].replace("<run>", "run").replace("<stopped>", "stopped")):
        if language == "python":
            Path("touch.py").write_text(text, encoding="utf-8")
            runpy.run_path("touch.py", run_name="__main__")
        for line in re.findall(r"^python -m pipeline(.*)", text, re.M):
            before, words = set(tmp_path.rglob("result.json")), shlex.split(line, comments=True)
            monkeypatch.setattr(sys, "argv", ["pipeline", *shrunk(words)])
            try:
                main()
            except SystemExit as stop:
                assert not stop.code, line
            assert "--help" in words or set(tmp_path.rglob("result.json")) > before, line


def test_the_new_task_of_the_docs_is_learned(command, tmp_path):
    (tmp_path / "touch.py").write_text(blocks(PAGES["new_task.md"])[0][1], encoding="utf-8")
    subprocess.run([sys.executable, "touch.py"], cwd=tmp_path, check=True)
    task = "task=gym", "task.id=touch:Touch-v0", "demos=touch.hdf5"
    done = command(
        "stage=irl",
        *task,
        "steps=3000",
        "episodes=40",
        "cloning.updates=800",
        "reward.distillation.updates=2",
        "report.enabled=false",
        "out=run",
    )
    assert done.returncode == 0, done.stderr
    assert result(tmp_path / "run")["success_rate"] >= 0.9


def test_the_readmes_figures_are_those_of_the_benchmarks():
    figures = re.findall(r"\| (\d+\.\d)(?= \|)", PAGES["README.md"])
    assert len(figures) > 5
    assert [figure for figure in figures if f"**{figure}**" not in PAGES["benchmarks.md"]] == []


def test_every_script_and_page_that_is_named_exists():
    for name, page in PAGES.items():
        for path in re.findall(r"\b(?:benchmarks|conf|tests)/[\w/]+\.\w+", page):
            assert (ROOT / path).exists(), (name, path)
        for path, anchor in re.findall(r"\]\((?:docs/)?(\w+\.md)(?:#([\w-]+))?\)", page):
            headings = [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-")
                for text in re.findall(r"^#+ (.*)", PAGES[path], re.M)
            ]
            assert not anchor or anchor in headings, (name, path, anchor)


def test_help_lists_every_choice():
    guide = (CONF / "help.txt").read_text(encoding="utf-8")
    for path in CONF.glob("*/*.yaml"):
        assert re.search(rf"\b{path.stem}\b", guide) or path.name == "all.yaml", path
