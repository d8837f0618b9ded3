"""stage=view: watch a saved policy in real time, from the starts that stage=eval uses."""

from pathlib import Path

from pipeline.common.console import console
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.task import TaskEnvs
from pipeline.nets.frozen import FrozenReward
from pipeline.nets.mlp import Network
from pipeline.reports.summary import conclude
from pipeline.training.checkpoints import CustomNetworkError, file_of, read_reward
from pipeline.training.evaluation import summarise
from pipeline.training.inputs import load_saved
from pipeline.viewer.launch import Viewer
from pipeline.viewer.scene import Scene
from pipeline.viewer.watching import Watching


def run(
    folder: RunFolder,
    task: TaskChoice,
    policy: UserPath,
    network: Network | None,
    viewer: Viewer,
    episodes: EpisodeCount | None,
    seed: Seed,
) -> None:
    saved = load_saved(task, policy, network=network)
    envs, trained = saved.probe, saved.policy
    reward = _load_reward(envs, file_of(policy, "policy").with_name("reward.pt"))
    seeds = episode_seeds(Purpose.EVALUATE, seed)[:episodes]
    watching = Watching(envs, Scene(envs), trained, reward, seeds, trained.passes_goal_test)
    viewer = viewer.checked()
    folder.open()

    viewer.run(watching)
    if watching.counted:
        passes = iter(watching.passes)
        tally = summarise(watching.counted, lambda _: next(passes), watching.follower)
        conclude(folder, {"policy": tally}, left_out=watching.left_out)
    else:
        folder.write_result({"episodes": 0, "left_out": watching.left_out})
        console.print("No episode ran to its end untouched, so there is no tally")


def _load_reward(envs: TaskEnvs, path: Path) -> FrozenReward | None:
    if not path.exists():
        return None
    try:
        net, stored = read_reward(path)
    except CustomNetworkError:
        console.print(f"Note: {path} holds a custom network, so the reward is not shown")
        return None
    envs.record.require_match(stored, path)
    return FrozenReward(net, stored.spaces)
