"""A TaskSpec for people: in a few lines of words, and as plain values by name, which they can edit."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt

from pipeline.analysis.features import Relations, with_relations
from pipeline.analysis.goal import Bound, Region
from pipeline.analysis.milestones import MOST_MILESTONES, Kind, Milestone
from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.spaces import Spaces

_Steps = Annotated[int, Field(gt=0, le=100_000)]
_MOST_LISTED = 6
_FROM_A_THING = re.compile(r"(\w+)(?<!_turn)_to_(\w+)\[\d+\]")
_BETWEEN_THINGS = re.compile(r"hand_to_(\w+)\[\d+\] - hand_to_(\w+)\[\d+\]")


class MilestoneEdit(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    bounds: dict[str, tuple[float, float]]
    kind: Literal["grip", "held", "done"] = "done"


class SpecEdits(BaseModel):
    """What task_spec.yaml holds. Whatever is left out is proposed from the demos."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    relations: list[str] | None = Field(default=None, description="Differences that networks read as well.")
    context: list[str] | None = Field(
        default=None, description="Features that only say which episode this is."
    )
    ongoing: bool | None = Field(default=None, description="true: the task is to keep going, as in walking.")
    goal: Annotated[list[dict[str, tuple[float, float]]], Field(min_length=1)] | None = Field(
        default=None,
        description="Regions of features, as [least, most]. Any one will do. If ongoing: of their means.",
    )
    overshoots: bool | None = Field(
        default=None, description="true: the goal is where the demos dwell, and not where they end."
    )
    milestones: Annotated[list[MilestoneEdit], Field(max_length=MOST_MILESTONES)] | None = Field(
        default=None,
        description="Each ends a stage. Its kind is grip, held (reached in that grip) or done. []: none.",
    )
    hold_still: bool | None = Field(
        default=None,
        description="true: with stages, a last one at the goal in which the clone's action is 0.",
    )
    hold: _Steps | None = Field(default=None, description="Steps for which an episode must stay at the goal.")
    terminates: bool | None = Field(
        default=None, description="true: the environment must also end the episode there."
    )
    duration: _Steps | None = Field(
        default=None, description="Steps to the goal. The discount and n_step follow."
    )
    routes: Annotated[int, Field(gt=0, le=32)] | None = Field(
        default=None, description="Separate ways to the goal."
    )
    grippers: list[NonNegativeInt] | None = Field(
        default=None, description="The actions that are on-off controls."
    )
    targets: dict[NonNegativeInt, str] | None = Field(
        default=None,
        description="Actions that are targets for an observed number. They are learned as offsets from it.",
    )
    action_noise: NonNegativeFloat | None = Field(
        default=None, description="The demonstrator's, where a full action is 1."
    )
    skip_pauses: bool | None = Field(
        default=None, description="Whether to skip pauses in which nothing changed."
    )
    speed_up: Annotated[int, Field(gt=0, le=100)] | None = Field(
        default=None, description="The most steps merged into one."
    )
    odd_demos: list[NonNegativeInt] | None = Field(
        default=None,
        description="Possible failures, counted from 0 among the demos that are learned from.",
    )


