"""Propose a TaskSpec from demos. Each judgement that the user has made is taken instead of ours."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from statistics import median
from typing import TypeVar

import numpy as np

from pipeline.analysis.controls import action_noise, control_use, switches, targets, tracked_numbers
from pipeline.analysis.features import FEWEST_DEMOS, DemoStatistics, Relations, Units, with_relations
from pipeline.analysis.goal import GoalModel, close_in, end_regions, falls, mean_region
from pipeline.analysis.milestones import StageModel
from pipeline.analysis.phases import count_routes, dwelling_step
from pipeline.analysis.preprocessing import Preprocessing
from pipeline.analysis.spec_text import Names, SpecEdits
from pipeline.analysis.stages import (
    Stage,
    describe_stages,
    find_stages,
    staged_goal,
    with_rest,
    with_sound_bounds,
)
from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.data.trajectory import Trajectory

T = TypeVar("T")
_PACE = 0.4  # Slow demos are sped up by a whole factor, to no less than this share of the horizon.
_BRISK = 0.6  # And gentle ones until a usual step asks for about this much of a full action.
_HORIZON_MARGIN = 1.25
_FEWEST_STEPS = 15  # That a gentle demo is left with.
_LONG_HOLD = 5  # Steps, however short the way to the goal.
_OVERSHOOT = 0.5  # A goal that leaves demos so much of their way to go is not where they are heading.
_EARLY = 0.6  # Of a demo.
_MOST_KINDS = 8  # Values of a flag.
_FAR_OUT = 1000  # Times a number's range. Further from 0, single precision would blur it.


@dataclass(frozen=True)
class TaskFacts:
    """What is known of the task beside its demos, at the cost of no step."""

    horizon: int | None = None
    starts: Array | None = None
    """Flattened first observations."""
    units: Units = field(default_factory=Units)
    displacements: bool = False
    """Whether actions add up, so that steps may be merged."""
    own_arm: bool = False
    """Whether it is one of our arms, which may be driven faster than its demos."""
    flexible_horizon: bool = False
    """Whether episodes may be lengthened to fit slow demos."""
    replaced_by_vision: Array | None = None
    """The mask of numbers for which a vision encoder gives one relative to the scene."""
    goal: GoalModel | None = None
    """What an earlier run found, for demos that are too few to show it."""
    stage_of: StageModel | None = None
    """A given policy's. It has networks for those stages, and for no others."""


def fitted_spaces(spaces: Spaces, episodes: Sequence[Episode], edits: SpecEdits, offsets: bool) -> Spaces:
    """With an origin for numbers that lie far from 0 and, if `offsets`, the controls that are targets."""
    spaces = replace(spaces, origin=(), targets=())
    rows = np.concatenate([spaces.flatten(episode.obs, float) for episode in episodes])
    ranges = np.ptp(rows, axis=0)
    far = (np.abs(rows[0]) > _FAR_OUT * np.maximum(ranges, 1)) & (ranges > 0)
    if far.any():  # Rounded, numbers of one frame share theirs.
        unit = 10 ** np.ceil(np.log10(np.maximum(100 * ranges, 1e-300)))
        spaces = replace(spaces, origin=tuple(np.where(far, (rows[0] / unit).round() * unit, 0).tolist()))
    if spaces.choices or not offsets:
        return spaces
    demos, names = [Trajectory.of(episode, spaces) for episode in episodes], Names(spaces)
    if edits.targets is None:
        tracked = tracked_numbers(demos)
    else:
        tracked = {names.control(control): names.number(name) for control, name in edits.targets.items()}
    return replace(spaces, targets=targets(demos, tracked))


