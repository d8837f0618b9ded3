"""Step slow environments in several processes, each of which holds several copies.

Run as a program, this is one such worker. It answers on its pipes until they close.
"""

import os
import pickle
import subprocess
import sys
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import iterate

from pipeline.common.errors import InputError
from pipeline.envs.registry import Env


class WorkerError(InputError):
    """A worker could not make or step its environments."""


class ParallelVectorEnv(SyncVectorEnv[Any, Any]):
    """Gives what `SyncVectorEnv` does, which still batches the results. The first share steps here."""

    def __init__(self, make_env: Callable[[], Env], count: int, processes: int) -> None:
        own, *shares = np.array_split(np.arange(count), processes)
        self._workers = [_Worker(make_env, rows.tolist()) for rows in shares]
        envs = [make_env() for _ in own]
        for worker in self._workers:
            worker.receive()
            envs += [_RemoteEnv(worker, envs[0]) for _ in worker.rows]
        super().__init__([iter(envs).__next__] * count, autoreset_mode=AutoresetMode.DISABLED)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        rows = range(self.num_envs)
        seeds = [seed + row for row in rows] if isinstance(seed, int) else seed or [None for _ in rows]
        passed = options and {key: value for key, value in options.items() if key != "reset_mask"}
        chosen = np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs))).tolist()
        self._send({row: ("reset", (), {"seed": seeds[row], "options": passed}) for row in chosen})
        return super().reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        self._send(
            {row: ("step", (each,), {}) for row, each in enumerate(iterate(self.action_space, actions))}
        )
        return super().step(actions)

    def _send(self, calls: dict[int, tuple[str, tuple[Any, ...], dict[str, Any]]]) -> None:
        for worker in self._workers:
            if share := [(place, *calls[row]) for place, row in enumerate(worker.rows) if row in calls]:
                worker.send(share)


class _Worker:
    def __init__(self, make_env: Callable[[], Env], rows: list[int]) -> None:
        self.rows = rows
        try:
            maker = cloudpickle.dumps(make_env)
        except Exception as error:  # The function may be the user's.
            raise WorkerError(f"the environment cannot be sent to another process: {error}") from error
        # Not multiprocessing, which would run the user's script again. Its own session keeps Ctrl-C away.
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            start_new_session=True,
        )
        self.stop = weakref.finalize(self, _stop, self._process)
        self._results: deque[Any] = deque()
        self._awaited = False
        self.send((maker, len(rows)))

    def send(self, request: Any) -> None:
        if self._awaited:  # An error in this process cut the last step short.
            self.receive()
        self._results.clear()
        with suppress(OSError):  # `receive` says that it has died.
            _write(cast(IO[bytes], self._process.stdin), request)
        self._awaited = True

    def receive(self) -> None:
        self._awaited = False
        try:
            error, results = pickle.load(cast(IO[bytes], self._process.stdout))  # From our own child.
        except (EOFError, pickle.UnpicklingError):
            error, results = f"it ended with code {self._process.wait()}", []
        if error:
            raise WorkerError(f"an environment failed in a worker process ({error}): try task.processes=1")
        self._results.extend(results)

    def next_result(self) -> Any:
        if not self._results:
            self.receive()
        return self._results.popleft()


class _RemoteEnv(gymnasium.Env[Any, Any]):
    """Stands for one of a worker's copies, whose call has been sent already."""

    def __init__(self, worker: _Worker, like: Env) -> None:
        self._worker = worker
        self.observation_space, self.action_space = like.observation_space, like.action_space

    def reset(self, **_: Any) -> Any:
        return self._worker.next_result()

    def step(self, action: Any) -> Any:
        return self._worker.next_result()

    def close(self) -> None:
        self._worker.stop()


def _stop(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.communicate(timeout=5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _write(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an environment prints must not pass for a reply.
    envs: list[Env] = []

    def answer(request: Any) -> list[Any]:
        if not envs:
            maker, count = request
            envs.extend(pickle.loads(maker)() for _ in range(count))
            return []
        return [getattr(envs[place], name)(*arguments, **named) for place, name, arguments, named in request]

    with suppress(EOFError, BrokenPipeError):
        while True:
            request = pickle.load(requests)  # From our parent process, never from a file.
            try:
                _write(replies, (None, answer(request)))
            except Exception as error:  # The environment is the user's.
                _write(replies, (f"{type(error).__name__}: {error}", []))
    for env in envs:
        env.close()


if __name__ == "__main__":
    _serve()
