"""values.json and values.png: what a table has learned."""

import json

from pipeline.common.console import console
from pipeline.data.files import written_aside
from pipeline.data.run_folder import RunFolder
from pipeline.envs.task import TaskEnvs
from pipeline.training.results import Values


def show_values(folder: RunFolder, probe: TaskEnvs, values: Values) -> None:
    from pipeline.reports.value_map import draw_values  # Matplotlib is slow to import.

    content = {"values": values.of_states.tolist()}
    if values.of_actions is not None:
        content["actions"] = values.of_actions.argmax(1).tolist()
    with written_aside(folder.path / "values.json") as scratch:
        scratch.write_text(json.dumps(content), encoding="utf-8")
    draw_values(folder.path / "values.png", probe, *values)
    console.print(f"Values: {folder.path / 'values.png'} and values.json")
