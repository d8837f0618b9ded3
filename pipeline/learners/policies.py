"""An actor as a policy: as it is, or exploring."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.common.settings import Share
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.data.trajectory import Trajectory
from pipeline.envs.rollout import Policy
from pipeline.learners.base import Learner
from pipeline.learners.watches import ExplorationWatch
from pipeline.nets.frame_stack import FrameStack
from pipeline.nets.frozen import FrozenPolicy
from pipeline.nets.models import PolicyNet
from pipeline.nets.state import Stateful
from pipeline.nets.vision import numbers_of

_JUMP_STEPS = 4  # On average. A gripper that opens for one step shows nothing of what could follow.


class TrainedPolicy(Policy):
    """Acts exactly as the callable from `pipeline.load_policy` does."""

    def __init__(self, actor: PolicyNet, spaces: Spaces) -> None:
        self._frozen = FrozenPolicy(actor, spaces)
        self._spaces, self._vision, self.goal = spaces, self._frozen.vision, actor.goal

    def begin(self, row: int, seed: int) -> None:
        self._frozen.reset(row)

    def act(self, obs: Obs) -> Array:
        return self._frozen(obs)

    def numbers(self, obs: Obs) -> Array:
        return numbers_of(obs, self._spaces, self._vision)

    def passes_goal_test(self, episode: Episode) -> bool | None:
        """None for a policy that learned from no demos."""
        if not self.goal or episode.blew_up:
            return False if self.goal else None
        return self.goal.passes(Trajectory.of(episode, self._spaces, self.numbers(episode.obs)))


@dataclass(frozen=True)
class Exploration:
    """conf/training/default.yaml explains each."""

    least_noise: NonNegativeFloat
    most_noise: NonNegativeFloat
    noise_memory: Share
    jump_chance: Share


class LearningPolicy(Policy, Stateful):
    """The learner as it learns."""

    checkpointed: ClassVar[tuple[str, ...]] = ("_frames",)

    def __init__(self, learner: Learner, spaces: Spaces) -> None:
        self._learner, self._spaces = learner, spaces
        self._frames = FrameStack(learner.actor.encoder.history)
        self.numbers = self.drawn = np.empty(0)
        """What it last gave its encoder, and the actions that it then drew."""

    def begin(self, row: int, seed: int) -> None:
        self._frames.reset(row)

    @torch.no_grad()
    def act(self, obs: Obs) -> Array:
        actor = self._learner.actor
        self.numbers = self._frames(numbers_of(obs, self._spaces, actor.encoder.vision))
        features = actor.encoder(torch.as_tensor(self.numbers, device=actor.device))
        keys = self._spaces.images if actor.reads_images else ()
        images = (torch.as_tensor(obs[key], device=actor.device) for key in keys)
        self.drawn = self._learner.explore(features, *images).cpu().numpy()
        if not np.isfinite(self.drawn).all():
            raise InputError("training diverged: try lower learning rates")
        return self._spaces.from_unit(self._disturbed(self.drawn).clip(-1, 1), self.numbers)

    def peek(self, obs: Obs) -> Array:
        """What it would give its encoder next."""
        return self._frames.peek(numbers_of(obs, self._spaces, self._learner.actor.encoder.vision))

    def _disturbed(self, unit: Array) -> Array:
        return unit


class ExploringPolicy(LearningPolicy):
    """Adds time-correlated noise and rare jumps to continuous actions, at their own level in each row.

    With a `spec`, a control that the demos use little gets less noise, and episodes may end early.
    """

    checkpointed = "_rng", "_noise", "_jumps", "_watch"

    def __init__(
        self,
        learner: Learner,
        spaces: Spaces,
        rows: int,
        settings: Exploration,
        rng: np.random.Generator,
        spec: TaskSpec | None = None,
    ) -> None:
        super().__init__(learner, spaces)
        self._watch = ExplorationWatch(spec, rows) if spec else None
        self._rng, self._memory = rng, settings.noise_memory
        self._levels = np.linspace(settings.most_noise, settings.least_noise, rows)[:, None]
        self._levels = self._levels * (spec.control_use if spec and not spaces.choices else 1)
        self._jump_chances = np.linspace(settings.jump_chance, 0, rows)[:, None]
        self._noise = rng.normal(size=(rows, spaces.action_size))
        self._jumps = np.full_like(self._noise, np.nan)

    def begin(self, row: int, seed: int) -> None:
        super().begin(row, seed)
        if self._watch:
            self._watch.begin(row)

    def act(self, obs: Obs) -> Array:
        actions = super().act(obs)
        if self._watch:
            self._watch.see(self.numbers[:, : self._learner.actor.encoder.obs_size])
        return actions

    def finished(self) -> Array | bool:
        return self._watch.done if self._watch else False

    def _disturbed(self, unit: Array) -> Array:
        if self._spaces.choices:
            return unit
        shape = self._noise.shape
        self._noise = self._memory * self._noise + np.sqrt(1 - self._memory**2) * self._rng.normal(size=shape)
        self._jumps[self._rng.random(shape) < 1 / _JUMP_STEPS] = np.nan
        starting = self._rng.random(shape) < self._jump_chances * self._learner.lr_scale
        self._jumps[starting] = self._rng.uniform(-1, 1, starting.sum())
        return np.where(np.isnan(self._jumps), unit + self._levels * self._noise, self._jumps)
