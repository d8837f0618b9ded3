"""Refuse what training cannot do, before any work is done."""

from pipeline.common.errors import InputError
from pipeline.data.spaces import Spaces
from pipeline.data.task import TaskRecord
from pipeline.envs.extrinsic import ExtrinsicReward, WithExtrinsicReward
from pipeline.envs.task import TaskEnvs
from pipeline.learners.base import LearnerSettings
from pipeline.learners.classic.dqn import DqnSettings
from pipeline.learners.classic.policy_gradient import PolicyGradientSettings
from pipeline.learners.classic.ppo import PpoSettings
from pipeline.learners.classic.tabular import TabularSettings
from pipeline.learners.ddpg import DdpgSettings
from pipeline.learners.sac import SacSettings
from pipeline.nets.models import PolicyNet
from pipeline.training.warm_up import RandomPolicy

_BUILT_IN: list[type[LearnerSettings]] = [
    *(DdpgSettings, SacSettings, DqnSettings),
    *(PolicyGradientSettings, PpoSettings, TabularSettings),
]


def require_fit(
    learner: LearnerSettings,
    record: TaskRecord,
    given: PolicyNet | None,
    device: str,
    stage: str,
    raw_images: bool = False,
) -> None:
    """`stage` is "irl" for any learned reward, and "rl" for the task's own."""
    spaces = record.spaces

    def fits(kind: type[LearnerSettings]) -> bool:
        return stage in kind.stages and kind.fits(spaces, raw_images)

    if "plan" in learner.stages:
        raise InputError("this learner is for stage=plan")
    if not fits(type(learner)):
        names = ", ".join(name for kind in filter(fits, _BUILT_IN) for name in kind.names)
        raise InputError(
            f"this learner does not fit {record.task.id}, which has {_in_words(spaces)}: "
            + (
                f"choose learner= from {names}"
                if names
                else "none learns that without demos, so use stage=irl"
            )
        )
    learner.require_usable(spaces, given, device)


def require_an_episode(steps: int, probe: TaskEnvs) -> None:
    if steps <= probe.horizon:
        raise InputError(f"steps={steps} leaves nothing to learn from: one episode takes {probe.horizon}")


def require_terms_readable(probe: TaskEnvs, extrinsic: ExtrinsicReward) -> None:
    if extrinsic.terms:
        envs = WithExtrinsicReward(probe.vector, extrinsic, 0)
        actions = RandomPolicy(probe.record.spaces, 0).act(probe.starts([0]))
        envs.reset(seed=0)
        envs.step(actions.reshape(envs.action_space.shape or ()))


def _in_words(spaces: Spaces) -> str:
    return ("discrete" if spaces.choices else "continuous") + " actions" + " and images" * bool(spaces.images)