def analyse(
    demos: list[Trajectory],
    spaces: Spaces,
    labels: Sequence[bool | None] | None = None,
    facts: TaskFacts | None = None,
    edits: SpecEdits | None = None,
) -> TaskSpec:
    """`labels` are the demos' stored success labels."""
    facts, edits = facts or TaskFacts(), edits or SpecEdits()
    if not edits.overshoots:
        spec = _proposal(demos, spaces, labels, facts, edits)
        is_known = edits.overshoots is False or facts.goal or edits.goal or spaces.goal_gap
        if is_known or _overshoot(spec, demos) <= _OVERSHOOT:
            return spec
    scale = DemoStatistics(demos, facts.starts, facts.units).scale
    until_goal = [demo.until(max(dwelling_step(demo.obs, scale), 1)) for demo in demos]
    return replace(_proposal(until_goal, spaces, labels, facts, edits), overshoots=True)


def _overshoot(spec: TaskSpec, demos: list[Trajectory]) -> float:
    """How far a usual demo gets from where it reached the goal, over how far it had come.

    It is 0 for a demo that ends soon after, as that only shows the goal's width.
    """
    shares = []
    for demo in demos:
        states = (with_relations(demo.obs, spec.relations) / spec.scales.scale)[:, ~spec.context]
        arrival = spec.goal.arrival(demo) or len(demo)
        distances = np.linalg.norm(states - states[arrival], axis=1)
        is_early = arrival < _EARLY * len(demo)
        shares.append(is_early * distances[arrival:].max() / max(distances[:arrival].max(), 1e-9))
    return float(np.median(shares))


def _proposal(
    demos: list[Trajectory],
    spaces: Spaces,
    labels: Sequence[bool | None] | None,
    facts: TaskFacts,
    edits: SpecEdits,
) -> TaskSpec:
    names = Names(spaces, demos[0].obs.shape[1])
    scale = DemoStatistics(demos, facts.starts, facts.units).scale
    is_switch = switches(demos) if edits.grippers is None else names.control_mask(edits.grippers)
    is_target = names.control_mask(target.control for target in spaces.targets)
    # Offsets from joint positions add up as displacements do.
    adds_up = facts.displacements or (facts.own_arm and bool((is_target | is_switch).all()))
    rest = spaces.to_unit(np.zeros((1, spaces.action_size)))[0]
    preprocess = Preprocessing(
        scale, is_switch, is_target, rest, _either(edits.skip_pauses, not spaces.choices)
    )
    brisk = preprocess(demos)
    statistics = DemoStatistics(brisk, facts.starts, facts.units)

    relations = _relations(statistics, names, facts, edits)
    names = names.with_relations(relations)
    context = _context(statistics, relations, names, facts, edits)

    trusted = [bool(label) for label in labels or [None] * len(demos)]
    given_odd = None if edits.odd_demos is None else names.demo_mask(edits.odd_demos, len(demos))
    goal, odd = _goal(brisk, statistics, relations, ~context, spaces, trusted, given_odd, facts, edits)
    goal = replace(
        goal,
        regions=goal.regions if edits.goal is None else tuple(map(names.region, edits.goal)),
        terminates=_either(edits.terminates, goal.terminates),
        ongoing=_either(edits.ongoing, goal.ongoing),
    )
    preprocess = replace(
        preprocess,
        odd_demos=tuple(np.flatnonzero(odd).tolist()),
        falls=goal.ongoing and bool(facts.horizon) and any(demo.terminated for demo in demos),
        speed_up=_either(edits.speed_up, _speed_up(brisk, is_switch, facts) if adds_up else 1),
    )

    taught = preprocess(demos)
    sound = [demo for demo in taught if not demo.doubted.all()] or taught
    usual = [demo for demo, is_odd in zip(brisk, odd, strict=True) if not is_odd]
    stage_of, goal = _stages(usual, statistics, goal, context, is_switch, names, facts, edits)
    if not facts.stage_of and _either(edits.hold_still, adds_up):
        stage_of = with_rest(stage_of, usual, goal)
    relations = goal.relations
    whole_context, added = context, (0, len(relations) - len(names.relations))
    context = np.pad(context, added, constant_values=True)
    scales = statistics.scales(relations)

    shown, hold = _time_scale(sound, goal)
    if spaces.goal_gap and facts.horizon and not goal.terminates:  # By convention, the last step decides.
        hold = facts.horizon
    duration, needed = _either(edits.duration, shown), ceil(_HORIZON_MARGIN * median(map(len, sound)))
    stages: tuple[Stage, ...] = (Stage(context, scales, duration),)
    if len(stage_of) > 1:
        named = np.pad(whole_context & (edits.context is not None), added)
        stages = tuple(
            Stage(stage.context | named, stage.scales, ceil(stage.duration * duration / shown))
            for stage in describe_stages(usual, sound, goal, stage_of, scales)
        )
    by_route = with_relations(statistics.phases[~odd], relations) / scales.scale
    return TaskSpec(
        spaces,
        preprocess,
        relations,
        context,
        scales,
        replace(goal, hold=_either(edits.hold, goal.hold if facts.goal else hold)),
        duration,
        stage_of,
        stages,
        _either(edits.action_noise, action_noise(sound, is_switch)),
        control_use(taught),
        _either(edits.routes, count_routes(by_route[..., ~context])),
        steps=sum(map(len, taught)),
        skipped_steps=sum(map(len, demos)) - sum(map(len, brisk)),
        horizon=needed if facts.flexible_horizon and facts.horizon and needed > facts.horizon else None,
    )


