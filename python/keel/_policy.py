"""A policy with its normaliser and its critic, for use in plain Gymnasium."""

import copy
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.distributions import Distribution

from keel import _core
from keel._distributions import to_torch
from keel._errors import InputError
from keel._masks import mask_in
from keel._networks import Network
from keel._onnx import module_to_onnx
from keel._packing import Packing, built_in_spaces
from keel._spaces import Rows, unflatten_actions
from keel._tasks import File, Tasks
from keel._warnings import forwarded_warnings

State = NDArray[np.float32]


class Policy:
    """`keel.load` gives one, and so does `Trainer.policy`, which follows that trainer's epochs.

    Its methods take one observation as the task gives it, or a batch as a vector environment does.
    A copy or a pickle of it keeps the weights of that moment.
    """

    def __init__(self, encoded: bytes, file: str, modules: Mapping[str, nn.Module]) -> None:
        self._file = file
        self._networks = {role: Network(copy.deepcopy(it), role) for role, it in modules.items()}
        self._open(_core.Checkpoint(encoded))

    def _open(self, checkpoint: _core.Checkpoint) -> None:
        networks = self._networks
        tasks = Tasks(None, list(networks.values()))
        registry = _core.Registry(
            tasks, networks.get("policy"), networks.get("value_function"), None, None
        )
        with forwarded_warnings():
            self._stored = _core.StoredPolicy(registry, checkpoint, self._file)
        self._config, self._encoded = checkpoint.config, checkpoint.encode()
        # These show the memory guard whose the tensors in C++ are, as in a pool of old policies.
        self._tensors = [self._stored.parameters()]
        self._critic: _core.StoredCritic | None = None
        self._facts = facts = self._stored.describe()
        spaces = facts["spaces"] or built_in_spaces(
            facts["size"], facts["high"], facts["is_discrete"]
        )
        self._packing, self._masked = Packing(spaces), Packing(spaces, is_masked=True)

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {role: network.module for role, network in self._networks.items()}
        return Policy, (self._encoded, self._file, modules)

    def __call__(
        self, observations: Any, mask: Any = None, noise: np.random.Generator | None = None
    ) -> NDArray[Any]:
        """The most likely action, or with `noise` a sampled one, as the task's `step` takes it.

        A policy that was trained with action masks needs the `mask` of each observation.
        """
        return self.step(observations, ..., mask, noise)[0]

    def step(
        self,
        observations: Any,
        state: Any,
        mask: Any = None,
        noise: np.random.Generator | None = None,
    ) -> tuple[NDArray[Any], State | None]:
        """The action and the next state, which is None for a policy without memory.

        >>> action, state = policy.step(observation, state)

        `state` is None at an episode's start. In a batch, set its row to 0 where an episode starts.
        """
        if isinstance(mask, np.random.Generator):
            raise InputError("that argument is a mask; give a generator as noise=")
        mask = self._mask_for(observations, mask)
        rows, shape = self._rows(observations, mask)
        seed = None if noise is None else int(noise.integers(2**63))
        memory = self._copy_of(state, shape)
        actions = self._stored.act(rows, mask is not None, memory, seed)
        action = unflatten_actions(self._packing.action, actions.reshape(*shape, actions.shape[-1]))
        # [()] makes one Discrete action a number, which some tasks use as a key.
        return action[()], memory if self.state_size else None

    @property
    def state_size(self) -> int:
        """The width of its recurrent state, or 0 if it has none."""
        return int(self._facts["state_size"])

    def distribution(
        self, observations: Any, mask: Any = None, *, state: Any = ...
    ) -> Distribution:
        """That of the actions, in the task's units and before clipping. Choices count from 0.

        A recurrent policy needs the `state` that `step` would.
        """
        mask = self._mask_for(observations, mask)
        rows, shape = self._rows(observations, mask)
        memory = self._copy_of(state, shape)
        location, log_std = self._stored.distribution(rows, mask is not None, memory)
        return to_torch(location, log_std, list(shape), self._packing.action["shape"])

    def value(self, observations: Any, *, episode: bool = False) -> Tensor:
        """The critic's estimate of the discounted return, in the task's reward units.

        If the task has an observation for the critic, give that one. A recurrent critic needs
        one `episode`: its observations from the start, in order.
        """
        if not self._critic:
            self._critic = _core.StoredCritic(self._stored, _core.Checkpoint(self._encoded))
            self._tensors.append(self._stored.parameters())
        size = self._facts["critic_size"]
        rows = (Packing(built_in_spaces(size, [], False)) if size else self._packing).pack(
            observations
        )
        if episode and (rows.ndim != 2 or not len(rows)):
            raise InputError(f"an episode is [steps] of observations, not {list(rows.shape[:-1])}")
        values = self._critic.values(self._stored, rows.reshape(-1, rows.shape[-1]), episode)
        return values.reshape(rows.shape[:-1])

    def export(self, file: File) -> None:
        """Writes it as ONNX. docs/runs.md lists the inputs."""
        if self._facts["is_module"]:
            network = self._networks["policy"]
            network.take(_core.Checkpoint(self._encoded).module_weights())
            model = module_to_onnx(network.module, self._packing, self._facts)
        else:
            model = self._stored.to_onnx()
        _core.write_output(os.fspath(file), model)

    def _copy_of(self, state: Any, rows: tuple[int, ...]) -> State:
        shape = (*rows, self.state_size)
        if state is None or not self.state_size:
            return np.zeros(shape, np.float32)
        if state is ...:
            raise InputError(
                "this policy is recurrent, so it needs its state: call action, state = "
                "policy.step(observation, state), with a state of None at each episode's start"
            )
        given = np.asarray(state)
        if given.shape != shape or given.dtype.kind not in "fiu" or not np.isfinite(given).all():
            raise InputError(
                f"the state must be None, or finite numbers of the shape {shape} as step returned "
                f"them, but it is {given.dtype} of the shape {given.shape}"
            )
        return given.astype(np.float32, order="C")

    def _mask_for(self, observations: Any, mask: Any) -> Any:
        if mask is None and self._facts["is_masked"] and (mask := mask_in(observations)) is None:
            raise InputError(
                "this policy was trained with action masks, and has learned nothing about illegal "
                'actions; give it mask=env.action_masks(), or mask=info["action_mask"]'
            )
        return mask

    def _rows(self, observations: Any, mask: Any) -> tuple[Rows, tuple[int, ...]]:
        if mask is None:
            rows = self._packing.pack(observations)
        elif not self._packing.counts:
            raise InputError("only discrete actions can have a mask")
        else:
            rows = self._masked.pack(observations)
            self._masked.masks_in(rows)[:] = self._masked.flat_mask(mask, rows.shape[:-1])
        return rows.reshape(-1, rows.shape[-1]), rows.shape[:-1]

    def _follow(self, checkpoint: _core.Checkpoint) -> None:
        if checkpoint.config != self._config:
            self._open(checkpoint)
        self._encoded = checkpoint.encode()
        for part in (self._stored, self._critic):
            if part:
                part.load(checkpoint)


def load(
    source: File, *, policy: nn.Module | None = None, value_function: nn.Module | None = None
) -> Policy:
    """Loads a checkpoint, or a run's newest one. It makes no Python environment.

    >>> policy = keel.load("runs/lander")
    >>> observation, reward, terminated, truncated, info = env.step(policy(observation))

    A run that trained your own module needs one of the same layers as `policy`. Your own critic is
    needed, as `value_function`, only for `Policy.value`.
    """
    given = {"policy": policy, "value_function": value_function}
    with forwarded_warnings():
        file, checkpoint = _core.find_checkpoint(os.fspath(source))
    return Policy(
        checkpoint.encode(), file, {role: it for role, it in given.items() if it is not None}
    )
