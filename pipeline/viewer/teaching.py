"""Recording by hand: attempts, and the keys that keep, discard, retry, undo and redo them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.recording import Recording
from pipeline.envs.arm import SUCCESS, UNFINISHED
from pipeline.envs.rollout import Rollout
from pipeline.envs.task import TaskEnvs
from pipeline.teleop.device import Legend
from pipeline.teleop.keys import DISCARD_KEY, KEEP_KEY, PAUSE_KEY, REDO_KEY, RETRY_KEY, UNDO_KEY, KeyMap
from pipeline.teleop.teleoperator import Teleoperator
from pipeline.viewer.activity import FINISH_KEY, Activity, Inputs, Message, Status
from pipeline.viewer.scene import Scene

_SHORTEST_STEP = 0.1  # s. At its own 25 steps a second, Fetch is too quick for a person.
_KINDS = {True: "kept episode", False: "failed attempt"}
SETTLE_STEPS = 5  # How long an outcome must last to be believed: what is poured is briefly in the air.


class Teaching(Activity):
    """`envs` is one environment with no time limit."""

    commands = (
        (KEEP_KEY, "keep"),
        (DISCARD_KEY, "discard"),
        (RETRY_KEY, "retry this start"),
        (UNDO_KEY, "undo last save"),
        (REDO_KEY, "bring it back"),
        (PAUSE_KEY, "pause / go"),
    )

    def __init__(
        self,
        envs: TaskEnvs,
        scene: Scene,
        person: Teleoperator,
        device_legend: Legend,
        recording: Recording,
        seeds: Iterator[int],
        wanted: int,
    ) -> None:
        self.scene, self._envs, self._recording, self._seeds = scene, envs, recording, seeds
        self._person = person
        self.title = "Correct the policy" if person.corrected else "Show the robot"
        self.step_seconds = max(scene.step_seconds, _SHORTEST_STEP)
        self.legend = device_legend + person.legend
        self.axis_keys = type(person.key_map) is KeyMap and bool(person.legend)
        self._wanted = wanted
        self.saved: list[bool] = []
        """For each episode saved here, whether it was kept."""
        self.unsaved: str | None = None
        """Why a success that was waiting for its key could not be saved at the finish."""
        self._removed = 0
        self._news: Message | None = None
        self._seed = next(seeds)
        self._begin()

    def tick(self, inputs: Inputs) -> None:
        self._person.feel(inputs.controls)
        for key in inputs.presses:
            try:
                self._obey(key)
            except (OSError, InputError) as error:  # The attempt stays, to be saved once there is room.
                self._news = Message(f"The file was not changed: {error}", "bad")
            if self.finished:
                return
        # A key that is still held from before must not start the clock.
        self._released |= not self._person.touched
        self._running |= self._released and self._person.touched
        if self._running and not self._over:
            self._step()

    def status(self) -> Status:
        lines = list(self.tally())
        if self._removed:
            lines.append(Message(f"{self._removed} removed with {UNDO_KEY}: {REDO_KEY} brings one back"))
        if fault := self._person.controls.fault:
            lines.append(Message(fault, "bad"))
        if self._news:
            lines.append(self._news)
        return Status(self._headline(), tuple(lines), self._action)

    def tally(self) -> tuple[Message, ...]:
        recording = self._recording
        lines = [
            Message(f"Kept {sum(self.saved)} of {self._wanted}"),
            Message(f"The file holds {recording.kept} kept and {recording.failed} failed"),
        ]
        if self.unsaved:
            lines.append(Message(f"The last success is not saved: {self.unsaved}", "bad"))
        return tuple(lines)

    def pause(self) -> None:
        self._running = self._released = False

    def finish(self) -> None:
        """A success that waits for its key is kept. If that fails, the first request to finish only warns."""
        warned = self.unsaved is not None
        try:
            if self._succeeded and not self._policy_acted_alone:
                self._save(success=True, outcome=SUCCESS)
        except (OSError, InputError) as error:
            self.unsaved = str(error)
            self._news = Message(f"{KEEP_KEY} tries again, and {FINISH_KEY} finishes without it.", "bad")
        self.finished = warned or self.unsaved is None

    @property
    def _succeeded(self) -> bool:
        return self._over and self._outcome == SUCCESS

    @property
    def _policy_acted_alone(self) -> bool:
        return not any(self._person.driven)

    @property
    def _steps(self) -> int:
        return int(self._rollout.elapsed[0])

    def _begin(self) -> None:
        self._rollout = Rollout(self._envs, self._person, repeat(self._seed), keep_states=True)
        self._running = self._over = self._released = self._warned = self._judged = False
        self._outcome, self._outcome_steps, self.unsaved = UNFINISHED, 0, None
        self._action: Array = np.zeros(self._envs.record.spaces.action_size)

    def _step(self) -> None:
        actions = self._person.act(self._rollout.obs)
        ended = self._rollout.advance(actions)[0]
        success, cause = self._rollout.verdict(0)
        outcome = SUCCESS if success else cause or UNFINISHED
        self._outcome_steps = self._outcome_steps + 1 if outcome == self._outcome else 1
        self._action, self._outcome = self._envs.record.spaces.to_unit(actions[0]), outcome
        self._judged = success is not None
        if self._warned or self._steps == 1:  # News of the last attempt would be taken for news of this one.
            self._warned, self._news = False, None
        self._over = bool(ended or (success and self._outcome_steps >= SETTLE_STEPS))

    def _obey(self, key: str) -> None:
        if key == KEEP_KEY:
            self._keep()
        elif key in (DISCARD_KEY, RETRY_KEY):
            self._give_up(same_start=key == RETRY_KEY)
        elif key == UNDO_KEY:
            self._undo()
        elif key == REDO_KEY:
            self._redo()
        elif key == PAUSE_KEY:
            self._running, self._released = not self._running, False

    def _keep(self) -> None:
        if not self._steps:
            self._news = Message("There is nothing to keep yet.")
        elif self._policy_acted_alone:
            self._next_start()
            self._news = Message("You did not take over, so there was no correction to keep.")
        elif self._judged and self._outcome != SUCCESS and not self._warned:
            self._warned = True
            self.pause()
            self._news = Message(f"Not a success: {self._outcome}. {KEEP_KEY} again keeps it anyway.", "bad")
        else:
            self._save(success=True, outcome=self._outcome if self._judged else None)
            self._news = Message(f"Saved, with {self._steps} steps.", "good")
            self.finished = sum(self.saved) >= self._wanted
            if not self.finished:
                self._next_start()

    def _next_start(self) -> None:
        self._seed = next(self._seeds)
        self._begin()

    def _give_up(self, same_start: bool) -> None:
        if self._steps:
            cause = "discarded" if self._outcome == SUCCESS or not self._judged else self._outcome
            self._save(success=False, outcome=cause)
            self._news = Message(f"The last attempt is labelled as failed: {cause}.", "bad")
        self._seed = self._seed if same_start else next(self._seeds)
        self._begin()

    def _save(self, success: bool, outcome: str | None) -> None:
        driven = np.array(self._person.driven) if self._person.corrected else None
        self._recording.add(
            replace(self._rollout.episode(0), success=success, outcome=outcome, driven=driven)
        )
        self.saved.append(success)
        self.unsaved = None

    def _undo(self) -> None:
        if self._recording.undo() is None:
            self._news = Message("There is nothing to undo.")
        else:
            self._removed += 1
            self._news = Message(f"Removed the last {_KINDS[self.saved.pop()]}.", "bad")

    def _redo(self) -> None:
        if (label := self._recording.redo()) is None:
            self._news = Message("There is nothing to bring back.")
        else:
            self._removed -= 1
            self.saved.append(bool(label.success))
            self._news = Message(f"Brought the {_KINDS[self.saved[-1]]} back.", "good")

    def _headline(self) -> Message:
        correcting = self._person.corrected is not None
        if self._succeeded and self._policy_acted_alone:
            return Message(f"The policy succeeded alone. {KEEP_KEY} moves on.")
        if self._succeeded:
            return Message(f"Success! {KEEP_KEY} keeps it.", "good")
        if self._over and not self._judged:
            return Message(f"The episode has ended. {KEEP_KEY} keeps it, and {DISCARD_KEY} discards it.")
        if self._over or (self._outcome not in (SUCCESS, UNFINISHED) and self._outcome_steps >= SETTLE_STEPS):
            return Message(f"Failed: {self._outcome}. {RETRY_KEY} retries, {DISCARD_KEY} moves on.", "bad")
        if self._running:
            driver = "You drive" if self._person.driven[-1] else "The policy drives: move to take over"
            clock = f"{driver if correcting else 'Recording'} ({self._steps * self.step_seconds:.1f} s)"
            return Message(clock if self._judged else f"{clock}. Press {KEEP_KEY} when it is done.")
        if self._steps:
            return Message(f"Paused. Move, or press {PAUSE_KEY}, to go on.")
        return Message(f"Ready. {PAUSE_KEY} starts the policy." if correcting else "Ready. Move to start.")
