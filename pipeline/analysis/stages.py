"""Divide demos into stages, and find what matters within each."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.analysis.features import FAR, DemoStatistics, FeatureScales, Relations, with_relations
from pipeline.analysis.goal import GoalModel, Region, inside_each, region_around
from pipeline.analysis.milestones import MOST_MILESTONES, Milestone, StageModel
from pipeline.analysis.phases import PHASES
from pipeline.analysis.resting import Resting
from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory

_FEWEST_DEMOS = 5
_FEWEST_STEPS, _NEARLY_ALL = 2, 0.85  # That share of the demos must spend so many steps in each stage.
_SETTLING_STEPS = 4  # That count after the goal.
_STILL_HELD = 0.6  # The share of a stage for which a grip from the one before must go on.
_WELL_INSIDE = 0.8  # Of the goal's width.
_RELEASE_SHARE = 0.75  # A switch that flips later than this in a stage lets go.
_LEAST_SCALE = 0.2  # Of a feature's scale over whole demos.
_LEAST_CLOSE_UP, _LEAST_DEVIATION = 0.05, 0.1  # Of its scale in the stage.
_AGREEMENT = 0.5  # Its deviation between demos, over its deviation in all of the stage.
_ALIKE, _OUTDONE = 0.1, 1.5  # Two features' moves differ by this share, and their deviations by this factor.


@dataclass(frozen=True)
class Stage:
    """What a TaskSpec says of whole demos, for the steps of one stage."""

    context: Array
    scales: FeatureScales
    duration: int


def find_stages(
    demos: list[Trajectory],
    statistics: DemoStatistics,
    goal: GoalModel,
    context: Array,
    is_switch: Array,
    search: bool,
) -> StageModel:
    """With `search`, the relations that show only within a stage are added to the goal's."""
    relations = goal.relations
    whole, scale = StageModel(relations), statistics.scales(relations).scale
    if len(demos) < _FEWEST_DEMOS:
        return whole
    # A wait at the goal would pass for leaving things alone.
    demos = [_until_goal(demo, goal) for demo in demos]
    found = _resting(demos, relations, scale, is_switch).placings(context)[: (MOST_MILESTONES - 1) // 2]
    placed = _visited(replace(whole, milestones=tuple(map(Milestone, found))), demos)
    parts = [
        [_until_release(part, is_switch) for demo in demos if len(part := _part(demo, placed, stage))]
        for stage in range(len(placed) - 1)
    ]
    for segments in parts * search:
        relations = tuple(
            dict.fromkeys(relations + DemoStatistics(segments, units=statistics.units).relations())
        )
    scale = statistics.scales(relations).scale
    milestones: list[Milestone] = []
    grip: Region = ()
    for stage, (milestone, segments) in enumerate(zip(placed.milestones, parts, strict=True), 1):
        if not grip and (grip := _resting(segments, relations, scale, is_switch).grip()):
            milestones.append(Milestone(grip, "grip"))
        next_stage = np.concatenate([demo.obs[placed(demo.obs) == stage] for demo in demos])
        if inside_each([grip], with_relations(next_stage, relations)).mean() < _STILL_HELD:
            grip = ()
        milestones.append(replace(milestone, kind="held" if grip else "done"))
    if grip:  # If the demos go on to let go, that must not lose the last milestone.
        milestones.append(replace(milestones[-1], kind="done"))
    model = _visited(StageModel(relations, tuple(milestones)), demos)
    return model if len(model) > 2 else whole


def with_sound_bounds(model: StageModel, demos: list[Trajectory], scale: Array) -> StageModel:
    """`scale` is each observed number's."""
    rows = np.concatenate([demo.obs for demo in demos], dtype=float)
    unchanged = np.ptp(rows, axis=0) < _LEAST_DEVIATION * scale
    return (
        replace(model, sound=region_around(rows.mean(0), FAR * scale, unchanged)) if len(model) > 1 else model
    )


def staged_goal(model: StageModel, demos: list[Trajectory], goal: GoalModel) -> GoalModel:
    """The lasting milestones, and what the last stage has left to do.

    Bounds on anything else could be missed after the stage that decides them has been paid for.
    """
    if len(model) == 1:
        return goal
    model, goal = replace(model, milestones=model.without_rest), goal.merged()
    bounds = {bound.feature: bound for bound in model.regions[-1] + _left_to_do(model, demos, goal)}
    return replace(goal, regions=(tuple(sorted(bounds.values())),))


def with_rest(model: StageModel, demos: list[Trajectory], goal: GoalModel) -> StageModel:
    """With a last stage at the goal, in which to hold still.

    Demos stop soon after the goal. A clone that has long to wait there would wander into what it has placed.
    """
    if len(model) == 1 or len(goal.regions) > 1 or goal.terminates:
        return model
    bounds = _left_to_do(model, demos, goal, _WELL_INSIDE)
    resting = replace(model, milestones=(*model.milestones, Milestone(bounds, "rest")))
    visits = np.array([np.isin([len(model) - 1, len(model)], resting(demo.obs)) for demo in demos])
    return resting if bounds and visits.mean(0).min() > 0.5 else model


def _left_to_do(model: StageModel, demos: list[Trajectory], goal: GoalModel, width: float = 1) -> Region:
    """The goal's bounds that demos have still to meet in the last stage, at this share of their width."""
    last = [Trajectory(demo.obs[model(demo.obs) == len(model) - 1], demo.actions[:0]) for demo in demos]
    if not (last := [each for each in last if len(each.obs)]):
        return ()
    unmet, region = goal.decisive(last), (goal if width == 1 else goal.widened(width)).regions[0]
    return tuple(bound for bound in region if unmet[bound.feature])


def describe_stages(
    demos: list[Trajectory],
    sped_up: list[Trajectory],
    goal: GoalModel,
    model: StageModel,
    whole: FeatureScales,
) -> tuple[Stage, ...]:
    """Within a stage, a feature is context unless the demos come to agree on it."""
    demos, sped_up = ([_until_goal(demo, goal) for demo in some] for some in (demos, sped_up))
    labels, stages = [model(demo.obs) for demo in demos], []
    durations = np.median([np.bincount(model(demo.obs), minlength=len(model)) for demo in sped_up], 0)
    faint = whole.close_scale >= whole.scale
    for stage, duration in enumerate(durations):
        rows = [demo.obs[each == stage] for demo, each in zip(demos, labels, strict=True) if stage in each]
        if not rows:  # The stages are a given policy's.
            rows = [demo.obs for demo in demos]
        picked = [each[np.linspace(0, len(each) - 1, PHASES).round().astype(int)] for each in rows]
        phases = with_relations(np.array(picked, float), model.relations)
        spread, deviation = phases.std((0, 1)), phases.std(0)
        scale = np.maximum(spread, np.where(faint, 1, _LEAST_SCALE) * whole.scale)
        least = np.maximum(_AGREEMENT * spread, _LEAST_DEVIATION * scale)
        agreement = deviation[PHASES // 2 :].min(0)
        context = (agreement > least) | _outdone(np.diff(phases, axis=1), agreement, scale)
        scales = FeatureScales.of(phases, scale, np.where(faint, 1, _LEAST_CLOSE_UP))
        stages.append(Stage(context, scales, max(int(duration), 1)))
    return tuple(stages)


def _outdone(changes: Array, deviation: Array, scale: Array) -> Array:
    """The features that move just as another does, on which the demos agree better.

    A carried plate's distances to all else differ only by where those things stand. One of them matters.
    """
    changes = changes.reshape(-1, len(deviation))
    products = changes.T @ changes
    sizes = products.diagonal()
    alike = np.add.outer(sizes, sizes) - 2 * np.abs(products) < _ALIKE**2 * sizes[:, None]
    better = _OUTDONE * np.maximum(deviation, 0.01 * scale) < deviation[:, None]
    outdone: Array = (alike & better).any(1)
    return outdone


def _resting(demos: list[Trajectory], relations: Relations, scale: Array, is_switch: Array) -> Resting:
    features = [with_relations(demo.obs.astype(float), relations) for demo in demos]
    return Resting(features, [demo.actions for demo in demos], is_switch, scale)


def _visited(model: StageModel, demos: list[Trajectory]) -> StageModel:
    """Without the stages that demos skip, as they do if they differ in order."""
    while len(model) > 1:
        steps = np.array([np.bincount(model(demo.obs), minlength=len(model)) for demo in demos])
        shares = (steps >= _FEWEST_STEPS).mean(0)
        if shares.min() >= _NEARLY_ALL:
            break
        # The milestone that ends a skipped stage held already, and says nothing. Or else a grip failed.
        place = int(shares.argmin())
        place -= place == len(model) - 1 or (place > 0 and model.milestones[place - 1].kind == "grip")
        model = replace(model, milestones=model.milestones[:place] + model.milestones[place + 1 :])
    return model


def _until_goal(demo: Trajectory, goal: GoalModel) -> Trajectory:
    return demo.until((goal.arrival(demo) or len(demo)) + _SETTLING_STEPS)


def _part(demo: Trajectory, model: StageModel, stage: int) -> Trajectory:
    """From where it first enters the stage to where it last leaves it."""
    steps = np.flatnonzero(model(demo.obs[:-1]) == stage)
    start, stop = (steps[0], steps[-1] + 1) if steps.size else (0, 0)
    return Trajectory(demo.obs[start : stop + 1], demo.actions[start:stop])


def _until_release(part: Trajectory, is_switch: Array) -> Trajectory:
    flips = 1 + np.flatnonzero(np.diff(part.actions[:, is_switch] > 0, axis=0).any(1))
    return part.until(flips[-1]) if flips.size and flips[-1] > _RELEASE_SHARE * len(part) else part