class Names:
    """Features by name, as in `hand[2]` and `hand[2] - cube[2]`."""

    def __init__(self, spaces: Spaces, size: int = 0, relations: Relations = ()) -> None:
        """`size` counts the numbers that a vision encoder adds, too."""
        self.spaces, self.relations, self._size = spaces, relations, size
        keys = [key for key in spaces.obs_shapes if key not in spaces.images] + ["goal_gap"] * spaces.goal_gap
        self.numbers = [
            key if width == 1 == prod(spaces.obs_shapes.get(key, (1,))) else f"{key}[{place}]"
            for key, width in zip(keys, spaces.widths, strict=True)
            for place in range(width)
        ]
        self.numbers += [f"vision[{place}]" for place in range(size - spaces.obs_size)]
        self.features = self.numbers + [f"{self.numbers[i]} - {self.numbers[j]}" for i, j in relations]
        origin = np.pad(np.array(spaces.origin, float), (0, len(self.numbers) - len(spaces.origin)))
        self.origin: list[float] = with_relations(origin, relations).tolist()
        """Of each feature. People see bounds in the environment's own units."""

    def with_relations(self, relations: Relations) -> "Names":
        return Names(self.spaces, self._size, relations)

    def number(self, name: str) -> int:
        return _place(name, self.numbers, "observed number")

    def relation(self, text: str) -> tuple[int, int]:
        first, minus, second = text.partition(" - ")
        if not minus:
            raise InputError(f"the task spec has the relation {text!r}: write it as 'one - other'")
        return self.number(first), self.number(second)

    def feature_mask(self, names: Iterable[str]) -> Array:
        return np.isin(range(len(self.features)), [_place(name, self.features, "feature") for name in names])

    def region(self, bounds: Mapping[str, tuple[float, float]]) -> Region:
        if not bounds or any(low > high for low, high in bounds.values()):
            raise InputError(
                "each goal region and milestone of the task spec needs features, as [least, most]"
            )
        places = [_place(name, self.features, "feature") for name in bounds]
        return tuple(
            Bound(place, low - self.origin[place], high - self.origin[place])
            for place, (low, high) in zip(places, bounds.values(), strict=True)
        )

    def milestone(self, edit: MilestoneEdit) -> Milestone:
        return Milestone(self.region(edit.bounds), edit.kind)

    def bounds(self, region: Region) -> dict[str, list[float]]:
        return {self.features[place]: [self.origin[place] + each for each in span] for place, *span in region}

    def stages(self, milestones: Sequence[Milestone]) -> list[str]:
        """In words, what ends each stage."""
        return [_in_words(self.bounds(each.bounds), each.kind) for each in milestones] + [
            "the goal is reached"
        ]

    def control(self, number: int) -> int:
        if number >= self.spaces.unit_size:
            raise InputError(
                f"the task spec names action {number}, but the last is {self.spaces.unit_size - 1}"
            )
        return number

    def control_mask(self, numbers: Iterable[int]) -> Array:
        return np.isin(range(self.spaces.unit_size), list(map(self.control, numbers)))

    @staticmethod
    def demo_mask(places: Sequence[int], count: int) -> Array:
        if max(places, default=0) >= count or len(set(places)) == count:
            raise InputError(f"odd_demos of the task spec must be some, and not all, of 0 to {count - 1}")
        return np.isin(range(count), places)


def as_values(spec: TaskSpec) -> dict[str, Any]:
    """Given back as `SpecEdits`, these make the same spec."""
    names, goal, preprocess = _names(spec), spec.goal, spec.preprocess
    everywhere = np.all([spec.context, *(stage.context for stage in spec.stages)], 0)
    return {
        "relations": names.features[len(names.numbers) :],
        "context": [names.features[place] for place in np.flatnonzero(everywhere)],
        "ongoing": goal.ongoing,
        "goal": list(map(names.bounds, goal.regions)),
        "overshoots": spec.overshoots,
        "milestones": [
            {"kind": each.kind, "bounds": names.bounds(each.bounds)} for each in spec.stage_of.without_rest
        ],
        "hold_still": spec.stage_of.rests,
        "hold": goal.hold,
        "terminates": goal.terminates,
        "duration": spec.duration,
        "routes": spec.routes,
        "grippers": np.flatnonzero(preprocess.switches).tolist(),
        "targets": {target.control: names.numbers[target.number] for target in spec.spaces.targets},
        "action_noise": spec.action_noise,
        "skip_pauses": preprocess.skip_pauses,
        "speed_up": preprocess.speed_up,
        "odd_demos": list(preprocess.odd_demos),
    }


