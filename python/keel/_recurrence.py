"""The one form of a user's recurrent module."""

import inspect
from numbers import Integral
from typing import Any

from torch import Tensor, nn

from keel._errors import InputError

FORM = (
    "A recurrent module has an int attribute state_size, and its forward(observations, state) "
    "takes one step and returns (outputs, next_state). Each state is one tensor, [rows, state_size]"
)


def takes(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*[None] * count)
    except TypeError:
        return False
    return True


def state_size_of(module: nn.Module, role: str) -> int:
    """0 for a module without memory."""
    size = getattr(module, "state_size", None)
    try:
        signature = inspect.signature(module.forward)
    except ValueError:  # A traced module's
        return int(size or 0)
    if not takes(signature, 2) and takes(signature, 1):
        return 0  # Its state_size may well be that of its observations.
    if size is not None and (not isinstance(size, Integral) or int(size) < 0):
        raise InputError(f"{role}.state_size is {size!r}. {FORM}")
    # Called with its default state, a cell would forget everything at each step.
    forgets = any(isinstance(it, nn.RNNBase | nn.RNNCellBase) for it in module.modules()) and any(
        it.default is None for it in signature.parameters.values()
    )
    if not takes(signature, 2 if size else 1) or (forgets and not size):
        raise InputError(
            f"{role} is a {type(module).__name__} with {'a' if size else 'no'} state_size, and its "
            f"forward takes ({', '.join(signature.parameters)}). {FORM}"
        )
    return int(size or 0)


def outputs_and_state(given: Any, state: Tensor | None, role: str) -> tuple[Tensor, Tensor | None]:
    """Checks what a module returned, after a call with that `state`."""
    if state is None:
        if isinstance(given, Tensor):
            return given, None
        hint = f". {FORM}" if isinstance(given, tuple) else ""
        raise InputError(f"{role} must return a tensor, not a {type(given).__name__}{hint}")
    parts = given if isinstance(given, tuple | list) else [given]
    if len(parts) != 2 or not all(isinstance(part, Tensor) for part in parts):
        kinds = ", ".join(type(part).__name__ for part in parts)
        raise InputError(f"{role} returns ({kinds}). {FORM}")
    if parts[1].shape != state.shape:
        shapes = list(parts[1].shape), list(state.shape)
        raise InputError(f"{role} gives a next state of {shapes[0]} for one of {shapes[1]}. {FORM}")
    return parts[0], parts[1].float()


def call(module: nn.Module, inputs: Any, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
    given = module(inputs) if state is None else module(inputs, state)
    return outputs_and_state(given, state, "the module")
