"""What watching a policy and playing recordings back share: pause, single steps and the next episode."""

from abc import abstractmethod

from pipeline.teleop.device import Legend
from pipeline.viewer.activity import FINISH_KEY, Activity, Inputs, Message

PLAY_KEY, STEP_KEY, NEXT_KEY = "Space", "S", "N"
_LINGER_SECONDS = 1.0  # On an episode's last frame.


class Player(Activity):
    """It finishes when the last episode has played to its end. No key skips past that one."""

    commands: Legend = ((PLAY_KEY, "pause / go"), (STEP_KEY, "one step"), (NEXT_KEY, "next episode"))
    paused = False
    ended = False
    """Whether the episode on show has taken its last step."""
    number = 0
    """Of the episode on show, counted from 0 as everywhere else."""
    count: int
    _lingered = 0.0

    def tick(self, inputs: Inputs) -> None:
        if inputs.presses.count(PLAY_KEY) % 2:
            self.paused = not self.paused
        stepping = STEP_KEY in inputs.presses
        self.paused |= stepping
        self._lingered = self._lingered + self.step_seconds * (not self.paused) if self.ended else 0.0
        played_out = self._lingered > _LINGER_SECONDS
        skipping = NEXT_KEY in inputs.presses or (self.ended and stepping)
        if (skipping or played_out) and not self._on_last:
            self.go_to(self.number + 1)
        elif played_out:
            self.finished = True
        elif not self.ended and (stepping or not self.paused):
            self.ended = self._step(inputs)

    def pause(self) -> None:
        self.paused = True

    def go_to(self, number: int) -> None:
        self.number, self.ended = number, False

    @property
    def _on_last(self) -> bool:
        return self.number == self.count - 1

    def _hints(self) -> list[Message]:
        paused = [Message(f"Paused. {PLAY_KEY} goes on.")] * self.paused
        return paused + [Message(f"This is the last episode. {FINISH_KEY} finishes.")] * self._on_last

    @abstractmethod
    def _step(self, inputs: Inputs) -> bool:
        """Take one step, and say whether it ended the episode."""
