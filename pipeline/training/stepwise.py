"""Train a table, one step at a time in one environment."""

from dataclasses import replace

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.console import progress_bar
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.envs.rollout import Policy, Rollout
from pipeline.learners.classic.tabular import Tabular, TabularSettings
from pipeline.nets.models import PolicyNet
from pipeline.nets.table import Table, TableDesign
from pipeline.training.jobs import Rows, Runner
from pipeline.training.loop import Loop, TrainingConfig
from pipeline.training.results import Values
from pipeline.training.warm_up import warm_up


def train_table(
    config: TrainingConfig, settings: TabularSettings, given: PolicyNet | None, run: Runner
) -> tuple[PolicyNet | None, Loop, Values]:
    """The table is None if the learner only evaluates one."""
    if isinstance(given, Table):
        table = given
    else:
        sample, spent = warm_up(config.probe, config.steps, config.seed)
        table = Table(config.probe.record.spaces, TableDesign(settings.bins), sample)
        config = replace(config, spent=spent)
    learner = settings.build(table, config.discount, config.seed)
    run("online", loop := StepwiseLoop(config, learner))
    values = Values(learner.state_values, table.values.numpy() if learner.improves_policy or given else None)
    return table if learner.improves_policy else None, loop, values


class StepwiseLoop(Loop, Policy):
    checkpointed = "_learner", "_rollout", "_choice"

    def __init__(self, config: TrainingConfig, learner: Tabular) -> None:
        super().__init__(config)
        self._learner = learner
        self._rollout = Rollout(config.make_envs(1), self, episode_seeds(Purpose.TRAIN, config.seed))
        self._choice = self._choose(self._rollout.obs)

    def act(self, obs: Obs) -> Array:
        """SARSA has chosen this action already, to learn from."""
        return np.array([[self._choice[1] + int(self._config.probe.record.spaces.action_low[0])]])

    def run(self) -> Rows:
        budget, rollout = self._config.steps, self._rollout
        with progress_bar("RL", budget, self.used) as advance:
            while self.used < budget:
                ended = rollout.advance(self.act(rollout.obs))
                self.used += 1
                (extrinsic,), (terminated,), (blew_up,) = rollout.last_step()
                before, self._choice = self._choice, self._choose(rollout.obs)
                if not blew_up:
                    self._learner.learn(*before, float(extrinsic), None if terminated else self._choice)
                if ended[0] or self.used == budget:
                    advance(int(rollout.elapsed[0]))
                    self._learner.end_episode()
                    self._sound(rollout.collect_ended(ended))
                    self._choice = self._choose(rollout.obs)
                    yield self._row({}, self.used == budget)

    def _choose(self, obs: Obs) -> tuple[int, int]:
        """A state, and the action for it."""
        state = int(self._learner.table.states(self._config.probe.record.spaces.flatten(obs))[0])
        return state, self._learner.act(state, self.used / self._config.steps)
