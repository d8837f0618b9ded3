"""A3C's loop: processes that each act and update, on shared weights and without waiting for each other.

The reward stays in the parent, where it may learn, so a worker asks it for each fragment's rewards.
"""

import signal
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from typing import Any, cast

import torch
from torch import multiprocessing

from pipeline.common.console import progress_bar
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.common.signals import STOP_SIGNALS
from pipeline.data.task import TaskRecord
from pipeline.envs.task import make
from pipeline.learners.base import OnPolicyLearner
from pipeline.nets.steps import Steps
from pipeline.training.jobs import Rows
from pipeline.training.loop import TrainingConfig
from pipeline.training.on_policy import Collector, FragmentLoop


class AsynchronousLoop(FragmentLoop):
    def run(self) -> Rows:
        config, learner = self._config, self.learner
        context, promised = multiprocessing.get_context("spawn"), self.used
        if config.steps - self.used < self._count:
            return

        def grant() -> int:
            """Steps for each of a worker's environments, out of those that no other worker has been given."""
            nonlocal promised
            room = min((config.steps - promised) // self._count, learner.fragment_steps)
            promised += room * self._count
            return room

        # Handing the learner to a process moves its tensors, the optimiser's too, into shared memory.
        learner.before_sharing()
        portable = replace(config, probe=cast(Any, None), demos=[], spec=None)
        workers: dict[Any, Any] = {}
        try:
            for index in range(learner.workers):
                if room := grant():
                    ours, theirs = context.Pipe()
                    arguments = (
                        theirs,
                        portable,
                        config.probe.record,
                        self.learner,
                        self._count,
                        self.used + index,
                        room,
                    )
                    workers[ours] = context.Process(target=_work, args=arguments, daemon=True)
                    workers[ours].start()
                    theirs.close()
            busy = list(workers)
            with progress_bar("RL", config.steps, self.used) as advance:
                while busy:
                    for connection in cast(list[Connection], wait(busy)):
                        columns, terminated, episodes, losses = _receive(connection)
                        steps = Steps(*map(torch.from_numpy, columns))
                        rewards = self._rewards_for(steps, terminated)
                        connection.send((rewards, self.used / config.steps, room := grant()))
                        self.used += rewards.size
                        advance(rewards.size)
                        if not room:
                            workers[connection].join()
                            busy.remove(connection)
                        yield from self._after_fragment(episodes, losses, not busy)
        finally:
            for process in workers.values():
                process.kill()
                process.join()


def _receive(connection: Connection) -> Any:
    try:
        return connection.recv()
    except EOFError:
        raise InputError("one of a3c's workers has died: try learner=a2c to see why") from None


def _work(
    connection: Connection,
    config: TrainingConfig,
    record: TaskRecord,
    learner: OnPolicyLearner,
    count: int,
    offset: int,
    room: int,
) -> None:
    for number in (signal.SIGINT, *STOP_SIGNALS):
        signal.signal(number, signal.SIG_IGN)  # The parent saves, and then ends us.
    torch.set_num_threads(1)
    seeds = episode_seeds(Purpose.TRAIN, config.seed)[offset :: learner.workers]
    torch.manual_seed(seeds[0])
    envs = replace(config, probe=replace(make(record.task, 1), record=record)).make_envs(count)
    collector = Collector(envs, learner, seeds)
    losses: dict[str, float] = {}
    with suppress(EOFError, ConnectionError):  # The parent has gone.
        while room:
            fragment, episodes = collector.collect(room)
            connection.send(
                ([column.numpy() for column in fragment.steps], fragment.terminated, episodes, losses)
            )
            rewards, progress, room = connection.recv()
            updated = learner.update(fragment, rewards, config.discount, progress)
            losses = {name: float(loss) for name, loss in updated.items()}
