"""A Gymnasium VectorEnv whose observations are tensors."""

from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import Tensor

from keel import _spaces
from keel._errors import InputError
from keel._masks import from_result, reader_of
from keel._simulator import five_values, reset_pair
from keel._sources import NO_LIMIT, Vector, autoreset_mode
from keel._tensors.observations import Groups, has_parts
from keel._tensors.simulator import Simulator, Step


def copy_of(value: Any) -> Any:
    if has_parts(value):
        return {key: copy_of(part) for key, part in value.items()}
    return tuple(map(copy_of, value)) if isinstance(value, tuple) else value.clone()


def put_row(rows: Any, index: int, row: Any) -> None:
    if isinstance(rows, Tensor):
        rows[index] = torch.as_tensor(row)
        return
    for key in rows if has_parts(rows) else range(len(rows)):
        put_row(rows[key], index, row[key])


class GymnasiumSimulator(Simulator):
    def __init__(self, env: Vector, first: Any, info: Any) -> None:
        if reader_of(env) is not from_result or from_result(first, info) is not None:
            raise InputError(
                "this VectorEnv has action masks, which a tensor simulator cannot give Keel; "
                "have it give NumPy arrays"
            )
        self._mode = autoreset_mode(env)
        self.resets_in_next_step = self._mode == AutoresetMode.NEXT_STEP
        groups = Groups(_spaces.describe_observations(env.single_observation_space), False)
        super().__init__(
            env, first, groups, _spaces.describe_actions(env.single_action_space), NO_LIMIT
        )
        self._start = torch.tensor(self.action.get("start", 0), device=self.device)
        self._type = getattr(torch, self.action["dtype"])

    def begin(self, seed: int, stagger: bool) -> tuple[Any, Tensor]:
        return reset_pair(self.env.reset(seed=seed))[0], torch.zeros(self.count)

    def advance(self, actions: Tensor) -> Step:
        actions = actions + self._start
        actions = (actions if self._type.is_floating_point else actions.round()).to(self._type)
        result = self.env.step(actions.reshape(self.count, *self.action["shape"]))
        observations, rewards, terminated, truncated, info = five_values(result)
        terminated = self.column(terminated, "terminated") != 0
        truncated = self.column(truncated, "truncated") != 0
        final = observations
        if self._mode == AutoresetMode.SAME_STEP:
            final = self._final(observations, info.get("final_obs", info.get("final_observation")))
            info = self._with_final_info(info, terminated | truncated)
        elif (
            self._mode == AutoresetMode.DISABLED and (ended := (terminated | truncated).cpu()).any()
        ):
            final, rewards = copy_of(final), copy_of(self.column(rewards, "the rewards"))
            info = info | {
                key: copy_of(self.column(info[key], key)) for key in self.keys if key in info
            }
            observations = reset_pair(self.env.reset(options={"reset_mask": ended.numpy()}))[0]
        return Step(observations, final, rewards, terminated, truncated, info)

    def _final(self, observations: Any, given: Any) -> Any:
        """Gymnasium's own vectors give a list, with None where no episode ended."""
        if not isinstance(given, list | np.ndarray):
            return given
        final = copy_of(observations)
        for index, row in enumerate(given):
            if row is not None:
                put_row(final, index, row)
        return final

    def _with_final_info(self, info: dict[str, Any], ended: Tensor) -> dict[str, Any]:
        """Where an episode ended, the top level is the reset's."""
        last = info.get("final_info") or {}
        return info | {
            key: self.column(last[key], key).where(
                ended, self.column(info[key], key) if key in info else 0
            )
            for key in self.keys
            if key in last
        }
