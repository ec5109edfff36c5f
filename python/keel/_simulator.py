"""A Gymnasium vector environment, in the form that the extension module steps."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from keel._errors import InputError
from keel._spaces import Rows, flatten, unflatten_actions


class Outcome(NamedTuple):
    observations: Rows
    final_observations: Rows
    rewards: NDArray[Any]
    terminated: NDArray[Any]
    truncated: NDArray[Any]
    costs: Rows
    info: Rows


class Simulator:
    """Steps a vector environment under any autoreset mode.

    `start` resets that environment, with a seed for each of Keel's `count`, and returns it with its
    observations. If it has more environments than that, they all get the first one's actions.
    """

    def __init__(
        self,
        start: Callable[[list[int]], tuple[Any, Any]],
        mode: AutoresetMode,
        spaces: str,
        costs: Sequence[str],
        info: Sequence[str],
    ) -> None:
        self.same_step = mode != AutoresetMode.NEXT_STEP
        self._start = start
        self._mode = mode
        self._spaces = json.loads(spaces)
        self._costs = costs
        self._info = info

    def reset(self, seeds: list[int]) -> Rows:
        self._envs, observations = self._start(seeds)
        rows = flatten(self._spaces["observation"], observations)
        self._count = len(seeds)
        self._ended = np.zeros(len(rows), dtype=bool)
        return rows[: self._count]

    def step(self, actions: Rows) -> Outcome:
        space = self._spaces["observation"]
        if self._count < len(self._ended):
            actions = actions.repeat(len(self._ended), axis=0)
        observations, rewards, *cost, terminated, truncated, info = self._envs.step(
            unflatten_actions(self._spaces["action"], actions)
        )
        if cost:  # Safety-Gymnasium's sixth value
            info = info | {"cost": cost[0]}
        resetting = self._ended & (not self.same_step)
        self._ended = ended = np.logical_or(terminated, truncated)
        rows = final = flatten(space, observations)
        if ended.any() and self._mode == AutoresetMode.SAME_STEP:
            final = rows.copy()
            for i in np.flatnonzero(ended):
                final[i] = flatten(space, info["final_obs"][i])
        elif ended.any() and self._mode == AutoresetMode.DISABLED:
            final = rows.copy()
            rows = flatten(space, self._envs.reset(options={"reset_mask": ended})[0])
        costs, logged = (
            self._channels(keys, info, resetting) for keys in (self._costs, self._info)
        )
        arrays = (rows, final, rewards, terminated, truncated, costs, logged)
        return Outcome(*(array[: self._count] for array in arrays))

    def _channels(self, keys: Sequence[str], info: dict[str, Any], resetting: Any) -> Rows:
        values = np.zeros((len(self._ended), len(keys)))
        for column, key in enumerate(keys):
            found = resetting.copy()
            # Where an episode has ended, the top level holds the next one's reset.
            later = self._ended if "final_info" in info else np.zeros_like(found)
            for source, rows in [(info, ~later), (info.get("final_info", {}), later)]:
                if key in source:
                    rows = rows & source.get(f"_{key}", True)
                    if np.shape(source[key]) != rows.shape:
                        raise InputError(f"info[{key!r}] must be one number for each step")
                    values[rows, column] = source[key][rows]
                    found |= rows
            if not found.all():
                raise InputError(f"env.costs or env.info names {key!r}, but a step's info lacks it")
        return values
