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
        self._envs, self._episodes = envs, episodes
        self._show(0)

    def tick(self, inputs: Inputs) -> None:
        if BACK_KEY in inputs.presses:
            self._show(max(self._index - 1, 0))
        else:
            super().tick(inputs)

    def status(self) -> Status:
        episode, steps = self._episodes[self._index], self._reenactment.steps_done
        last = max(steps - 1, 0)
        lines = [
            Message(f"Step {steps} of {len(episode)}{', paused' * self.paused}"),
            Message(f"Source: {episode.source}"),
            Message(f"Failed: {episode.verdict}", "bad")
            if episode.success is False
            else Message("Kept", "good"),
        ]
        if episode.driven is not None:
            lines.append(Message("The person drives" if episode.driven[last] else "The policy drives"))
        action = self._envs.record.spaces.to_unit(episode.actions[last])
        return Status(Message(f"Episode {self._index + 1} of {len(self._episodes)}"), tuple(lines), action)

    def _show(self, index: int) -> None:
        self._index, self.ended = index, False
        self._reenactment = Reenactment(self._envs, self._episodes[index])

    def _step(self, inputs: Inputs) -> bool:
        self._reenactment.return_to_recording()
        return self._reenactment.advance()

    def _next_episode(self) -> None:
        self.finished = self._index + 1 == len(self._episodes)
        if not self.finished:
            self._show(self._index + 1)
