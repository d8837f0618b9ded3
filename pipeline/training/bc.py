"""Behavioural cloning, from a demo file to a policy."""

from dataclasses import dataclass, replace

from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed
from pipeline.data.task import TaskChoice
from pipeline.learners.bc import CloningSettings
from pipeline.nets.models import Actor, PolicyNet
from pipeline.training.dataset import Dataset, Demos, DemoSource, make_dataset, open_demos
from pipeline.training.inputs import Device, PolicySource, load_saved, prepare_torch
from pipeline.training.jobs import Runner
from pipeline.training.learned import LearnedPolicy
from pipeline.training.offline import clone, train_vision
from pipeline.training.prediction import prediction_errors, split_off_held_out
from pipeline.training.results import Trained


def train_bc(
    run: Runner,
    task: TaskChoice,
    demos: DemoSource | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    policy: PolicySource | None,
    cloning: CloningSettings,
    seed: Seed,
    device: Device,
) -> Trained:
    """Clone the demos, or teach a given policy the corrections among them."""
    if not cloning.updates:
        raise InputError("stage=bc has nothing to do with cloning.updates=0")
    saved = load_saved(task, policy, network=cloning.network) if policy else None
    recorded = open_demos(task, saved, demos, max_demos, obs_keys)
    if policy and not recorded.hold_corrections:
        raise InputError(f"stage=bc takes policy= to learn corrections, and {recorded.path} holds none")
    given = saved.actor if saved else None
    if given and not isinstance(given, Actor):
        raise InputError("a table or a Q network cannot learn corrections: leave policy= out")
    torch_device = prepare_torch(device, seed)
    run.begin(recorded.episodes, saved.nets if saved else [], torch_device)
    held_out = None
    if not recorded.envs:
        taught, held_out = split_off_held_out(recorded.episodes, seed)
        recorded = replace(recorded, episodes=taught)

    start = start_from(recorded, given, cloning, torch_device, run)
    record = start.dataset.record
    return Trained(
        record,
        start.dataset.envs,
        LearnedPolicy(start.actor, record),
        demos=recorded,
        spec=start.dataset.spec,
        metrics=run.metrics,
        prediction=prediction_errors(start.actor, record.spaces, held_out) if held_out else None,
    )


@dataclass(frozen=True)
class Start:
    actor: PolicyNet
    name: str | None
    """What to call it beside the result, unless it is untrained."""
    dataset: Dataset


def start_from(
    demos: Demos, given: PolicyNet | None, settings: CloningSettings, device: str, run: Runner
) -> Start:
    """A clone of the demos, or the given policy with any corrections that they hold."""
    spaces, vision = demos.record.spaces, given.encoder.vision if given else None
    if spaces.images and not given:
        vision = train_vision(demos.episodes, spaces, settings.vision, device, run)
    dataset = make_dataset(demos, vision)
    if given is not None and not isinstance(given, Actor):
        return Start(given.to(device), "given policy", dataset)
    actor = clone(
        dataset.trajectories, dataset.spec, settings, device, given, vision, bool(spaces.choices), run
    )
    cloned = settings.updates and (not given or demos.hold_corrections)
    return Start(actor, "cloning" if cloned else "given policy" if given else None, dataset)
