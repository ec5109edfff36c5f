"""Scores any policy on any task."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from keel import _core, _spaces
from keel._errors import InputError
from keel._networks import module_inputs
from keel._onnx import best_choices
from keel._packing import bytes_of
from keel._policy import Policy
from keel._recurrence import call, state_size_of
from keel._tasks import Task, Tasks, find_task, is_config_file
from keel._tensors.evaluation import evaluate_on_tensors
from keel._values import dotted, to_overrides
from keel._warnings import forwarded_warnings

Array = NDArray[Any]


def as_given(
    space: Any, described: _spaces.Description, numbers: Array, images: Iterator[Array]
) -> Any:
    if "image" in described:
        return next(images).astype(space.dtype)
    if "parts" not in described:
        return gymnasium.spaces.unflatten(space, numbers)
    parts = {}
    for key, part in described["parts"]:
        own, numbers = np.split(numbers, [_spaces.flat_size(part)])
        parts[key] = as_given(space[key], part, own, images)
    return parts if described["type"] == "Dict" else tuple(parts.values())


def as_numbers(action: Any) -> Array:
    with suppress(TypeError, ValueError):
        flat = np.ravel(action.detach().cpu() if isinstance(action, torch.Tensor) else action)
        if flat.dtype.kind in "biuf":
            return flat.astype(np.float64)
    raise InputError(f"the policy must return an action alone, but gave {action!r:.99}")


class Caller:
    """The extension module calls it with each state, for a policy that is not Keel's."""

    def __init__(self, policy: Callable[..., Any], tasks: Tasks) -> None:
        self._policy = copy.deepcopy(policy).eval() if isinstance(policy, nn.Module) else policy
        self._tasks = tasks
        self.state_size = state_size_of(policy, "policy") if isinstance(policy, nn.Module) else 0

    @cached_property
    def _takes_mask(self) -> bool:
        return "mask" in inspect.signature(self._policy).parameters

    def act(
        self,
        numbers: Array,
        pixels: Array,
        padded: Array,
        state: Array,
        high: list[float],
        choices: int,
    ) -> Any:
        """It updates `state`."""
        packing = self._tasks.packing
        images = []
        for _, image in packing.images if packing else ():
            own, pixels = np.split(pixels, [bytes_of(image)])
            images.append(own.view(image["image"]).reshape(image["shape"]))
        counts = [int(it) + 1 for it in high] if choices else []
        parts = zip(padded.reshape(-1, max(choices, 1)), counts, strict=False)
        mask = np.concatenate([part[:count] for part, count in parts]) > 0 if len(padded) else None
        if isinstance(self._policy, nn.Module):
            return self._call_module(numbers, images, mask, state, counts)
        observation: Any = numbers
        if packing:
            space = self._tasks.sources[-1].observation_space
            observation = as_given(space, packing.observation, numbers, iter(images))
        takes_mask = mask is not None and self._takes_mask
        action = self._policy(observation, mask=mask) if takes_mask else self._policy(observation)
        flat = as_numbers(action) - (packing.action.get("start", 0) if packing else 0)
        if counts and (
            flat.shape != (len(counts),)
            or not all(map(range.__contains__, map(range, counts), flat.tolist()))
        ):
            raise InputError(
                f"the policy gave {action!r:.99}, which is not in the task's action space"
            )
        return flat

    @torch.no_grad()
    def _call_module(
        self,
        numbers: Array,
        images: list[Array],
        mask: Array | None,
        state: Array,
        counts: list[int],
    ) -> Array:
        assert isinstance(self._policy, nn.Module)
        device = next(self._policy.parameters(), torch.empty(0)).device

        def row(values: Array) -> torch.Tensor:
            return torch.as_tensor(values[None], device=device)

        inputs = module_inputs(self._tasks.packing, row(numbers), [*map(row, images)], True)
        outputs, after = call(self._policy, inputs, row(state) if self.state_size else None)
        if after is not None:
            state[:] = after[0].cpu().numpy()
        if counts and outputs.numel() != (logits := len(counts) * max(counts)):
            raise InputError(f"the module must give {logits} logits, not {outputs.numel()}")
        if counts:
            outputs = best_choices(outputs, counts, None if mask is None else row(mask))
        return np.ravel(outputs.cpu())


def evaluate(
    policy: Policy | Callable[..., Any],
    task: Task,
    episodes: int = 20,
    *,
    options: Mapping[str, Any] | None = None,
    stochastic: bool = False,
    trust: bool = False,
) -> dict[str, float]:
    """Plays whole episodes, and returns what `keel eval --json` would.

    >>> keel.evaluate(trainer.policy, "gym:Taxi-v4")["return_mean"]

    `policy` is Keel's, a module that Keel could train, or a function from an observation to an
    action. A function that has a parameter `mask` gets the action mask too. `options` may have
    the keys of `env`, and a `seed`, which is otherwise that of a keel.Policy's run, or 1.
    """
    if not callable(policy) or episodes < 1:
        raise InputError(
            "evaluate takes a policy that can be called, a task, and 1 or more episodes"
        )
    if stochastic and not isinstance(policy, Policy):
        raise InputError("only a keel.Policy has noise to add")
    tasks, name = find_task(task, [])
    settings = dotted(options or {})
    if tasks.simulator:
        return evaluate_on_tensors(policy, tasks.simulator, episodes, settings, stochastic)
    if (
        isinstance(policy, Policy)
        and policy._facts["spaces"]
        and ":" in name
        and not is_config_file(name)
    ):
        settings.setdefault("env.spaces", policy._facts["spaces"])
    played = policy._stored if isinstance(policy, Policy) else Caller(policy, tasks)
    words = [name] if is_config_file(name) else ["trpo", name]
    registry = _core.Registry(tasks, None, None, None, None)
    with forwarded_warnings():
        return _core.evaluate(
            registry, words, to_overrides(settings), played, episodes, stochastic, trust
        )
