"""What stage=bc and stage=irl both begin with."""

from dataclasses import dataclass, replace

from pipeline.analysis.goal import Ending
from pipeline.data.trajectory import Trajectory
from pipeline.learners.bc import CloningSettings
from pipeline.nets.mlp import Actor, PolicyNet
from pipeline.stages.lesson import Lesson
from pipeline.training.jobs import Runner
from pipeline.training.offline import clone, learn_to_see


@dataclass(frozen=True)
class Start:
    actor: PolicyNet
    name: str | None
    """What to call it beside the result, unless it is untrained."""
    demos: list[Trajectory]
    ending: Ending


def start_from(
    lesson: Lesson, given: PolicyNet | None, settings: CloningSettings, device: str, run: Runner
) -> Start:
    """A clone of the demos, or the given policy with any corrections that they hold."""
    spaces, eyes = lesson.record.spaces, given.encoder.eyes if given else None
    if spaces.images and not given:
        eyes = learn_to_see(lesson.episodes, spaces, settings.vision, device, run)
    demos, ending = lesson.tidied(eyes)
    if given is not None and not isinstance(given, Actor):
        return Start(given.to(device), "given policy", demos, ending)
    if not ending.is_goal:  # There is no target to tell demos apart by, and a gait needs every reading.
        settings = replace(settings, feature_penalty=0)
    actor = clone(demos, ending, settings, device, given, eyes, bool(spaces.choices), run)
    cloned = settings.updates and (not given or any(demo.driven is not None for demo in demos))
    return Start(actor, "cloning" if cloned else "given policy" if given else None, demos, ending)
