"""Files that earlier releases wrote still give what they gave then."""

from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import result

import pipeline
from pipeline.data.hdf5 import read_demos

FORMATS = Path(__file__).with_name("formats")
OBS = np.array([[1, 0, 0.5], [0, -1, 3]])


@pytest.mark.parametrize(
    ("version", "actions", "scores"),
    [
        (1, [0.5355882, 0.6761183], [0.5071451, 0.5565414]),
        (2, [0.7433464, 0.6152495], [0.3852955, 0.3995293]),
    ],
)
def test_checkpoints(version, actions, scores):
    assert pipeline.load_policy(FORMATS / f"policy-{version}.pt")(OBS).ravel() == pytest.approx(
        actions, abs=1e-6
    )
    assert pipeline.load_reward(FORMATS / f"reward-{version}.pt")(OBS) == pytest.approx(scores, abs=1e-6)


@pytest.mark.parametrize(
    "name",
    [f"policy-2-{kind}" for kind in ("history", "discrete", "camera", "q", "q-camera", "table")]
    + ["reward-2-camera"],
)
def test_every_kind_of_network(name, tmp_path):
    """outputs-2.npz holds six observations for each, and what the release that wrote it gave."""
    recorded = np.load(FORMATS / "outputs-2.npz")
    obs = {key.split("/")[-1]: recorded[key] for key in recorded if key.startswith(f"{name}/obs/")}
    load = pipeline.load_policy if name.startswith("policy") else pipeline.load_reward
    old = load(FORMATS / f"{name}.pt")
    old.save(tmp_path / "again.pt")
    assert torch.load(tmp_path / "again.pt", weights_only=True)["format_version"] == 3
    for opened in (old, load(tmp_path / "again.pt")):
        outputs = [opened({key: values[step] for key, values in obs.items()}) for step in range(6)]
        assert np.array(outputs) == pytest.approx(recorded[f"{name}/outputs"], abs=1e-4)
        if opened.spaces.choices:
            images = [torch.from_numpy(obs[key]) for key in opened.spaces.images]
            values = opened.net.eval().plan(torch.from_numpy(opened.spaces.flatten(obs)), images)
            assert values.detach().numpy() == pytest.approx(recorded[f"{name}/values"], abs=1e-4)


@pytest.mark.parametrize("version", [1, 2])
def test_demo_files(version, run_stage):
    path = FORMATS / f"demos-{version}.hdf5"
    (episode,) = read_demos(path).episodes
    assert episode.actions.tolist() == [[1], [-2]] and episode.obs["state"].shape == (3, 3)
    assert result(run_stage("stage=replay", "viewer=none", f"demos='{path}'"))["drift"] < 1e-6
