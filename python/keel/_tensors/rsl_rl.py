"""rsl_rl's VecEnv, which Isaac Lab, mjlab, MuJoCo Playground and Genesis offer."""

import math
from typing import Any

import torch
from torch import Tensor

from keel._errors import InputError
from keel._sources import NO_LIMIT
from keel._tensors.observations import Groups, describe, has_parts
from keel._tensors.simulator import Simulator, Step

ATTRIBUTES = ("num_envs", "num_actions", "max_episode_length", "get_observations", "step")
ENDLESS = 10**9
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # Its multiples spread evenly, and in no order.


def grouped(observations: Any, extras: Any = None) -> Any:
    """rsl_rl 2 keeps the critic's observations among the extras."""
    others = extras.get("observations") if has_parts(extras) else None
    return (
        {**others, "policy": observations}
        if others and not has_parts(observations)
        else observations
    )


def current_observations(env: Any) -> Any:
    result = env.get_observations()
    return grouped(*result) if isinstance(result, tuple) else result


class RslRlSimulator(Simulator):
    def __init__(self, env: Any) -> None:
        if missing := [name for name in ATTRIBUTES if not hasattr(env, name)]:
            raise InputError(f"an rsl_rl VecEnv needs {', '.join(missing)}")
        with torch.no_grad():
            first = current_observations(env)
        size = int(env.num_actions)
        action = {
            "shape": [size],
            "dtype": "float32",
            "low": [-math.inf] * size,
            "high": [math.inf] * size,
        }
        longest = torch.as_tensor(env.max_episode_length, dtype=torch.float64).max().item()
        limit = math.ceil(longest) if 0 < longest < NO_LIMIT else NO_LIMIT
        super().__init__(env, first, Groups(describe(first), True), action, limit)

    def begin(self, seed: int, stagger: bool) -> tuple[Any, Tensor]:
        observations = current_observations(self.env)  # In Playground, this resets.
        if (ages := self._ages()) is None:
            return observations, torch.zeros(self.count)
        if stagger:
            shares = torch.arange(self.count, dtype=torch.float64) * GOLDEN_RATIO % 1
            self._set_ages(ages := (shares * self.limit).long().to(ages).view_as(ages))
        return observations, ages.clone()

    def advance(self, actions: Tensor) -> Step:
        result = self.env.step(actions)
        if not isinstance(result, tuple | list) or len(result) != 4 or not has_parts(result[3]):
            raise InputError(
                "a VecEnv's step must return (observations, rewards, dones, extras); "
                "wrap the simulator as you would for rsl_rl"
            )
        observations, rewards, dones, extras = result
        ended = self.column(dones, "dones") != 0
        truncated = torch.zeros_like(ended)
        if extras.get("time_outs") is not None:
            truncated = ended & (self.column(extras["time_outs"], "extras['time_outs']") != 0)
        return Step(
            grouped(observations, extras),
            extras.get("final_obs"),
            rewards,
            ended ^ truncated,
            truncated,
            extras,
        )

    def abandon(self, which: Tensor) -> None:
        """A state of NaN meets no condition for a reset but the time limit."""
        if (ages := self._ages()) is not None:
            self._set_ages(ages.masked_fill(which.to(ages.device).view_as(ages), self.limit - 1))

    def _ages(self) -> Tensor | None:
        ages = getattr(self.env, "episode_length_buf", None)
        return ages if isinstance(ages, Tensor) and self.limit < ENDLESS else None

    def _set_ages(self, ages: Tensor) -> None:
        with torch.inference_mode():  # In place, since a wrapper may only pass the tensor on.
            self.env.episode_length_buf.copy_(ages)
