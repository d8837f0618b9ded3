"""What the training loops ask of a learner, and what a learner declares that it needs."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from pydantic import ImportString
from torch import Tensor

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.spaces import Spaces
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture, name_of
from pipeline.nets.models import Actor, ActorDesign, PolicyNet
from pipeline.nets.state import Stateful
from pipeline.nets.steps import Batch, Fragment

_TRAINED_BY = {
    "actor": "a neural learner",
    "q": "learner=dqn or rainbow",
    "table": "a tabular learner",
    "student": "distilling its teacher again",
}
NO_DENSITY = "this reward needs the density of the policy's actions: add learner=sac"


class Learner(Stateful, ABC):
    checkpointed: ClassVar[tuple[str, ...]] = ("actor", "lr_scale")
    lr_scale = 1.0
    """Of the full learning rates. Exploration that is meant to die down follows it."""

    def __init__(self, actor: PolicyNet) -> None:
        self.actor = actor
        """Is trained, and explores."""

    @property
    def result(self) -> PolicyNet:
        """The policy to save."""
        return self.actor

    @property
    def warmed_up(self) -> bool:
        """Whether the policy's training has begun."""
        return True

    def explore(self, features: Tensor, *images: Tensor) -> Tensor:
        """The actions to try, before any noise of the training loop's."""
        return self.actor.head(features)

    def log_density(self, features: Tensor, action: Tensor) -> Tensor:
        """log pi(action | state), which some rewards need."""
        raise InputError(NO_DENSITY)


class OffPolicyLearner(Learner):
    """Learns from replay."""

    @abstractmethod
    def update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """`progress` runs from 0 to 1 over the training. Returns figures to log.

        Under prioritised replay, "errors" among them is each row's TD error.
        """


class OnPolicyLearner(Learner):
    """Learns from its newest steps alone."""

    fragment_steps = 32
    """In each environment, between updates."""
    whole_episodes = False
    """Whether a fragment goes on until an episode has ended in each environment."""
    workers = 0
    """Processes that act and update by themselves, on shared weights."""

    @abstractmethod
    def update(
        self, fragment: Fragment, rewards: Array, discount: float, progress: float
    ) -> dict[str, Tensor]:
        """`rewards` is (time, environments). Returns figures to log."""

    def before_sharing(self) -> None:
        """Called before workers start. Only the tensors that exist by then are shared with them."""


class LearnerSettings(ABC):
    """The settings of any choice of `learner=`, and what that learner needs."""

    names: ClassVar[tuple[str, ...]] = ()
    """Those choices."""
    stages: ClassVar[tuple[str, ...]] = ("irl", "rl")
    """Where it can be used."""
    policy_kinds: ClassVar[tuple[str, ...]] = ("actor",)
    """The kinds of policy that it can train further."""
    gives_density: ClassVar[bool] = False
    """Whether its learner has a `log_density`."""

    @property
    def title(self) -> str:
        """What a report calls it."""
        return self.names[0].upper() if self.names else type(self).__name__

    @classmethod
    @abstractmethod
    def fits(cls, spaces: Spaces, raw_images: bool) -> bool:
        """`raw_images` says that there are images, and no trained vision encoder to read them."""

    def require_usable(self, spaces: Spaces, given: PolicyNet | None, device: str) -> None:
        """Refuse what these settings cannot do on a task that they fit."""
        if given and given.design.kind not in self.policy_kinds:
            raise InputError(f"policy= can be trained further only by {_TRAINED_BY[given.design.kind]}")


class NeuralSettings(LearnerSettings):
    @abstractmethod
    def build(self, actor: Any) -> Learner:
        """A learner that starts from this policy, and may train it in place."""

    def starting(self, trust: float, spec: TaskSpec | None = None) -> Self:
        """With the pull towards the starting policy times `trust`, which is 0 for a random one."""
        return self

    def new_policy(self, encoder: Encoder, actor: Architecture, spaces: Spaces) -> PolicyNet:
        """An untrained one to start from."""
        return Actor(encoder, actor, spaces.unit_size, ActorDesign(bool(spaces.choices)))


@dataclass(frozen=True)
class CustomLearner(NeuralSettings):
    """learner=custom: the user's own class, called as `factory(actor, **kwargs)`."""

    gives_density = True  # If it does not, `Learner.log_density` says so.
    factory: ImportString[Callable[..., Learner]]
    kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return name_of(self.factory)

    @classmethod
    def fits(cls, spaces: Spaces, raw_images: bool) -> bool:
        return not raw_images

    def build(self, actor: Actor) -> Learner:
        learner = call_custom(self.factory, actor, self.kwargs)
        if not isinstance(learner, OffPolicyLearner | OnPolicyLearner):
            raise InputError("learner.factory must make an OffPolicyLearner or an OnPolicyLearner")
        return learner


def call_custom(factory: Callable[..., object], argument: object, kwargs: dict[str, Any]) -> object:
    """Arguments that do not fit are a bad setting. An error inside the user's code keeps its traceback."""
    try:
        inspect.signature(factory).bind(argument, **kwargs)
    except TypeError as error:
        raise InputError(f"{name_of(factory)} does not take these arguments: {error}") from error
    return factory(argument, **kwargs)
