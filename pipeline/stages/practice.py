"""What stage=irl and stage=rl share: fitting a learner to the task, its loop, and the comparison."""

from dataclasses import replace

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.data.run_folder import RunFolder
from pipeline.data.spaces import Spaces
from pipeline.data.task import TaskRecord
from pipeline.envs.earnings import Earning, Earnings
from pipeline.envs.task import TaskEnvs
from pipeline.learners.base import Learner, Method, OffPolicyLearner
from pipeline.learners.ddpg import DdpgSettings
from pipeline.learners.dqn import DqnSettings
from pipeline.learners.planning import Planner
from pipeline.learners.policy_gradient import PolicyGradient, PolicyGradientSettings
from pipeline.learners.ppo import PpoSettings
from pipeline.learners.sac import SacSettings
from pipeline.learners.tabular import TabularSettings
from pipeline.nets.mlp import Actor, PolicyNet
from pipeline.nets.q_network import QNet
from pipeline.nets.table import Table
from pipeline.reports.summary import conclude
from pipeline.rewards.base import Reward
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.training.asynchronous import AsynchronousLoop
from pipeline.training.course import Course, Loop
from pipeline.training.evaluation import Evaluation, Player, evaluate
from pipeline.training.jobs import Runner
from pipeline.training.off_policy import OffPolicyLoop
from pipeline.training.on_policy import OnPolicyLoop
from pipeline.training.survey import RandomPolicy

_NEURAL: list[type[Method]] = [DdpgSettings, SacSettings, DqnSettings, PolicyGradientSettings, PpoSettings]


def require_fit(
    method: Method, record: TaskRecord, given: PolicyNet | None, raw_pictures: bool, tables: bool, device: str
) -> None:
    """`tables` says whether tabular learners are on offer."""
    spaces = record.spaces
    if isinstance(method, Planner):
        raise InputError(f"learner={method.rule} is for stage=plan")
    if not method.fits(spaces, raw_pictures) or (isinstance(method, TabularSettings) and not tables):
        on_offer: list[type[Method]] = [*_NEURAL, TabularSettings] if tables else _NEURAL
        kinds = [kind for kind in on_offer if kind.fits(spaces, raw_pictures)]
        advice = f"choose learner= from {', '.join(name for kind in kinds for name in kind.names)}"
        raise InputError(
            f"this learner does not fit {record.task.id}, which has {_in_words(spaces)}: "
            + (advice if kinds else "none learns that without demos, so use stage=irl")
        )
    takes = (
        Table
        if isinstance(method, TabularSettings)
        else Actor | QNet
        if isinstance(method, DqnSettings)
        else Actor
    )
    if given and not isinstance(given, takes):
        kind = {Table: "a tabular learner", QNet: "learner=dqn or rainbow"}.get(
            type(given), "a neural learner"
        )
        raise InputError(f"policy= can be trained further only by {kind}")
    if isinstance(given, QNet) and isinstance(method, DqnSettings) and given.design != method.design:
        design = given.design
        switches = f"dueling={design.dueling}, noisy={design.noisy} and quantiles={design.quantiles}".lower()
        raise InputError(f"policy= has {switches}: choose a learner with the same")
    in_workers = isinstance(method, PolicyGradientSettings) and method.workers and method.target
    if in_workers == "monte_carlo" or (in_workers and device != "cpu"):
        raise InputError("workers need device=cpu, and another learner.target than monte_carlo")


def require_terms_readable(probe: TaskEnvs, earnings: Earnings) -> None:
    if earnings.terms:
        envs = Earning(probe.vector, earnings, 0)
        actions = RandomPolicy(probe.record.spaces, 0).act(probe.starts([0]))
        envs.reset(seed=0)
        envs.step(actions.reshape(envs.action_space.shape or ()))


def practise(
    course: Course, learner: Learner, reward: Reward, curiosity: CuriositySettings, run: Runner
) -> Loop:
    spaces = course.probe.record.spaces
    capacity = min(course.settings.capacity, course.steps)
    reward = curiosity.added_to(
        reward, learner.actor.encoder, spaces.unit_size, bool(spaces.choices), capacity
    )
    if course.earnings.terms:  # Nothing says what the demos' steps would have earned.
        course = replace(course, demos=[])
    if isinstance(learner, OffPolicyLearner):
        loop: Loop = OffPolicyLoop(course, learner, reward)
    else:
        assert isinstance(learner, PolicyGradient)
        loop = (AsynchronousLoop if learner.settings.workers else OnPolicyLoop)(course, learner, reward)
    run("practice", loop)
    if not learner.warmed_up:
        console.print(
            f"With steps={course.steps}, learning never got past its warm-up: the policy was not trained"
        )
    return loop


def compare(
    folder: RunFolder,
    record: TaskRecord,
    players: dict[str, Player],
    loop: Loop,
    episodes: int | None,
    seed: int,
) -> dict[str, Evaluation]:
    """Test each on the same starts, and write the result, which is the last."""
    if loop.blow_ups:
        console.print(
            f"The simulation blew up in {loop.blow_ups} training episodes, and nothing learned from that"
        )
    evaluations = {
        name: evaluate(record.task, player, episodes, seed, f"testing {name}")
        for name, player in players.items()
    }
    conclude(
        folder, evaluations, env_steps=loop.used, **({"blow_ups": loop.blow_ups} if loop.blow_ups else {})
    )
    return evaluations


def _in_words(spaces: Spaces) -> str:
    return (
        ("discrete" if spaces.choices else "continuous") + " actions" + " and pictures" * bool(spaces.images)
    )
