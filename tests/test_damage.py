"""Damaged files and wild settings give a result or one line, and never a traceback."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import foreign_files
import h5py
import numpy as np
import pytest
import torch
from conftest import TESTS, compose
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.cli.main import main
from pipeline.cli.messages import setting_names
from pipeline.common.errors import InputError
from pipeline.common.settings import build
from pipeline.data.run_folder import RunFolder, new_run_name
from pipeline.data.task import TaskChoice
from pipeline.training.demo_input import load_demos

SEEDED = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
NO_TASK = TaskChoice("none", "none", None, None, {})
CUTS = st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=8), st.integers(0, 8)), min_size=1, max_size=3)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 10**12) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


def spoiled(content, cuts):
    for place, new, removed in cuts:
        start = int(place * len(content))
        content = content[:start] + new + content[start + (removed or len(new)) :]
    return content


def leaves(node, path=()):
    yield path
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield from leaves(node[key], (*path, key))


def altered(text, data):
    """The JSON with one of its parts replaced by anything."""
    node = whole = {"": json.loads(text)}
    *parents, last = data.draw(st.sampled_from(list(leaves(whole))[1:]))
    for key in parents:
        node = node[key]
    node[last] = data.draw(JSON)
    return json.dumps(whole[""])


@pytest.mark.parametrize("kind", ["ours", "robomimic", "d4rl", "imitation", "stable_baselines"])
@SEEDED
@given(cuts=CUTS)
def test_damaged_demos(kind, tmp_path, cuts):
    (path := tmp_path / "demos").unlink(missing_ok=True)
    written = foreign_files.walks([3, 4])
    if kind == "ours":
        pipeline.save_demos(path, *zip(*written, strict=True))
    else:
        getattr(foreign_files, kind)(path, written)
    path.write_bytes(spoiled(path.read_bytes(), cuts))
    with suppress(InputError):
        episodes = load_demos(path, NO_TASK).episodes
        assert all(np.isfinite(episode.actions).all() for episode in episodes)
        if kind == "ours":  # It has checksums.
            np.testing.assert_array_equal(episodes[-1].actions, written[len(episodes) - 1][1])


@SEEDED
@given(cuts=CUTS)
def test_damaged_checkpoints(tmp_path, cuts):
    whole, obs = TESTS / "formats/policy-2.pt", np.ones(3)
    (tmp_path / "policy.pt").write_bytes(spoiled(whole.read_bytes(), cuts))
    with suppress(InputError):
        assert pipeline.load_policy(tmp_path / "policy.pt")(obs) == pipeline.load_policy(whole)(obs)


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    """Run a stage, which may refuse its input."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with suppress(InputError):
            build(compose(words)["stage"], folder=RunFolder(Path(new_run_name()), ""))

    return run


@pytest.mark.parametrize("part", ["record", "design"])
@SEEDED
@given(data=st.data())
def test_checkpoints_that_lie(part, attempt, data):
    content = torch.load(TESTS / "formats/policy-2.pt", weights_only=True)
    torch.save(content | {part: altered(content[part], data)}, "policy.pt")
    attempt("stage=eval", "policy=policy.pt", "episodes=1", "task.horizon=3")


@SEEDED
@given(data=st.data(), stage=st.sampled_from(["inspect", "bc"]))
def test_demo_files_that_lie(attempt, tmp_path, data, stage):
    (tmp_path / "demos.hdf5").write_bytes((TESTS / "formats/demos-2.hdf5").read_bytes())
    with h5py.File("demos.hdf5", "r+") as file:
        file.attrs["provenance"] = altered(file.attrs["provenance"], data)
    quick = "cloning.updates=1", "cloning.candidates=1", "episodes=1", "report.enabled=false"
    attempt(f"stage={stage}", "demos=demos.hdf5", "task.horizon=3", *(quick if stage == "bc" else ()))


def test_a_pickled_payload_is_refused_without_running(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"format_version": 2, "kind": "policy", "weights": Payload()}, tmp_path / "policy.pt")
    with pytest.raises(InputError, match="more than tensors"):
        pipeline.load_policy(tmp_path / "policy.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "base",
    [
        "stage=irl task=gym task.id=Pendulum-v1 reward=gail cloning.updates=1 reward.updates=1",
        "stage=rl task=grid learner=dqn",
    ],
)
@settings(SEEDED, max_examples=12)
@given(data=st.data())
def test_wild_settings(base, tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
    words = [*base.split(), "steps=12", "task.horizon=3", "episodes=1", "report.enabled=false"]
    words += [f"demos='{TESTS}/formats/demos-2.hdf5'"] * ("irl" in base)
    name = data.draw(st.sampled_from([name for name in setting_names(compose(words)) if name != "steps"]))
    odd = (
        "",
        "0",
        "1",
        "-1",
        "0.5",
        "1e400",
        "nan",
        "1e99",
        "null",
        "true",
        "[]",
        "[1]",
        "{}",
        "a b",
        "é",
        "${x}",
        "'",
    )
    monkeypatch.setattr(sys, "argv", ["pipeline", *words, f"{name}={data.draw(st.sampled_from(odd))}"])
    try:
        main()
    except SystemExit as stop:
        assert stop.code.startswith("error: ") and "\n" not in stop.code
