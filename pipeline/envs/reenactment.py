"""A recorded episode's actions, carried out again."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.data.episode import Episode
from pipeline.envs.rollout import Policy, Rollout
from pipeline.envs.task import TaskEnvs


class Reenactment(Policy):
    """Plays in one environment, from the stored first state, or else from the episode's seed."""

    def __init__(self, envs: TaskEnvs, episode: Episode) -> None:
        self._simulation, self._episode = envs.simulation, episode
        self.rollout = Rollout(envs, self, [episode.seed or 0], keep_states=True)
        self.return_to_recording()

    @property
    def steps_done(self) -> int:
        return int(self.rollout.elapsed[0])

    def act(self, obs: Obs) -> Array:
        return self._episode.actions[self.steps_done : self.steps_done + 1]

    def finished(self) -> bool:
        return self.steps_done == len(self._episode)

    def advance(self) -> bool:
        """Take the next action, and say whether the episode has ended."""
        return bool(self.rollout.advance(self.act(self.rollout.obs))[0])

    def return_to_recording(self) -> None:
        """Put the simulator in the state that was stored for the coming step, if there is one."""
        if self._simulation and self._episode.states is not None:
            self._simulation.batch.state[0] = self._episode.states[self.steps_done]
            self._simulation.refresh()


def drift(envs: TaskEnvs, episode: Episode) -> float:
    """The largest difference between a recorded state or observation and the re-simulated one."""
    reenactment = Reenactment(envs, episode)
    while not reenactment.advance():
        pass
    again = reenactment.rollout.episode(0)
    # The first observation was made before the stored state was put in place.
    pairs = [(values[1:], again.obs[key][1:]) for key, values in episode.obs.items()]
    if episode.states is not None and again.states is not None:
        pairs.append((episode.states, again.states))
    # An episode that has drifted may terminate early.
    gaps = (np.subtract(then[: len(now)], now[: len(then)], dtype=float) for then, now in pairs)
    return max(float(np.abs(gap).max(initial=0)) for gap in gaps)


def obstacle(envs: TaskEnvs, episode: Episode) -> str | None:
    """In words, why the episode's start cannot be set up again."""
    if envs.simulation is None or episode.states is None:
        return "has neither a seed nor simulator states to start from" if episode.seed is None else None
    if episode.states.shape != (len(episode), envs.simulation.batch.nstate):
        return "has states that are not of this simulator"
    return None if np.isfinite(episode.states).all() else "has states that are not finite numbers"
