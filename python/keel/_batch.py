"""A rollout, as an algorithm in Python sees it."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from keel import _core
from keel._packing import Packing

# The values of keel::Ending
CUT, TIME_LIMIT, TERMINATED = 1, 2, 3


class States:
    """Some rows of what the networks see. `states[rows]` is a copy of those rows."""

    observations: Any
    """In the shape of the task's space: normalised numbers, and images as the task gave them."""
    action_mask: Tensor | None
    """In the shape of the logits."""
    times: Tensor
    """Steps since the episode began."""

    def __init__(self, native: _core.States, packing: Packing | None) -> None:
        self._native = native
        self._packing = packing
        numbers, images, self.action_mask, self.times = native.fields()
        self.observations = packing.structured(numbers, images) if packing else numbers

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Any) -> "States":
        indices = torch.arange(len(self), device=self.times.device)[rows].reshape(-1)
        sequence = 1
        if self._native.is_ordered() and len(indices) > 1:
            starts = ((indices.diff() != 1).nonzero().flatten() + 1).tolist()
            # Runs of one length go side by side. Others go in a row, which is slower.
            sequence = len(indices) // (len(starts) + 1)
            if starts != list(range(sequence, len(indices), sequence)):
                sequence = len(indices)
        return States(self._native.select(indices, sequence), self._packing)


class Batch(States):
    """One epoch's steps, a row each. The tensors are Keel's own, which the next epoch overwrites.

    Each environment's rows lie together, in time order. `by_time` shows them as [T, N].
    """

    actions: Tensor
    """As sampled: not clipped, and with each bounded range as -1 to 1. Choices count from 0."""
    rewards: Tensor
    """Scaled, as the critic's values are."""
    terminated: Tensor
    truncated: Tensor
    """Whether the next row is another episode's or environment's, though this one could go on."""
    costs: dict[str, Tensor]
    steps_before: int
    max_kl: float
    """The KL limit that TRPO would give this batch: `algo.max_kl`, after its decay."""
    gae_lambda: float
    """`algo.gae_lambda`, or if that is None, the one that suits this batch."""

    def __init__(self, learner: _core.Learner, packing: Packing | None) -> None:
        fields = learner.batch()
        super().__init__(fields["states"], packing)
        self._learner = learner
        self._environments: int = fields["environments"]
        actions, endings = fields["actions"], fields["endings"]
        self.actions = actions.long().squeeze(1) if fields["is_discrete"] else actions
        self.rewards = fields["rewards"]
        self.terminated = endings >= TERMINATED
        self.truncated = (endings == CUT) | (endings == TIME_LIMIT)
        self.costs = fields["costs"]
        self.steps_before = fields["steps_before"]
        self.max_kl = fields["max_kl"]
        self.gae_lambda = fields["gae_lambda"]

    @cached_property
    def next_states(self) -> States:
        """A copy of the state that each step led to, with no mask. A terminated row has its own."""
        return States(self._learner.next_states(), self._packing)

    def by_time(self, rows: Tensor) -> Tensor:
        """A view of `rows`, [T * N, ...], as [T steps, N environments, ...]."""
        return torch.unflatten(rows, 0, (self._environments, -1)).transpose(0, 1)
