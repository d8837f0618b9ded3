"""From a policy that reads the true state to one that sees cameras, or copes with faults, or both."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.faults import NO_FAULTS
from pipeline.common.settings import EpisodeCount, Seed, StepCount, UserPath
from pipeline.data import hdf5
from pipeline.data.episode import Episode
from pipeline.data.task import Task, TaskChoice
from pipeline.envs.extrinsic import Term
from pipeline.envs.reenactment import obstacle
from pipeline.envs.task import TaskEnvs, make, without_cameras
from pipeline.learners.base import LearnerSettings
from pipeline.learners.bc import CloningSettings
from pipeline.nets.mlp import Network
from pipeline.rewards.base import RewardChoice
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.training import checkpoints
from pipeline.training.dagger import Dagger, DistillSettings
from pipeline.training.dataset import DemoSource
from pipeline.training.inputs import Device, PolicySource, load_saved, prepare_torch
from pipeline.training.irl import train_irl
from pipeline.training.jobs import Runner
from pipeline.training.learned import LearnedPolicy
from pipeline.training.loop import TrainingSettings
from pipeline.training.results import TEACHER, Trained


def train_student(
    run: Runner,
    task: TaskChoice,
    policy: PolicySource,
    network: Network | None,
    distill: DistillSettings,
    seed: Seed,
    device: Device,
) -> Trained:
    """The student sees cameras, unless the task says otherwise."""
    if not distill.enabled:
        raise InputError("distill.enabled=false is for stage=irl")
    if _task_of_policy(policy).cameras:
        raise InputError("the given policy reads cameras, and a teacher must read the true state")
    if task.cameras is False and not task.faults:
        raise InputError("with task.cameras=false there is nothing new to learn: add randomize=real")
    saved = load_saved(_for_teacher(task), policy, network=network)
    if not saved.probe.simulation:
        raise InputError(
            f"{saved.record.task.id} cannot be distilled: that is for the arm's tasks and scenes"
        )
    assert saved.actor
    task = replace(task, cameras=task.cameras is not False)
    run.begin([], saved.nets, prepare_torch(device, seed))
    taught = Trained(saved.record, saved.envs, LearnedPolicy(saved.actor, saved.record))
    return _distilled(run, taught, task, distill, seed, device)


def train_irl_and_student(
    run: Runner,
    task: TaskChoice,
    demos: DemoSource | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    spec: UserPath | None,
    policy: PolicySource | None,
    cloning: CloningSettings,
    learner: LearnerSettings,
    reward: RewardChoice,
    terms: dict[str, Term],
    curiosity: CuriositySettings,
    training: TrainingSettings,
    distill: DistillSettings,
    steps: StepCount | None,
    seed: Seed,
    device: Device,
) -> Trained:
    """With cameras or faults, IRL trains a teacher on the true state, wherever the demos give that."""

    def irl(task: TaskChoice, demos: DemoSource | None) -> Trained:
        return train_irl(
            run, task, demos, max_demos, obs_keys, spec, policy, cloning,
            learner, reward, terms, curiosity, training, steps, seed, device,
        )  # fmt: skip

    stored = _task_of_demos(demos)
    has_images = bool(stored and stored.cameras)
    cameras = has_images if task.cameras is None else task.cameras
    if not (distill.enabled and (cameras or task.faults)) or (policy and _task_of_policy(policy).cameras):
        return irl(task, demos)
    task = replace(task, cameras=cameras)
    wanted = task.resolve(stored or (_task_of_policy(policy) if policy else None))
    make(wanted, 1)  # What it lacks is refused before the teacher trains.
    readings = _with_readings(demos, wanted) if demos and has_images else demos
    is_foreign = isinstance(demos, Path) and demos.exists() and not stored
    if (has_images and not readings) or (cameras and is_foreign):
        console.print(
            "The demos hold no simulator states, so the reward and the policy learn from their images"
        )
        return irl(task, demos)

    trained = irl(_for_teacher(task), readings)
    if trained.demos and has_images and isinstance(demos, Path):
        trained = replace(trained, demos=replace(trained.demos, path=demos))
    task = replace(task, renderer=wanted.renderer, image_size=wanted.image_size)
    return _distilled(run, trained, task, distill, seed, device)


def _distilled(
    run: Runner, taught: Trained, choice: TaskChoice, settings: DistillSettings, seed: int, device: Device
) -> Trained:
    assert taught.policy
    task = choice.resolve(taught.record.task)
    job = Dagger(taught.policy, task, settings, seed, prepare_torch(device, seed))
    run("distill", job)
    return replace(
        taught,
        record=job.record,
        envs=replace(make(task, 1), record=job.record),
        policy=LearnedPolicy(job.student, job.record),
        start={**taught.start, TEACHER: taught.policy},
        metrics=run.metrics,
        env_steps=taught.env_steps + job.env_steps,
    )


def _for_teacher(task: TaskChoice) -> TaskChoice:
    return replace(task, cameras=False, renderer=None, image_size=None, faults=NO_FAULTS)


def _task_of_policy(policy: Path | LearnedPolicy) -> Task:
    return (checkpoints.read_record(policy, "policy") if isinstance(policy, Path) else policy.record).task


def _task_of_demos(demos: Path | hdf5.DemoFile | None) -> Task | None:
    """None for another tool's file."""
    if isinstance(demos, Path):
        return hdf5.read_record(demos).task if demos.exists() and hdf5.is_demo_file(demos) else None
    return demos.record.task if demos else None


def _with_readings(demos: Path | hdf5.DemoFile, task: Task) -> hdf5.DemoFile | None:
    """Demos of images, with the readings of their stored states instead. None if they have no states."""
    file = hdf5.read_demos(demos) if isinstance(demos, Path) else demos
    envs = make(replace(without_cameras(task), faults=NO_FAULTS), 1)
    # Whatever drew their images, the demos must be of this task and its physics.
    recorded = replace(file.record, task=without_cameras(file.record.task), spaces=envs.record.spaces)
    envs.record.require_match(recorded, demos if isinstance(demos, Path) else "the given demo file")
    if any(episode.states is None or obstacle(envs, episode) for episode in file.episodes):
        return None
    return replace(file, record=envs.record, episodes=[_read_again(envs, each) for each in file.episodes])


def _read_again(envs: TaskEnvs, episode: Episode) -> Episode:
    simulation, rows = envs.simulation, []
    assert simulation and episode.states is not None
    for state in episode.states:
        simulation.batch.state[0] = state
        simulation.refresh()
        rows.append(simulation.observe())
    simulation.step(episode.actions[-1:].astype(float))  # The last state is not stored.
    rows.append(simulation.observe())
    return replace(episode, obs={key: np.concatenate([row[key] for row in rows]) for key in rows[0]})