def _relations(statistics: DemoStatistics, names: Names, facts: TaskFacts, edits: SpecEdits) -> Relations:
    """A given policy's come first, as its bounds count on that. Any that an edited goal names are added."""
    if edits.relations is not None:
        chosen = tuple(map(names.relation, edits.relations))
    else:
        chosen = () if facts.goal or facts.replaced_by_vision is not None else statistics.relations()
    regions = [*(edits.goal or ()), *(milestone.bounds for milestone in edits.milestones or ())]
    named = [name for region in regions for name in region] + (edits.context or [])
    needed = tuple(names.relation(name) for name in named if " - " in name)
    staged = facts.stage_of.relations if facts.stage_of and len(facts.stage_of) > 1 else ()
    return tuple(dict.fromkeys(staged + (facts.goal.relations if facts.goal else ()) + chosen + needed))


def _context(
    statistics: DemoStatistics, relations: Relations, names: Names, facts: TaskFacts, edits: SpecEdits
) -> Array:
    if edits.context is not None:
        context = names.feature_mask(edits.context)
    elif facts.replaced_by_vision is not None:
        context = np.pad(facts.replaced_by_vision, (0, len(relations)))
    else:
        context = statistics.context(relations) & ~np.pad(_flags(statistics), (0, len(relations)))
    return context & (not context.all())  # Something must be left for a reward to read.


def _goal(
    demos: list[Trajectory],
    statistics: DemoStatistics,
    relations: Relations,
    read: Array,
    spaces: Spaces,
    trusted: list[bool],
    given_odd: Array | None,
    facts: TaskFacts,
    edits: SpecEdits,
) -> tuple[GoalModel, Array]:
    """The goal, and the mask of odd demos."""
    odd = np.zeros(len(demos), bool) if given_odd is None else given_odd
    if facts.goal:
        return replace(facts.goal, relations=relations), odd
    features = [with_relations(demo.obs.astype(float), relations) for demo in demos]
    scale = statistics.scales(relations).scale
    if spaces.goal_gap:  # The environment itself says which numbers decide.
        read = np.isin(np.arange(len(read)), range(spaces.obs_size - spaces.widths[-1], spaces.obs_size))
        scale = scale / 2  # So few can be held to less.
    sound = [each for each, is_odd in zip(features, odd, strict=True) if not is_odd]
    # Too few demos to find relations in need not end alike, so each is judged alone.
    judged = [sound] if len(sound) >= FEWEST_DEMOS else [[each] for each in sound]
    closing = all(close_in([each[:, read] for each in some], scale[read]) for some in judged)
    falling = facts.horizon and falls(demos, statistics.scale, facts.horizon)
    known = spaces.goal_gap or facts.replaced_by_vision is not None
    has_goal = known or (not falling and (closing or all(demo.terminated for demo in demos)))
    if _either(edits.ongoing, not has_goal):
        return GoalModel(relations, (mean_region(sound, scale, read),), ongoing=True), odd
    groups = np.unique(statistics.phases[:, 0, _flags(statistics)], axis=0, return_inverse=True)[1]
    one_hot = np.pad(spaces.one_hot, (0, len(read) - spaces.obs_size))
    regions, odd = end_regions(features, scale, read, one_hot, groups, trusted, given_odd)
    terminates = all(demo.terminated for demo, is_odd in zip(demos, odd, strict=True) if not is_odd)
    return GoalModel(relations, regions, terminates=terminates), odd


