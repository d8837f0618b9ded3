"""stage=import: convert another tool's demos."""

from statistics import fmean

from pipeline.console import console
from pipeline.data.hdf5 import write_demos
from pipeline.data.imitation_npz import read_imitation_npz
from pipeline.data.locations import demos_to_write
from pipeline.data.spaces import PLAIN_KEY
from pipeline.data.task import TaskChoice
from pipeline.envs.task import make
from pipeline.errors import InputError
from pipeline.run_folder import RunFolder
from pipeline.settings import UserPath
from pipeline.stages.summary import suggest


def run(folder: RunFolder, task: TaskChoice, source: UserPath, demos: UserPath | None) -> None:
    probe = make(task.resolve(), 1)
    chosen, spaces = probe.record.task, probe.record.spaces
    episodes = read_imitation_npz(source, probe.horizon)
    if list(spaces.obs_shapes) != [PLAIN_KEY]:
        raise InputError(
            f"{source} holds plain arrays, which {chosen.id} does not observe: "
            "name its environment with task=gym task.id="
        )
    for index, episode in enumerate(episodes):
        if fault := episode.fault(spaces):
            raise InputError(f"{source} does not fit {chosen.id}: episode {index} {fault}")
    path = demos_to_write(demos, chosen)
    if path.exists():
        raise InputError(f"{path} exists already: choose another demos=")
    folder.open()

    write_demos(path, probe.record, episodes)
    steps = sum(map(len, episodes))
    mean_return = fmean(float(episode.rewards.sum()) for episode in episodes)
    folder.write_result(
        {"episodes": len(episodes), "steps": steps, "mean_return": mean_return, "demos": str(path)}
    )
    console.print(f"Saved {len(episodes)} episodes ({steps} steps, mean return {mean_return:.1f}) in {path}")
    if outside := sum(spaces.count_out_of_bounds(episode.actions) for episode in episodes):
        console.print(
            f"{outside} steps have actions outside the environment's bounds. They are stored as they are."
        )
    suggest(f"stage=irl {chosen.override}", demos=path)
