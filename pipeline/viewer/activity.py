"""What happens in the viewer, described without reference to any window."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pipeline.common.arrays import Array
from pipeline.teleop.device import Legend, Reading
from pipeline.viewer.scene import Push, Scene

Tone: TypeAlias = Literal["plain", "good", "bad"]
FINISH_KEY = "Escape"
CAMERA_KEY = "C"
PANEL_KEY = "H"


@dataclass(frozen=True)
class Inputs:
    """What the person did since the last tick."""

    controls: Reading = field(default_factory=Reading)
    """Its keys include those tapped and released between two ticks."""
    presses: tuple[str, ...] = ()
    """Keys that went down and buttons that were clicked, in order."""
    push: Push | None = None


@dataclass(frozen=True)
class Message:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Status:
    """The part of the panel that changes."""

    headline: Message
    lines: tuple[Message, ...] = ()
    action: Array | None = None
    """In [-1, 1]."""
    rewards: tuple[float, ...] | None = None
    """The learned reward along the episode so far."""
    stages: tuple[Message, ...] = ()
    """For a policy of several: how many episodes have passed each."""


class Activity(ABC):
    """Ticks once per control step, on its own thread."""

    scene: Scene
    title: str
    step_seconds: float
    commands: Legend
    """Keys that the panel also offers as buttons."""
    legend: Legend = ()
    axis_keys = False
    """Whether the keys that move the hand are in use."""
    pushable = False
    finished = False

    @abstractmethod
    def tick(self, inputs: Inputs) -> None: ...

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def pause(self) -> None:
        """Stand still until the person asks for more."""

    @abstractmethod
    def tally(self) -> tuple[Message, ...]:
        """What has been done so far."""

    def finish(self) -> None:
        """The person wants to stop."""
        self.finished = True