def _stages(
    demos: list[Trajectory],
    statistics: DemoStatistics,
    goal: GoalModel,
    context: Array,
    is_switch: Array,
    names: Names,
    facts: TaskFacts,
    edits: SpecEdits,
) -> tuple[StageModel, GoalModel]:
    """The stages without any rest at the goal, and the goal as they leave it."""
    model = StageModel(goal.relations, tuple(map(names.milestone, edits.milestones or ())))
    if facts.stage_of:
        if edits.milestones is not None and model.milestones != facts.stage_of.without_rest:
            raise InputError("the task spec's milestones differ from those of the given policy")
        model = replace(facts.stage_of, relations=goal.relations)
    elif edits.milestones:
        visited = np.concatenate([model(demo.obs) for demo in demos])
        if goal.ongoing:
            raise InputError("an ongoing task has no stages: set the task spec's milestones to []")
        if (unvisited := np.setdiff1d(range(len(model)), visited)).size:
            raise InputError(f"no demo is ever in stage {unvisited[0] + 1} of the task spec's milestones")
    elif edits.milestones is None and not (goal.ongoing or names.spaces.choices or names.spaces.images):
        model = find_stages(demos, statistics, goal, context, is_switch, search=edits.relations is None)
    if not facts.stage_of:
        model = with_sound_bounds(model, demos, statistics.scale)
    goal = replace(goal, relations=model.relations)
    return model, goal if edits.goal or facts.goal else staged_goal(model, demos, goal)


def _flags(statistics: DemoStatistics) -> Array:
    """The static numbers that take only a few values. They name a kind of episode, and not one episode."""
    firsts = np.sort(statistics.phases[:, 0], axis=0)
    values = 1 + (np.diff(firsts, axis=0) != 0).sum(0)
    flags: Array = statistics.static & (values > 1) & (values <= min(len(firsts) / 3, _MOST_KINDS))
    return flags


def _speed_up(demos: list[Trajectory], is_switch: Array, facts: TaskFacts) -> int:
    if not facts.horizon or is_switch.all():  # On-off controls do not add up.
        return 1
    length = median(int(demo.taught.sum()) for demo in demos)
    moves = np.concatenate([demo.actions[demo.taught][:, ~is_switch] for demo in demos])
    usual_move = float(np.sqrt(np.square(moves).sum(1).mean()))
    gentleness = min(_BRISK / max(usual_move, 1e-3), length / _FEWEST_STEPS)
    return int(max(length / (_PACE * facts.horizon), gentleness, 1))


def _time_scale(demos: list[Trajectory], goal: GoalModel) -> tuple[int, int]:
    """The steps that a usual demo takes to reach the goal, and half of those that it then stays there."""
    if goal.ongoing:
        return int(median(map(len, demos))), 1
    there = [goal.reached(demo) for demo in demos]
    duration = max(int(median(int(each.argmax()) if each.any() else len(each) - 1 for each in there)), 1)
    stay = median(int(np.r_[each[::-1], False].argmin()) for each in there)
    return duration, int(np.clip(stay // 2, 1, max(duration // 4, _LONG_HOLD)))


def _either(edited: T | None, proposed: T) -> T:
    return proposed if edited is None else edited
