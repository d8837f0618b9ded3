"""stage=eval: test a saved policy, a saved reward, or both."""

from typing import Annotated

from pydantic import Field

from pipeline.common.console import console, progress_bar
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import Task, TaskChoice
from pipeline.envs.registry import entry_for
from pipeline.envs.scripted import Scripted
from pipeline.nets.frozen import FrozenReward
from pipeline.nets.mlp import Network
from pipeline.reports.reward_ranking import score_reward
from pipeline.reports.summary import conclude, conclude_prediction, conclude_stress
from pipeline.reports.video import Shot, write_video
from pipeline.rewards.base import SavedRewardChoice
from pipeline.training.dataset import open_demos
from pipeline.training.evaluation import EXAMPLES_PER_VERDICT, Evaluation, evaluate
from pipeline.training.inputs import Saved, load_saved
from pipeline.training.prediction import prediction_errors
from pipeline.training.stress import stress_test


def run(
    folder: RunFolder,
    task: TaskChoice,
    policy: UserPath | None,
    network: Network | None,
    reward: UserPath | None,
    reward_network: Network | None,
    demonstrator: Scripted,
    episodes: EpisodeCount | None,
    seed: Seed,
    stress: bool,
    video: bool,
    videos: Annotated[int, Field(gt=0, le=EXAMPLES_PER_VERDICT)],
    demos: UserPath | None,
) -> None:
    if not policy and not reward:
        raise InputError("this stage needs policy=, or reward.path=")
    if reward and not isinstance(demonstrator, Scripted):
        raise InputError("a reward is tested on a script's episodes: choose demonstrator=operator or expert")
    saved = load_saved(task, policy, SavedRewardChoice(reward, reward_network) if reward else None, network)
    if video and not (policy and saved.envs):
        raise InputError("video=true needs policy=, on a task that has a simulator")
    if stress:
        _require_stressable(saved, video)
    if demos and saved.envs:
        raise InputError("stage=eval takes demos= only for task=none: it tests in the simulator")
    if saved.actor and not saved.envs:
        if not demos:
            raise InputError("task=none has no simulator: give demos= with episodes to test the policy on")
        held_out = open_demos(task, saved, demos, episodes).episodes
        folder.open()
        conclude_prediction(folder, prediction_errors(saved.actor, saved.record.spaces, held_out), "recorded")
        return
    record = saved.probe.record
    if not policy and not entry_for(record.task).near_misses:
        raise InputError(f"{record.task.id} has no scripted episodes to rank: add policy=")
    folder.open()

    trained = saved.policy if policy else None
    ranking = {}
    if saved.reward:
        score = FrozenReward(saved.reward, record.spaces)
        ranking = score_reward(folder, record, score, trained, demonstrator, episodes, seed)
    if not trained:
        folder.write_result(ranking)
        return
    if stress:
        from pipeline.reports.report import write_stress_report  # Matplotlib is slow to import.

        evaluations = stress_test(record.task, trained, episodes, seed)
        conclude_stress(folder, evaluations, **ranking)
        write_stress_report(folder, record.task, evaluations)
        return
    evaluation = evaluate(record.task, trained, episodes, seed)
    conclude(folder, {"policy": evaluation}, **ranking)
    if video:
        _record_videos(folder, record.task, evaluation, videos)


def _require_stressable(saved: Saved, video: bool) -> None:
    simulation = saved.envs and saved.envs.simulation
    if not (saved.actor and simulation and simulation.outcomes() is not None):
        raise InputError("stress=true needs policy=, on an arm's task or a scene that can tell success")
    if not saved.record.task.faults:
        raise InputError("stress=true needs faults to test: add randomize=real")
    if video:
        raise InputError("stress=true makes no videos: use video=true with randomize= alone")


def _record_videos(folder: RunFolder, task: Task, evaluation: Evaluation, each: int) -> None:
    videos = folder.path / "videos"
    shots = {}
    for success, label in ((True, "_success"), (False, "_failed"), (None, "")):
        alike = [(index, seen) for index, seen in evaluation.examples.items() if seen.success is success]
        for index, episode in alike[:each]:
            shots[videos / f"episode_{index}{label}.mp4"] = Shot(task, episode.seed, episode.actions)
    with progress_bar("videos", len(shots)) as advance:
        for path, shot in shots.items():
            if no_video := write_video(shot, path):
                break
            advance(1)
    console.print(no_video or f"Videos: {videos}")
