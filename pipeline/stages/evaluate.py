"""stage=eval: test a saved policy."""

from pipeline.data.task import TaskChoice
from pipeline.envs.task import make
from pipeline.learners.policies import TrainedPolicy
from pipeline.run_folder import RunFolder
from pipeline.settings import EpisodeCount, Seed, UserPath
from pipeline.stages.summary import conclude
from pipeline.training.checkpoints import read_policy
from pipeline.training.evaluation import evaluate


def run(
    folder: RunFolder, task: TaskChoice, policy: UserPath, episodes: EpisodeCount | None, seed: Seed
) -> None:
    actor, stored = read_policy(policy)
    record = make(task.resolve(stored.task), 1).record
    record.require_match(stored, policy)
    folder.open()

    evaluation = evaluate(record.task, lambda _: TrainedPolicy(actor, stored.spaces), episodes, seed)
    conclude(folder, {"policy": evaluation})
