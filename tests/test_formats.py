"""Checkpoints that earlier releases wrote still give what they gave then."""

from pathlib import Path

import numpy as np
import pytest

import pipeline

FORMATS = Path(__file__).with_name("formats")
OBS = np.array([[1, 0, 0.5], [0, -1, 3]])


def test_version_1_checkpoints():
    policy = pipeline.load_policy(FORMATS / "policy-1.pt")
    reward = pipeline.load_reward(FORMATS / "reward-1.pt")
    assert policy(OBS).ravel() == pytest.approx([0.5355882, 0.6761183])
    assert reward(OBS) == pytest.approx([0.5071451, 0.5565414])
