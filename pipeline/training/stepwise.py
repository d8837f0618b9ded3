"""Train a table, one step at a time in one environment."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.console import progress_bar
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.envs.rollout import Policy, Rollout
from pipeline.learners.tabular import Tabular
from pipeline.training.course import Course, Loop
from pipeline.training.jobs import Rows


class StepwiseLoop(Loop, Policy):
    def __init__(self, course: Course, learner: Tabular) -> None:
        super().__init__(course)
        self._learner = learner
        self._rollout = Rollout(course.make_envs(1), self, episode_seeds(Purpose.TRAIN, course.seed))
        self._choice = self._choose(self._rollout.obs)

    def act(self, obs: Obs) -> Array:
        """SARSA has chosen this action already, to learn from."""
        return np.array([[self._choice[1] + int(self._course.probe.record.spaces.action_low[0])]])

    def run(self) -> Rows:
        budget, rollout = self._course.steps, self._rollout
        with progress_bar("RL", budget, self.used) as advance:
            while self.used < budget:
                ended = rollout.advance(self.act(rollout.obs))
                self.used += 1
                (earned,), (terminated,), (blew_up,) = rollout.last_step()
                before, self._choice = self._choice, self._choose(rollout.obs)
                if not blew_up:
                    self._learner.learn(*before, float(earned), None if terminated else self._choice)
                if ended[0] or self.used == budget:
                    advance(int(rollout.elapsed[0]))
                    self._learner.end_episode()
                    self._sound(rollout.collect_ended(ended))
                    self._choice = self._choose(rollout.obs)
                    yield self._row({}, self.used == budget)

    def _choose(self, obs: Obs) -> tuple[int, int]:
        """A state, and the action for it."""
        state = int(self._learner.table.states(self._course.probe.record.spaces.flatten(obs))[0])
        return state, self._learner.act(state, self.used / self._course.steps)
