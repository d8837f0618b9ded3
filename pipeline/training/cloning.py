"""The policy that training starts from: the best of a few clones, or a given one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.analysis.spec_text import Names, SpecEdits
from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.learners.bc import Cloning, CloningSettings
from pipeline.nets.encoder import Encoder, EncoderDesign
from pipeline.nets.models import Actor, ActorDesign, PolicyNet
from pipeline.nets.vision import VisionEncoder
from pipeline.training.corrections import correct
from pipeline.training.dataset import Dataset, Demos, make_dataset
from pipeline.training.goal_test import GoalTest
from pipeline.training.jobs import Runner
from pipeline.training.learned import LearnedPolicy
from pipeline.training.offline import OfflineLoop, train_vision

_TESTED_EPISODES, _TESTING_SHARE = 30, 0.2  # For each candidate, and of the budget for all.
_GOOD_ENOUGH = 0.9  # The share of them that a candidate must pass for no other to be trained.


@dataclass(frozen=True)
class Start:
    actor: PolicyNet
    name: str | None
    """What to call it beside the result, unless it is untrained."""
    dataset: Dataset
    steps: int = 0
    """Of the environment, taken to choose it."""
    decisions: Sequence[str] = ()
    missed: bool = False
    """Whether it has been seen to fail the goal test."""
    uncorrected: PolicyNet | None = None
    """The given policy, if the actor is what corrections made of it."""

    @property
    def policies(self) -> dict[str, LearnedPolicy]:
        """Copies of the given policy and the actor as they are now, to compare a result with."""
        nets = {"given policy": self.uncorrected, self.name: self.actor}
        return {name: LearnedPolicy(net, self.dataset.record) for name, net in nets.items() if name and net}


def start_from(
    demos: Demos,
    given: PolicyNet | None,
    settings: CloningSettings,
    edits: SpecEdits,
    budget: int | None,
    seed: int,
    device: str,
    run: Runner,
) -> Start:
    """A clone of the demos, or the given policy with any corrections that they hold."""
    if given:
        return _from_given(demos, given.to(device), settings, edits, budget, seed, run)

    demos = demos.with_fitted_spaces(edits, offsets=settings.chunk == 1)
    spaces = demos.record.spaces
    vision = train_vision(demos.episodes, spaces, settings.vision, device, run) if spaces.images else None
    dataset = make_dataset(demos, vision, edits)
    variants = settings.variants(dataset.spec)
    test = GoalTest(dataset.envs, dataset.spec, budget or dataset.spec.budget, seed) if dataset.envs else None
    episodes = (
        test.affordable(_TESTED_EPISODES, _TESTING_SHARE / max(len(variants), 4))
        if test and len(variants) > 1 and variants[0].updates
        else 0
    )
    if not (test and episodes):
        actor = clone(dataset, variants[0], device, vision, run)
        return Start(actor, "cloning" if variants[0].updates else None, dataset)

    candidates, scores, steps = [], [0], 0
    for number, variant in enumerate(variants):
        candidates.append(clone(dataset, variant, device, vision, run, number))
        trial = test.play(candidates[-1], episodes, 0, misses=episodes - max(scores))
        scores, steps = [*scores, trial.passed], steps + trial.steps
        if trial.passed >= _GOOD_ENOUGH * episodes:
            break
    best = scores.index(max(scores), 1) - 1
    passed = f"{max(scores)} of its {episodes} episodes passed the goal test"
    decision = f"Clone {best + 1} of {len(candidates)} is taken: {passed}"
    console.print(decision)
    return Start(candidates[best], "cloning", dataset, steps, [decision], missed=max(scores) < episodes)


def _from_given(
    demos: Demos,
    given: PolicyNet,
    settings: CloningSettings,
    edits: SpecEdits,
    budget: int | None,
    seed: int,
    run: Runner,
) -> Start:
    own = Names(demos.record.spaces)
    if edits.targets not in (
        None,
        {each.control: own.numbers[each.number] for each in demos.record.spaces.targets},
    ):
        raise InputError("the task spec's targets differ from those that the given policy was trained with")
    vision, stage_of = given.encoder.vision, given.encoder.stage_of
    if not demos.hold_corrections:
        dataset = make_dataset(demos, vision, edits, stage_of=stage_of)
        given.goal = dataset.spec.goal
        return Start(given, "given policy", dataset)

    # Corrections are few, and long for the mistakes in them, so the policy's goal and horizon stand.
    dataset = make_dataset(replace(demos, fixed_horizon=True), vision, edits, given.goal, stage_of)
    if given.goal or edits.goal:  # A goal that was guessed from corrections must not outrank later ones.
        given.goal = dataset.spec.goal
    if not isinstance(given, Actor) or settings.updates == 0:
        return Start(given, "given policy", dataset)
    result = correct(given, dataset, settings, budget or dataset.spec.budget, seed, run)
    for decision in result.decisions:
        console.print(decision)
    if result.actor is None:
        return Start(given, "given policy", dataset, result.steps, result.decisions)
    return Start(result.actor, "cloning", dataset, result.steps, result.decisions, uncorrected=given)


def clone(
    dataset: Dataset,
    settings: CloningSettings,
    device: str = "cpu",
    vision: VisionEncoder | None = None,
    run: Runner | None = None,
    number: int = 0,
) -> Actor:
    """An actor fitted to the demos, with settings from `CloningSettings.variants`."""
    spec, discrete = dataset.spec, bool(dataset.spec.spaces.choices)
    sequence = settings.network is not None and settings.history > 1
    encoder = Encoder.fitted(spec, EncoderDesign(settings.history, sequence), vision)
    design = ActorDesign(discrete, settings.chunk, settings.chunk, 1 if discrete else settings.modes or 1)
    actor = Actor(encoder, settings, spec.spaces.unit_size, design).to(device)
    actor.goal = spec.goal
    if updates := settings.updates:
        learner = Cloning(actor, dataset.trajectories, spec, settings)
        (run or Runner())(f"cloning {number}", OfflineLoop("cloning", learner, updates, number * updates))
    return actor
