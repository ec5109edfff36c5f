"""A tensor simulator's observations, as a row of numbers for each environment."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from keel import _spaces
from keel._errors import InputError
from keel._spaces import Description, Keys

POLICY_GROUPS = ("policy", "actor", "state")
CRITIC_GROUPS = ("critic", "privileged_state")


class Observations(NamedTuple):
    policy: Tensor
    critic: Tensor | None


def has_parts(value: Any) -> bool:
    return hasattr(value, "keys")  # A TensorDict is not always a Mapping.


def leaves(value: Any) -> Iterator[Any]:
    if has_parts(value) or isinstance(value, tuple):
        for part in value.values() if has_parts(value) else value:
            yield from leaves(part)
    else:
        yield value


def describe(value: Any, path: Keys = ()) -> Description:
    """For a simulator that has no spaces."""
    if has_parts(value):
        parts = [[key, describe(part, (*path, key))] for key, part in value.items()]
        return {"type": "Dict", "parts": parts}
    if not isinstance(value, Tensor):
        raise InputError(f"{_spaces.named(path)} must be a tensor, not a {type(value).__name__}")
    shape = list(value.shape[1:])
    is_image = _spaces.image_type(shape, value.dtype == torch.uint8, value.is_floating_point())
    return {"type": "Box", "shape": shape} | ({"image": is_image} if is_image else {})


def flatten(space: Description, value: Any, count: int, path: Keys) -> Tensor:
    """As `_spaces.flatten` does, on the device."""
    if "parts" in space:
        parts = [flatten(part, value[key], count, (*path, key)) for key, part in space["parts"]]
        return torch.cat(parts, 1)
    sizes = torch.tensor(space["n"]) if "n" in space else None
    shape = (count, *(space["shape"] if sizes is None else sizes.shape))
    if tuple(value.shape) != shape:
        raise InputError(f"{_spaces.named(path)} has the shape {tuple(value.shape)}, not {shape}")
    rows: Tensor = value.reshape(count, math.prod(shape[1:]))
    if sizes is None:
        return rows
    starts = torch.tensor(space["start"]).flatten().tolist()
    one_hots = [
        column[:, None] == torch.arange(start, start + size, device=rows.device)
        for column, start, size in zip(rows.T, starts, sizes.flatten().tolist(), strict=True)
    ]
    return torch.cat(one_hots, 1).float()


class Groups:
    """Which part of an observation the policy sees, and which the critic does.

    With `are_alternatives`, as in rsl_rl, the parts are groups of which the policy has just one.
    Otherwise it sees them all, unless one is named for the critic.
    """

    def __init__(self, whole: Description, are_alternatives: bool) -> None:
        parts = dict(whole["parts"]) if whole["type"] == "Dict" else {}
        self._critic: Keys = next(((key,) for key in CRITIC_GROUPS if key in parts), ())
        self._policy: Keys = ()
        if self._critic or (parts and are_alternatives):
            others = [key for key in parts if (key,) != self._critic]
            named = [key for key in POLICY_GROUPS if key in parts] or others
            if len(named) != 1 and named is others:
                raise InputError(
                    f"the observations have the groups {list(parts)}; name the policy's "
                    f"{' or '.join(POLICY_GROUPS)}"
                )
            self._policy = (named[0],)
            if unused := [key for key in others if key != named[0]]:
                message = f"the policy sees the group {named[0]!r}, and nothing sees {unused}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        self.policy_space = parts[self._policy[0]] if self._policy else whole
        self._critic_space = parts[self._critic[0]] if self._critic else None
        self.critic_size = _spaces.flat_size(self._critic_space) if self._critic_space else 0
        for space, path in [(self.policy_space, self._policy), (self._critic_space, self._critic)]:
            for image, _ in _spaces.images_in(space or {}, path):
                raise InputError(
                    f"{_spaces.named(image)} is an image, which a tensor simulator cannot give Keel"
                )

    def policy_part(self, value: Any) -> Any:
        return value[self._policy[0]] if self._policy else value

    def __call__(self, value: Any, count: int) -> Observations:
        try:
            critic = None
            if self._critic_space:
                critic = flatten(self._critic_space, value[self._critic[0]], count, self._critic)
            return Observations(
                flatten(self.policy_space, self.policy_part(value), count, self._policy), critic
            )
        except (AttributeError, LookupError) as error:
            raise InputError(
                f"an observation lacks a tensor that the first one had: {error!r}"
            ) from error
