"""Shares a task's environments among the workers of Gymnasium's AsyncVectorEnv."""

import signal
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv

from keel._simulator import Outcome, Simulator
from keel._spaces import Rows


class WorkerEnvs(gymnasium.Env[Any, Any]):
    """One worker's environments. A message for each of them would cost as much as a fast step."""

    def __init__(self, make: Callable[[int], Simulator], rows: slice) -> None:
        self.observation_space = self.action_space = gymnasium.spaces.Discrete(1)  # Unused
        self._make = make
        self._rows = rows

    def begin(self, seeds: list[int]) -> Rows:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The trainer ends its epoch first.
        if not hasattr(self, "_simulator"):  # Gymnasium also makes a WorkerEnvs in the parent.
            self._simulator = self._make(len(seeds[self._rows]))
        return self._simulator.reset(seeds[self._rows])

    def advance(self, actions: Rows) -> Outcome:
        return self._simulator.step(actions[self._rows])

    def close(self) -> None:
        vars(self).pop("_simulator", None)  # It closes its environments as it goes.


def close(workers: AsyncVectorEnv) -> None:
    with suppress(EOFError, ConnectionError):  # From a worker that has died
        workers.close(timeout=1)
    for process in workers.processes:
        process.terminate()
    workers.closed = True


class Subprocesses:
    """Steps as `make(count)` would, with the same results."""

    same_step = True

    def __init__(self, make: Callable[[int], Simulator], count: int, processes: int) -> None:
        edges = [count * index // processes for index in range(processes + 1)]
        self._workers = AsyncVectorEnv(
            [partial(WorkerEnvs, make, slice(*ends)) for ends in pairwise(edges)],
            shared_memory=False,
        )
        weakref.finalize(self, close, self._workers)

    def reset(self, seeds: list[int]) -> Rows:
        return np.concatenate(self._call("begin", seeds))

    def step(self, actions: Rows) -> Outcome:
        shares = self._call("advance", actions)
        return Outcome(*map(np.concatenate, zip(*shares, strict=True)))

    def _call(self, method: str, argument: object) -> tuple[Any, ...]:
        try:
            return self._workers.call(method, argument)
        except (EOFError, ConnectionError) as error:
            for process in self._workers.processes:
                process.join(0.1)
                if process.exitcode:
                    raise RuntimeError(
                        f"an environment's subprocess died, with exit code {process.exitcode}"
                    ) from error
            raise
