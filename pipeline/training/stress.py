"""Test a policy under each of a task's faults alone, and under all together."""

from dataclasses import replace

from pipeline.common.faults import NO_FAULTS, Faults
from pipeline.data.task import Task
from pipeline.envs.rollout import Policy
from pipeline.training.evaluation import Evaluation, evaluate


def stress_test(task: Task, policy: Policy, episodes: int | None, seed: int) -> dict[str, Evaluation]:
    """All from the same starts. The first has no faults."""
    return {
        name: evaluate(replace(task, faults=faults), policy, episodes, seed, name)
        for name, faults in conditions(task).items()
    }


def conditions(task: Task) -> dict[str, Faults]:
    """Alone, a delay and a camera's move are held at their largest, and not drawn from their range."""
    faults = task.faults
    delay, shift, turn = faults.delay[1], faults.camera_shift[1], faults.camera_turn[1]
    alone = {
        **{f"delay {1000 * each:g} ms": Faults(delay=(each, each)) for each in (delay / 2, delay)},
        "bias and noise": Faults(bias=faults.bias, noise=faults.noise),
        "masses": Faults(mass=faults.mass),
        "friction": Faults(friction=faults.friction),
        "servo strength": Faults(servo=faults.servo),
    }
    if task.cameras:
        alone |= {
            "cameras moved": Faults(camera_shift=(shift, shift), camera_turn=(turn, turn)),
            "light and colours": Faults(light=faults.light, colours=faults.colours),
        }
    return {
        "no faults": NO_FAULTS,
        **{name: each for name, each in alone.items() if each},
        "all together": faults,
    }