def in_words(spec: TaskSpec) -> list[str]:
    values, goal = as_values(spec), spec.goal
    bounded = f"{len(goal.regions[0])} feature" + "s" * (len(goal.regions[0]) > 1)
    if goal.ongoing:
        lines = [f"Goal: none to reach. An episode passes if it lasts, and has the demos' means in {bounded}"]
    else:
        place = "the demos' ends" if len(goal.regions) == 1 else f"one of {len(goal.regions)} kinds of end"
        stay = (
            "as the episode terminates"
            if goal.terminates
            else f"for {goal.hold} step" + "s" * (goal.hold > 1)
        )
        routes = f", by {spec.routes} routes" * (spec.routes > 1)
        lines = [f"Goal: {bounded} as at {place}, {stay}. A demo gets there in {spec.duration} steps{routes}"]
    lines[0] += f" (discount {spec.discount:g}, {spec.n_step}-step returns)"
    if len(spec.stages) > 1:
        lines.append(f"{len(spec.stages)} stages, each with networks of its own. They end when:")
        for number, words in enumerate(_names(spec).stages(spec.stage_of.milestones)):
            lines.append(f"  {number + 1}: {words} ({spec.stages[number].duration} steps)")
    if spec.relations:
        lines.append(f"Relative features added: {_listed(values['relations'])}")
    if values["context"]:
        where = " in every stage" * (len(spec.stages) > 1)
        lines.append(f"Context, which the reward ignores{where}: {_listed(values['context'])}")
    if not spec.spaces.choices:
        actions = [f"noise {spec.action_noise:.2f}"]
        actions += [f"on-off: {_listed(values['grippers'])}"] * bool(values["grippers"])
        actions += [f"targets, learned as offsets: {_listed(values['targets'])}"] * bool(values["targets"])
        lines.append(f"Actions: {'; '.join(actions)}")
    demos = [
        (spec.skipped_steps, f"{spec.skipped_steps} steps of pauses in which nothing changed are skipped"),
        (spec.overshoots, "they go on past the goal, so their ends are taken to be where they first dwell"),
        (values["speed_up"] > 1, f"up to {values['speed_up']} steps are merged into one"),
        (values["odd_demos"], f"{_listed(values['odd_demos'])} end far from the rest, and count for less"),
        (spec.preprocess.falls, "the steps before a fall count for less"),
        (spec.spaces.origin, "numbers far from 0 are taken from a nearby origin"),
        (spec.horizon, f"they need episodes of {spec.horizon} steps"),
    ]
    if notes := [note for applies, note in demos if applies]:
        lines.append(f"Demos: {'; '.join(notes)}")
    return lines


def _in_words(bounds: Mapping[str, Sequence[float]], kind: Kind) -> str:
    """Things are named where the observations name them, as `cube_to_bowl` does."""
    if kind == "rest":
        return "it is nearly at the goal, where it holds still"
    pairs: dict[tuple[str, ...], list[float]] = {}
    for name, (low, high) in bounds.items():
        found = _BETWEEN_THINGS.fullmatch(name) or _FROM_A_THING.fullmatch(name)
        if found and (kind == "grip" or low < 0 < high):
            pairs.setdefault(found.groups(), []).append(abs(low + high) / 2 + high - low)
    if pairs:
        pair = min(pairs, key=lambda pair: (-len(pairs[pair]), max(pairs[pair])))
        if kind == "grip":
            return f"{pair[1]} is held"
        thing, place = sorted(pair, key=lambda word: -sum(word in name for name in bounds))
        return f"{thing} is at {place}"
    ranges = _listed((f"{name} is {low:.2g} to {high:.2g}" for name, (low, high) in bounds.items()), 3)
    return f"something is held: {ranges}" if kind == "grip" else ranges


def _names(spec: TaskSpec) -> Names:
    return Names(spec.spaces, len(spec.context) - len(spec.relations), spec.relations)


def _place(name: str, known: list[str], kind: str) -> int:
    if (name := " ".join(name.split())) in known:
        return known.index(name)
    close = difflib.get_close_matches(name, known, n=1)
    advice = f": did you mean {close[0]!r}?" if close else f": they begin {_listed(known)}"
    raise InputError(f"the task spec names {name!r}, which is no {kind}{advice}")


def _listed(items: Iterable[object], most: int = _MOST_LISTED) -> str:
    names = list(map(str, items))
    more = len(names) - most
    return ", ".join(names[:most]) + f" and {more} more" * (more > 0)
