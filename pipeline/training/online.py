"""Train a neural learner in environments, in the loop that its kind needs."""

from dataclasses import replace

from pipeline.common.console import console
from pipeline.learners.base import Learner, OffPolicyLearner, OnPolicyLearner
from pipeline.rewards.base import Reward
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.training.asynchronous import AsynchronousLoop
from pipeline.training.jobs import Runner
from pipeline.training.loop import Loop, TrainingConfig
from pipeline.training.off_policy import OffPolicyLoop
from pipeline.training.on_policy import OnPolicyLoop


def train_online(
    config: TrainingConfig, learner: Learner, reward: Reward, curiosity: CuriositySettings, run: Runner
) -> Loop:
    spaces, capacity = config.probe.record.spaces, min(config.settings.capacity, config.steps)
    reward = curiosity.added_to(
        reward, learner.actor.encoder, spaces.unit_size, bool(spaces.choices), capacity
    )
    if config.extrinsic.terms:  # Nothing says what these would have given the demos' steps.
        config = replace(config, demos=[])
    if isinstance(learner, OffPolicyLearner):
        loop: Loop = OffPolicyLoop(config, learner, reward)
    else:
        assert isinstance(learner, OnPolicyLearner)
        loop = (AsynchronousLoop if learner.workers else OnPolicyLoop)(config, learner, reward)
    run("online", loop)
    if not learner.warmed_up:
        console.print(
            f"With steps={config.steps}, learning never got past its warm-up: the policy was not trained"
        )
    return loop
