"""Shares a task's environments among the workers of Gymnasium's AsyncVectorEnv."""

import signal
import weakref
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv

from keel._simulator import Outcome, Simulator
from keel._spaces import Rows


class Share(gymnasium.Env[Any, Any]):
    """One worker's environments. A message for each of them would cost as much as a fast step."""

    def __init__(self, make: Callable[[int], Simulator], rows: slice) -> None:
        self.observation_space = self.action_space = gymnasium.spaces.Discrete(1)  # Unused
        self._make = make
        self._rows = rows

    def begin(self, seeds: list[int]) -> Rows:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The trainer ends its epoch first.
        if not hasattr(self, "_simulator"):  # Gymnasium also makes a Share in the parent.
            self._simulator = self._make(len(seeds[self._rows]))
        return self._simulator.reset(seeds[self._rows])

    def advance(self, actions: Rows) -> Outcome:
        return self._simulator.step(actions[self._rows])


class Subprocesses:
    """Steps as `make(count)` would, with the same results."""

    same_step = True

    def __init__(self, make: Callable[[int], Simulator], count: int, processes: int) -> None:
        edges = [count * index // processes for index in range(processes + 1)]
        self._workers = AsyncVectorEnv(
            [partial(Share, make, slice(*ends)) for ends in pairwise(edges)], shared_memory=False
        )
        weakref.finalize(self, self._workers.close, terminate=True)

    def reset(self, seeds: list[int]) -> Rows:
        return np.concatenate(self._workers.call("begin", seeds))

    def step(self, actions: Rows) -> Outcome:
        shares = self._workers.call("advance", actions)
        return Outcome(*map(np.concatenate, zip(*shares, strict=True)))
