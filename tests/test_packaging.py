"""Installed outside the checkout, the main job runs in an empty folder."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def python(*arguments):
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


def installed(package, site):
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    python("pip", "install", *offline, "--no-compile", "--target", site, package)
    return site


def shipped(site):
    files = (path.relative_to(site) for path in site.rglob("*") if path.is_file())
    return {path for path in files if path.suffix != ".pyc" and ".dist-info" not in path.parts[0]}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    python("build", "--no-isolation", "--outdir", dist, ROOT)
    (wheel,) = dist.glob("*.whl")
    return installed(wheel, tmp_path_factory.mktemp("site"))


def test_an_installed_copy_trains(site, command, tmp_path):
    # The path comes before the editable checkout, as the traced imports confirm.
    quick = "stage=irl", "steps=60", "task.horizon=3", "episodes=1", "cloning.updates=2"
    quick += ("reward.distillation.updates=2",)
    done = command(*quick, PYTHONPATH=str(site), PYTHONVERBOSE="1")
    assert done.returncode == 0, done.stderr[-2000:]
    assert str(site / "pipeline" / "stages") in done.stderr
    assert str(ROOT / "pipeline" / "stages") not in done.stderr
    (run,) = tmp_path.glob("outputs/*")
    assert {"policy.pt", "reward.pt", "report.html"} <= {path.name for path in run.iterdir()}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_installing_from_git_gives_the_same_files(site, tmp_path):
    """A file that was never committed is missing here."""
    assert shipped(installed(f"git+{ROOT.as_uri()}", tmp_path)) == shipped(site)
