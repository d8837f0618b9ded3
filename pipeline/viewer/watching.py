"""Watching a policy: its tally, its learned reward, and pushes from the mouse."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.data.episode import Episode
from pipeline.envs.arm import SUCCESS
from pipeline.envs.rollout import Policy, Rollout
from pipeline.envs.task import TaskEnvs
from pipeline.training.stage_progress import StageFollower
from pipeline.viewer.activity import Inputs, Message, Status, Tone
from pipeline.viewer.player import Player
from pipeline.viewer.scene import Scene

_TONES: dict[bool | None, Tone] = {True: "good", False: "bad", None: "plain"}


class Watching(Player):
    title = "Watch the policy"
    pushable = True
    legend = (("Ctrl + drag", "push a thing around"), ("and Shift", "lift it"))

    def __init__(
        self,
        envs: TaskEnvs,
        scene: Scene,
        policy: Policy,
        reward: Callable[[Obs], Array] | None,
        seeds: Sequence[int],
        goal_test: Callable[[Episode], bool | None] = lambda episode: None,
    ) -> None:
        self.scene, self.step_seconds = scene, scene.step_seconds
        self.follower = StageFollower.of(policy)
        policy = self.follower.acting_in(envs) if self.follower else policy
        self._envs, self._policy, self._reward, self.count = envs, policy, reward, len(seeds)
        self._rollout = Rollout(envs, policy, seeds)
        self.counted: list[Episode] = []
        """The episodes that ran to their end untouched, as evaluation would have played them."""
        self.passes: list[bool | None] = []
        """For each of those, what the learned goal test says."""
        self._goal_test = goal_test
        self.left_out = 0
        self._tally: Counter[str] = Counter()
        self._endings: list[tuple[int, str | None]] = []
        self._begin()

    def tick(self, inputs: Inputs) -> None:
        super().tick(inputs)
        if self.paused and inputs.push and not self.ended:
            self._pushed = True
            self.scene.push_while_paused(inputs.push)

    def go_to(self, number: int) -> None:
        self.left_out += not self.ended
        super().go_to(number)
        self._rollout.restart()
        self._begin()

    def tally(self) -> tuple[Message, ...]:
        lines = []
        if self._tally:
            lines.append(Message(f"{self._tally[SUCCESS]} of {len(self.counted)} succeeded", "good"))
        elif (
            self.counted and None not in self.passes and not any(each.rewards.any() for each in self.counted)
        ):
            lines.append(
                Message(f"{self.passes.count(True)} of {len(self.counted)} passed the learned goal test")
            )
        elif self.counted:
            mean = np.mean([episode.rewards.sum() for episode in self.counted])
            lines.append(Message(f"Mean return of {len(self.counted)} episodes: {mean:.1f}"))
        else:
            lines.append(Message("No episode counted"))
        failures = [(cause, count) for cause, count in self._tally.most_common() if cause != SUCCESS]
        lines += [Message(f"{count} {cause}", "bad") for cause, count in failures]
        if self.left_out:
            lines.append(Message(f"{self.left_out} pushed or skipped, and not counted"))
        return tuple(lines)

    def status(self) -> Status:
        progress = f"step {self._rollout.elapsed[0]} of {self._envs.horizon}"
        verdict = self._verdict or Message(progress)
        headline = replace(verdict, text=f"Episode {self.number}: {verdict.text}")
        rewards = tuple(self._scores) if self._reward else None
        lines = (*self._stage_line(), *self.tally(), *self._hints())
        return Status(headline, lines, self._action, rewards, self._stage_tally())

    def _stage_line(self) -> tuple[Message, ...]:
        if not self.follower or self._lost_in == len(self.follower.ends):
            return ()
        ends = self.follower.ends
        if self._lost_in is not None:
            return (
                Message(f"Lost in stage {self._lost_in + 1}, which ends when {ends[self._lost_in]}", "bad"),
            )
        stage = int(self.follower.stages(self._rollout.obs)[0])
        if stage < 0:
            return (Message("In no stage: a number that no demo changes is far off", "bad"),)
        return (Message(f"Stage {stage + 1} of {len(ends)}, until {ends[stage]}"),)

    def _stage_tally(self) -> tuple[Message, ...]:
        if not (self.follower and self._endings):
            return ()
        return tuple(
            Message(
                f"Stage {each.stage}: {each.passed} of {each.reached}", "bad" if each.failures else "plain"
            )
            for each in self.follower.results(self._endings)
        )

    def _begin(self) -> None:
        self._pushed = False
        self._verdict: Message | None = None
        self._lost_in: int | None = None
        self._scores: list[float] = []
        self._action: Array = np.zeros(self._envs.record.spaces.action_size)

    def _step(self, inputs: Inputs) -> bool:
        self._pushed |= inputs.push is not None
        if self._pushed:
            self.scene.push(inputs.push)
        actions = self._policy.act(self._rollout.obs)
        ended = bool(self._rollout.advance(actions)[0])
        self._action = self._envs.record.spaces.to_unit(actions[0])
        if self._reward:
            self._scores.append(float(self._reward(self._rollout.obs)[0]))
        if ended:
            self._judge(self._rollout.episode(0))
        return ended

    def _judge(self, episode: Episode) -> None:
        self._verdict = Message(episode.verdict, _TONES[episode.success])
        passed = self._goal_test(episode)
        if episode.success is None and passed is not None and not episode.rewards.any():
            self._verdict = Message(
                f"{'passes' if passed else 'fails'} the learned goal test", _TONES[passed]
            )
        ending = self.follower.ending(episode, passed) if self.follower else None
        self._lost_in = ending[0] if ending and ending[1] else None
        if self._pushed:
            self.left_out += 1
            return
        self.counted.append(replace(episode, obs={}))
        self.passes.append(passed)
        self._endings += [ending] if ending else []
        if episode.success is not None:
            self._tally[episode.verdict] += 1
