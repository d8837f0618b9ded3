"""Installed outside the checkout, the main job runs in an empty folder."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def python(*arguments):
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains(source, command, tmp_path, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    if source == "wheel":
        python("build", "--no-isolation", "--outdir", site / "dist", ROOT)
        (package,) = site.glob("dist/*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    python("pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, package)

    # The path comes before the editable checkout, as the traced imports confirm.
    quick = "stage=irl", "steps=60", "task.horizon=3", "episodes=1", "cloning.updates=2"
    quick += ("reward.distillation.updates=2",)
    done = command(*quick, PYTHONPATH=str(site), PYTHONVERBOSE="1")
    assert done.returncode == 0, done.stderr[-2000:]
    assert str(site / "pipeline" / "stages") in done.stderr
    assert str(ROOT / "pipeline" / "stages") not in done.stderr
    (run,) = tmp_path.glob("outputs/*")
    assert {"policy.pt", "reward.pt", "report.html"} <= {path.name for path in run.iterdir()}
