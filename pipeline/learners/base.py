"""What the training loops ask of a learner."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from torch import Tensor

from pipeline.data.spaces import Spaces
from pipeline.nets.mlp import PolicyNet
from pipeline.nets.steps import Batch


class Method(ABC):
    """The settings of any choice of `learner=`."""

    names: ClassVar[tuple[str, ...]] = ()
    """Those choices."""

    @classmethod
    @abstractmethod
    def fits(cls, spaces: Spaces, raw_pictures: bool) -> bool:
        """`raw_pictures` says that there are pictures, and no trained eyes to read them."""


class NeuralMethod(Method):
    @abstractmethod
    def build(self, actor: Any) -> "Learner":
        """A learner that starts from this policy, and may train it in place."""

    def starting(self, trust: float, scarcity: float = 1.0) -> Self:
        """With the pull towards the starting policy times `trust`, which is 0 for a random one."""
        return self


class Learner(ABC):
    actor: PolicyNet
    """Is trained, and explores."""
    rate_share = 1.0
    """Of the full learning rates. Exploration that is meant to die down follows it."""

    @property
    def result(self) -> PolicyNet:
        """The policy to save."""
        return self.actor

    @property
    def warmed_up(self) -> bool:
        """Whether the policy's training has begun."""
        return True

    @abstractmethod
    def explore(self, features: Tensor, *pictures: Tensor) -> Tensor:
        """The actions to try, before any noise of the training loop's."""


class OffPolicyLearner(Learner):
    @abstractmethod
    def update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Returns figures to log. A weighted batch also wants each row's TD error, as "errors"."""
