"""Compare what LeRobot loads from an export with the demos. exporting.py runs this in LeRobot's environment.

python benchmarks/lerobot_check.py <dataset> <expected.npz> <result.json>
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

root, expected, result = Path(sys.argv[1]), dict(np.load(sys.argv[2])), {"lerobot": version("lerobot")}
for backend in ("torchcodec", "pyav"):
    dataset = LeRobotDataset("local/export", root, video_backend=backend)
    assert len(dataset) == len(expected["action"])
    worst = dict.fromkeys(expected, 0.0)
    for step in np.random.default_rng(0).permutation(len(dataset)).tolist():
        item = dataset[step]
        for name, rows in expected.items():
            found = item[name].numpy()
            if name in dataset.meta.video_keys:
                found = np.round(255 * found.transpose(1, 2, 0))
            worst[name] = max(worst[name], float(np.abs(found - rows[step]).max()))
    result[backend] = worst
for name in ("observation.state", "action"):
    np.testing.assert_allclose(dataset.meta.stats[name]["mean"], expected[name].mean(0, float), atol=1e-9)
    np.testing.assert_allclose(dataset.meta.stats[name]["std"], expected[name].std(0, float), atol=1e-9)
for name in dataset.meta.video_keys:
    means = expected[name].mean((0, 1, 2)) / 255
    np.testing.assert_allclose(dataset.meta.stats[name]["mean"].ravel(), means, atol=0.02)
Path(sys.argv[3]).write_text(json.dumps(result | {"steps": len(dataset), "instruction": item["task"]}))
