"""What watching a policy and playing recordings back share: pause, single steps and the next episode."""

from abc import abstractmethod

from pipeline.teleop.device import Legend
from pipeline.viewer.activity import Activity, Inputs

PLAY_KEY, STEP_KEY, NEXT_KEY = "Space", "S", "N"
_LINGER_SECONDS = 1.0  # On an episode's last picture.


class Player(Activity):
    commands: Legend = ((PLAY_KEY, "pause / go"), (STEP_KEY, "one step"), (NEXT_KEY, "next episode"))
    paused = False
    ended = False
    """Whether the episode on show has taken its last step."""
    _lingered = 0.0

    def tick(self, inputs: Inputs) -> None:
        if inputs.presses.count(PLAY_KEY) % 2:
            self.paused = not self.paused
        stepping = STEP_KEY in inputs.presses
        self.paused |= stepping
        self._lingered += self.step_seconds * (self.ended and not self.paused)
        if NEXT_KEY in inputs.presses or (self.ended and (stepping or self._lingered > _LINGER_SECONDS)):
            self._next_episode()
            self.ended, self._lingered = self.finished, 0.0
        elif not self.ended and (stepping or not self.paused):
            self.ended = self._step(inputs)

    @abstractmethod
    def _step(self, inputs: Inputs) -> bool:
        """Take one step, and say whether it ended the episode."""

    @abstractmethod
    def _next_episode(self) -> None:
        """Begin the next episode, or set `finished`."""
