"""When an episode went wrong."""

from dataclasses import replace

from pipeline.data.episode import Episode
from pipeline.data.task import Task
from pipeline.envs.arm import UNFINISHED
from pipeline.envs.reenactment import Reenactment, obstacle
from pipeline.envs.rollout import NO_TIME_LIMIT
from pipeline.envs.task import TaskEnvs, make, without_cameras


def onset(task: Task, episode: Episode) -> str | None:
    """In words, the moment from which a failed episode's cause held. One with no cause fails by ending."""
    if episode.success is not False or episode.seed is None:
        return None
    envs = make(replace(without_cameras(task), horizon=NO_TIME_LIMIT), 1)
    step = len(episode) if episode.verdict == UNFINISHED else _first_step_of_outcome(envs, episode)
    if step is None:
        return None
    rate = envs.record.control_rate
    return f"at {step / rate:.1f} s" if rate else f"at step {step}"


def _first_step_of_outcome(envs: TaskEnvs, episode: Episode) -> int | None:
    """Found by playing the episode again. None if that does not end the same way."""
    if obstacle(envs, episode):
        return None
    again, since, ended = Reenactment(envs, episode), None, False
    while not ended:
        ended = again.advance()
        _, outcome = again.rollout.verdict(0)
        since = (since or again.steps_done) if outcome == episode.outcome else None
    return since
