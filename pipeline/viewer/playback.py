"""Playing recordings back."""

from collections.abc import Sequence

from pipeline.data.episode import Episode
from pipeline.envs.reenactment import Reenactment
from pipeline.envs.task import TaskEnvs
from pipeline.viewer.activity import Inputs, Message, Status
from pipeline.viewer.player import Player
from pipeline.viewer.scene import Scene

BACK_KEY = "B"


class Playback(Player):
    """Shows the stored states, or re-simulates an episode that has none."""

    title = "Replay"
    commands = (*Player.commands, (BACK_KEY, "previous episode"))

    def __init__(self, envs: TaskEnvs, scene: Scene, episodes: Sequence[Episode]) -> None:
        self.scene, self.step_seconds = scene, scene.step_seconds
        self._envs, self._episodes, self.count = envs, episodes, len(episodes)
        self.shown: set[int] = set()
        """The numbers of the episodes that have been on the screen."""
        self.go_to(0)

    def tick(self, inputs: Inputs) -> None:
        self.shown.add(self.number)
        if BACK_KEY in inputs.presses:
            self.go_to(max(self.number - 1, 0))
        else:
            super().tick(inputs)
        self.shown.add(self.number)

    def status(self) -> Status:
        episode, steps = self._episodes[self.number], self._reenactment.steps_done
        last = max(steps - 1, 0)
        flawed = episode.success is False or episode.kept_despite
        lines = [
            Message(f"Numbered from 0 to {self.count - 1}, as drop= takes them"),
            Message(f"Step {steps} of {len(episode)}. Source: {episode.source}"),
            Message(episode.label.capitalize(), "bad" if flawed else "good"),
        ]
        if episode.driven is not None:
            lines.append(Message("The person drives" if episode.driven[last] else "The policy drives"))
        action = self._envs.record.spaces.to_unit(episode.actions[last])
        return Status(Message(f"Episode {self.number}"), (*lines, *self._hints()), action)

    def tally(self) -> tuple[Message, ...]:
        return (Message(f"Showed {len(self.shown)} of {self.count} episodes"),)

    def go_to(self, number: int) -> None:
        super().go_to(number)
        self._reenactment = Reenactment(self._envs, self._episodes[number])

    def _step(self, inputs: Inputs) -> bool:
        self._reenactment.return_to_recording()
        return self._reenactment.advance()
