"""Gymnasium's spaces as JSON, and their values as the flat rows that Keel trains on."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from keel._errors import InputError

Rows = NDArray[np.float64]
Description = dict[str, Any]
Keys = tuple[str | int, ...]


def named(path: Keys) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


def image_type(shape: Sequence[int], is_bytes: bool, is_float: bool) -> str | None:
    """The type that it is kept in, if it is an image."""
    side = max(map(min, pairwise(shape)), default=0)
    if is_bytes:
        return "uint8" if side >= 8 else None
    return "float32" if is_float and len(shape) >= 3 and side >= 16 else None


def describe_observations(space: gymnasium.Space[Any], path: Keys = ()) -> Description:
    if isinstance(space, spaces.Box):
        kind = np.dtype(space.dtype)
        if kept := image_type(space.shape, kind == np.uint8, kind.kind == "f"):
            return {"type": "Box", "shape": list(space.shape), "image": kept}
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        name = "Box" if isinstance(space, spaces.Box) else "MultiBinary"
        return {"type": name, "shape": list(space.shape)}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.Dict | spaces.Tuple):
        items = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        parts = [[key, describe_observations(part, (*path, key))] for key, part in items]
        return {"type": type(space).__name__, "parts": parts}
    wrapper = "FilterObservation leaves it out" if path else "TransformObservation can make one"
    raise InputError(
        f"Keel cannot observe a {type(space).__name__} space, which {named(path)} has; it takes "
        "Box, Discrete, MultiDiscrete and MultiBinary, and Dict or Tuple of those. "
        f"gymnasium.wrappers.{wrapper}"
        + (", as does minigrid.wrappers.ImgObsWrapper" if path == ("mission",) else "")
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


def agree(stated: str, actual: str) -> bool:
    """A policy may have been made for an image as flat numbers."""
    flattened = json.loads(
        actual, object_pairs_hook=lambda it: {k: v for k, v in it if k != "image"}
    )
    return json.loads(stated) in (json.loads(actual), flattened)


def images_in(space: Description, path: Keys = ()) -> Iterator[tuple[Keys, Description]]:
    if "image" in space:
        yield path, space
    for key, part in space.get("parts", ()):
        yield from images_in(part, (*path, key))


def image_name(path: Keys) -> str:
    return ".".join(map(str, ("observation", *path)))


def flat_size(space: Description) -> int:
    if "image" in space:
        return 0
    if "parts" in space:
        return sum(flat_size(part) for _, part in space["parts"])
    return int(np.sum(space["n"]) if "n" in space else math.prod(space["shape"]))


def flatten(
    space: Description, values: Any, leading: tuple[int, ...] | None = None, path: Keys = ()
) -> Rows:
    """As gymnasium.spaces.flatten does, but it keeps the `leading` dimensions, by default any.

    It leaves images out. The result may be a view of `values`.
    """
    if "parts" in space:
        try:
            parts = [
                flatten(part, values[key], leading, (*path, key)) for key, part in space["parts"]
            ]
        except (LookupError, TypeError) as error:
            keys = [key for key, _ in space["parts"]]
            raise InputError(f"{named(path)} must have the parts {keys}: {error!r}") from error
        return np.concatenate(parts, -1)
    array = np.asarray(values, dtype=None if "image" in space else np.float64)
    is_discrete = isinstance(space.get("n"), int)
    shape = () if is_discrete else np.shape(space["n"]) if "n" in space else tuple(space["shape"])
    if leading is None:
        leading = array.shape[: max(array.ndim - len(shape), 0)]
    if array.shape != leading + shape:
        raise InputError(
            f"{named(path)} has the shape {array.shape}, but its space calls for {leading + shape}"
        )
    if "image" in space:
        return np.empty((*leading, 0))
    if "n" not in space:
        return array.reshape(*leading, math.prod(shape))
    choices, n = (array - space["start"]).reshape(*leading, -1), space["n"]
    if shape:
        one_hot = choices.repeat(np.ravel(n), -1) == np.concatenate([*map(np.arange, np.ravel(n))])
    else:
        one_hot = choices == np.arange(n)
    if np.count_nonzero(one_hot) != choices.size:
        raise InputError(f"{named(path)} is {values}, which is outside its space, {space}")
    return np.asarray(one_hot, dtype=np.float64)


def snapshot(space: Description, values: Any) -> Any:
    """A copy of one observation."""
    if "parts" not in space:
        return np.array(values)
    try:
        return {key: snapshot(part, values[key]) for key, part in space["parts"]}
    except (LookupError, TypeError):
        return values  # Flattening it will say what is wrong.


def flatten_each(space: Description, observations: list[Any]) -> Rows:
    """A row for each observation, at a fraction of the cost of flattening one at a time."""
    try:
        if "parts" not in space:
            return flatten(space, observations, (len(observations),))
        parts = [
            flatten_each(part, [it[key] for it in observations]) for key, part in space["parts"]
        ]
        return np.concatenate(parts, -1)
    except (LookupError, TypeError, ValueError):  # Alone, the faulty one gets a clearer message.
        return np.array([flatten(space, it, ()) for it in observations])


def unflatten_actions(space: Description, rows: Rows) -> NDArray[Any]:
    values = rows + space.get("start", 0)
    if np.dtype(space["dtype"]).kind != "f":
        values = np.rint(values)
    return np.asarray(values, dtype=space["dtype"]).reshape((*rows.shape[:-1], *space["shape"]))
