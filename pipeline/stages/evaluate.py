"""stage=eval: test a saved policy, a saved reward, or both."""

from pipeline.common.console import console, progress_bar
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import Task, TaskChoice
from pipeline.envs.registry import entry_for
from pipeline.envs.scripted import Scripted
from pipeline.nets.frozen import FrozenReward
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import conclude, conclude_prediction
from pipeline.reports.video import Shot, film
from pipeline.rewards.base import RewardSettings
from pipeline.rewards.saved import SavedRewardChoice
from pipeline.rewards.task import TaskRewardChoice
from pipeline.stages.lesson import load_lesson
from pipeline.stages.scoring import score_reward
from pipeline.training.evaluation import Evaluation, evaluate
from pipeline.training.inputs import load_saved
from pipeline.training.prediction import prediction_errors


def run(
    folder: RunFolder,
    task: TaskChoice,
    policy: UserPath | None,
    reward: RewardSettings | SavedRewardChoice | TaskRewardChoice,
    demonstrator: Scripted,
    episodes: EpisodeCount | None,
    seed: Seed,
    video: bool,
    report: ReportSettings,
    demos: UserPath | None,
) -> None:
    reward_path = reward.path if isinstance(reward, SavedRewardChoice) else None
    if not policy and not reward_path:
        raise InputError("this stage needs policy=, or reward.path=")
    if reward_path and not isinstance(demonstrator, Scripted):
        raise InputError("a reward is tested on a script's episodes: choose demonstrator=operator or expert")
    saved = load_saved(task, policy, reward_path)
    if saved.actor and not saved.envs:
        if not demos:
            raise InputError("task=none has no simulator: give demos= with episodes to test the policy on")
        held_out = load_lesson(task, saved, demos, episodes).episodes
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
    evaluation = evaluate(record.task, trained, episodes, seed)
    conclude(folder, {"policy": evaluation}, **ranking)
    if video:
        _film_examples(folder, record.task, evaluation, report.videos)


def _film_examples(folder: RunFolder, task: Task, evaluation: Evaluation, each: int) -> None:
    videos = folder.path / "videos"
    shots = {}
    for success, label in ((True, "_success"), (False, "_failed"), (None, "")):
        alike = [(index, seen) for index, seen in evaluation.examples.items() if seen.success is success]
        for index, episode in alike[:each]:
            shots[videos / f"episode_{index}{label}.mp4"] = Shot(task, episode.seed, episode.actions)
    with progress_bar("filming", len(shots)) as advance:
        for path, shot in shots.items():
            if no_video := film(shot, path):
                break
            advance(1)
    console.print(no_video or f"Videos: {videos}")
