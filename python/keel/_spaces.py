"""Gymnasium's spaces as JSON, and their values as the flat rows that Keel trains on."""

import json
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from keel._errors import InputError

Rows = NDArray[np.float64]
Description = dict[str, Any]


def describe_observations(space: gymnasium.Space[Any]) -> Description:
    if isinstance(space, spaces.Box):
        return {"type": "Box", "shape": list(space.shape)}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        parts = [[key, describe_observations(space[key])] for key in keys]  # type: ignore[index]
        return {"type": type(space).__name__, "parts": parts}
    raise InputError(
        f"Keel cannot observe a {type(space).__name__} space; it takes Box and Discrete, and Dict "
        "or Tuple of those. gymnasium.wrappers.FlattenObservation makes a Box of most others"
    )


def describe_actions(space: gymnasium.Space[Any]) -> Description:
    def flat(values: Any) -> Any:
        return np.ravel(values).tolist()

    if isinstance(space, spaces.Box):
        bounds = {"low": flat(space.low), "high": flat(space.high)}
    elif isinstance(space, spaces.Discrete):
        bounds = {"counts": flat(space.n), "start": flat(space.start)}
    elif isinstance(space, spaces.MultiDiscrete):
        bounds = {"counts": flat(space.nvec), "start": flat(space.start)}
    elif isinstance(space, spaces.MultiBinary):
        bounds = {"counts": [2] * math.prod(space.shape), "start": [0]}
    else:
        raise InputError(
            f"Keel cannot act in a {type(space).__name__} space; it takes Box, Discrete, "
            "MultiDiscrete and MultiBinary"
        )
    return {"shape": list(space.shape or ()), "dtype": str(space.dtype), **bounds}


def describe(observations: gymnasium.Space[Any], actions: gymnasium.Space[Any]) -> str:
    both = {"observation": describe_observations(observations), "action": describe_actions(actions)}
    return json.dumps(both)


def flat_size(space: Description) -> int:
    if "parts" in space:
        return sum(flat_size(part) for _, part in space["parts"])
    return int(space["n"] if "n" in space else math.prod(space["shape"]))


def flatten(space: Description, values: Any) -> Rows:
    """As gymnasium.spaces.flatten does, but it keeps any leading dimensions."""
    if "parts" in space:
        return np.concatenate([flatten(part, values[key]) for key, part in space["parts"]], -1)
    array = np.asarray(values, dtype=np.float64)
    if "n" in space:
        one_hot = array[..., None] == space["start"] + np.arange(space["n"])
        if not one_hot.any(-1).all():
            raise InputError(f"the observation {values} is outside its Discrete space, {space}")
        return np.asarray(one_hot, dtype=np.float64)
    shape = tuple(space["shape"])
    leading = array.ndim - len(shape)
    if array.shape[leading:] != shape:
        raise InputError(f"an observation has the shape {array.shape}, but its space has {shape}")
    return array.reshape(*array.shape[:leading], math.prod(shape))


def unflatten_actions(space: Description, rows: Rows) -> NDArray[Any]:
    values = rows + space.get("start", 0)
    if np.dtype(space["dtype"]).kind != "f":
        values = np.rint(values)
    return np.asarray(values, dtype=space["dtype"]).reshape((*rows.shape[:-1], *space["shape"]))
