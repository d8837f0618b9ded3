"""Behavioural cloning, from a demo file to a policy."""

from dataclasses import replace

from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.task import TaskChoice
from pipeline.learners.bc import CloningSettings
from pipeline.nets.models import Actor
from pipeline.training.cloning import start_from
from pipeline.training.dataset import DemoSource, open_demos
from pipeline.training.inputs import Device, PolicySource, load_saved, prepare_torch
from pipeline.training.jobs import Runner
from pipeline.training.learned import LearnedPolicy
from pipeline.training.prediction import prediction_errors, split_off_held_out
from pipeline.training.results import Trained
from pipeline.training.spec_file import read_spec

_SELECTION_BUDGET = 100_000  # Steps. Each candidate may take a twentieth.


def train_bc(
    run: Runner,
    task: TaskChoice,
    demos: DemoSource | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    spec: UserPath | None,
    policy: PolicySource | None,
    cloning: CloningSettings,
    seed: Seed,
    device: Device,
) -> Trained:
    """Clone the demos, or teach a given policy the corrections among them."""
    if cloning.updates == 0:
        raise InputError("stage=bc has nothing to do with cloning.updates=0")
    saved = load_saved(task, policy, network=cloning.network) if policy else None
    recorded = open_demos(task, saved, demos, max_demos, obs_keys)
    if policy and not recorded.hold_corrections:
        raise InputError(f"stage=bc takes policy= to learn corrections, and {recorded.path} holds none")
    given = saved.actor if saved else None
    if given and not isinstance(given, Actor):
        raise InputError("a table or a Q network cannot learn corrections: leave policy= out")
    torch_device, edits = prepare_torch(device, seed), read_spec(spec)
    run.begin(recorded.episodes, saved.nets if saved else [], torch_device, edits.model_dump_json())
    tested = None
    if given and not recorded.envs:  # Corrections are too few to hold any out.
        tested = [each for each in recorded.episodes if each.driven is not None and each.driven.any()]
    elif not recorded.envs:
        taught, tested = split_off_held_out(recorded.episodes, seed)
        recorded = replace(recorded, episodes=taught)

    start = start_from(recorded, given, cloning, edits, _SELECTION_BUDGET, seed, torch_device, run)
    record = start.dataset.record
    prediction = prediction_errors(start.actor, record.spaces, tested) if tested else None
    if given and tested and prediction:
        prediction["given_policy_error"] = prediction_errors(given, record.spaces, tested)["held_out_error"]
    return Trained(
        record,
        start.dataset.envs,
        LearnedPolicy(start.actor, record),
        start={"given policy": LearnedPolicy(given, record)} if given else {},
        demos=recorded,
        spec=start.dataset.spec,
        metrics=run.metrics,
        env_steps=start.steps,
        decisions=start.decisions,
        prediction=prediction,
        kept_start=start.actor is given,
    )
