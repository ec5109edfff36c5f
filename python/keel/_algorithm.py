"""Algorithms in Python, and the pieces of Keel's own that they can call."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, SupportsFloat

import torch
from torch import Tensor
from torch.distributions import Distribution

from keel import _core, _natural_gradient
from keel._batch import Batch, States
from keel._distributions import to_torch
from keel._errors import InputError
from keel._natural_gradient import CgSummary, StepSummary
from keel._values import to_overrides


class Estimates(NamedTuple):
    advantages: Tensor
    returns: Tensor
    """The critic's targets."""


class Surrogate:
    """The mean of π(a|s) / π_old(a|s) times the advantage, plus any entropy bonus."""

    def __init__(self, native: _core.Surrogate) -> None:
        self._native = native

    def gradient(self) -> Tensor:
        return self._native.gradient()

    def __call__(self, candidate: Tensor) -> tuple[float, float]:
        """Its improvement at those parameters, and their mean KL divergence from the old ones."""
        return self._native.measure(candidate)

    def entropy(self) -> float:
        """That of the old policy."""
        return self._native.entropy()


class FisherProduct:
    """Multiplies a flat vector by the Fisher matrix. A `with` block frees what it holds."""

    def __init__(self, native: _core.FisherProduct) -> None:
        self._native = native

    def __call__(self, vector: Tensor) -> Tensor:
        return self._native.multiply(vector)

    def __enter__(self) -> "FisherProduct":
        return self

    def __exit__(self, *exception: object) -> None:
        self._native.release()


class Link(NamedTuple):
    """What ties an algorithm to its trainer."""

    learner: _core.Learner
    parameters: Tensor
    options: SimpleNamespace
    unfitted: dict[str, tuple[States, Tensor]]  # By the critic's name
    rewards: dict[str, Tensor]  # Likewise, those that it has been given in this update
    metrics: dict[str, float]

    def take_parameters(self) -> None:
        """Assigning to `.data`, as `vector_to_parameters` does, parts them from the policy's."""
        policys = self.learner.parameters()
        if self.parameters.data_ptr() != policys.data_ptr():
            self.parameters.data = policys.copy_(self.parameters.detach())


class Algorithm:
    """A learning rule. Give its class to `keel.train`, and Keel does all but the `update`.

    >>> class Reinforce(keel.Algorithm):
    ...     rate = 1e-3  # The option algo.rate
    ...     def __init__(self):
    ...         self.adam = torch.optim.Adam([self.parameters], self.rate)
    ...     def update(self, batch):
    ...         advantages = self.estimate_advantages(batch).advantages
    ...         loss = -(self.distribution(batch).log_prob(batch.actions) * advantages).mean()
    ...         self.adam.zero_grad()
    ...         loss.backward()
    ...         self.adam.step()
    ...         return {"loss": loss}

    It has TRPO's options and presets, which the pieces below follow. Keyword arguments of the same
    names change them for one call. Its attributes are saved in checkpoints.
    """

    _keel: Link

    def update(self, batch: Batch) -> Mapping[str, SupportsFloat] | None:
        """Changes `parameters` in place, and returns numbers to log."""
        raise NotImplementedError

    @property
    def parameters(self) -> Tensor:
        """The policy's own weights, as one flat leaf. Its gradients are averaged over ranks."""
        return self._keel.parameters

    @parameters.setter
    def parameters(self, weights: Tensor) -> None:
        self._keel.parameters.detach().copy_(self._fitting(weights).detach())

    @property
    def options(self) -> SimpleNamespace:
        """The run's `algo` section."""
        return self._keel.options

    def distribution(self, states: States, parameters: Tensor | None = None) -> Distribution:
        """The policy's, with any mask applied, over actions as the batch has them.

        Autograd can differentiate it twice.
        """
        weights = self.parameters if parameters is None else self._fitting(parameters)
        location, log_std = self._keel.learner.distribution(weights, states._native)
        is_one_choice = log_std is None and location.dim() == 2
        return to_torch(
            location, log_std, [len(states)], [] if is_one_choice else [location.shape[1]]
        )

    def value(self, states: States, critic: str = "") -> Tensor:
        return self._keel.learner.values(states._native, critic)

    def fit_value(self, states: States, returns: Tensor, critic: str = "") -> None:
        self._keel.unfitted.pop(critic, None)
        self._keel.learner.fit(states._native, returns, critic)

    def add_critic(self, name: str) -> None:
        """For `__init__`. It makes a further value function, such as a cost's."""
        self._keel.learner.add_critic(name)

    def estimate_advantages(
        self, batch: Batch, rewards: Tensor | None = None, critic: str = "", **options: Any
    ) -> Estimates:
        """GAE, for the batch's rewards or for any others.

        The critic is fitted to the returns: first, under `fit_value_first`, or else after `update`.
        """
        if not isinstance(batch, Batch):
            raise InputError("advantages need the whole batch; pick their rows afterwards")
        column = batch.rewards if rewards is None else rewards
        if not column.equal(self._keel.rewards.setdefault(critic, column)):
            raise InputError(
                "a critic can learn only one kind of reward; add the two up, or make another with "
                "add_critic, and pass its name as critic="
            )
        advantages, returns, metrics, is_fitted = self._keel.learner.estimate(
            column, critic, to_overrides(options)
        )
        if not is_fitted:
            self._keel.unfitted[critic] = batch, returns
        if not critic:
            self._keel.metrics.update(metrics)
        return Estimates(advantages, returns)

    def surrogate(self, advantages: Tensor, **options: Any) -> Surrogate:
        """For this update's batch, with the present policy as the old one."""
        self._keel.take_parameters()
        return Surrogate(_core.Surrogate(self._keel.learner, advantages, to_overrides(options)))

    def fisher_product(self, states: States, **options: Any) -> FisherProduct:
        """At the present parameters, which must not change while it is in use."""
        self._keel.take_parameters()
        return FisherProduct(
            _core.FisherProduct(self._keel.learner, states._native, to_overrides(options))
        )

    def conjugate_gradients(self, product: Callable[[Tensor], Tensor], b: Tensor) -> CgSummary:
        """`keel.conjugate_gradients`, with the run's options."""
        own = self.options
        return _natural_gradient.conjugate_gradients(
            product,
            b,
            iterations=own.cg_iterations,
            damping=own.cg_damping,
            tolerance=own.cg_tolerance,
            max_curvature=own.cg_max_curvature,
        )

    def line_search(
        self, direction: CgSummary, max_kl: float, measure: Callable[[Tensor], tuple[float, float]]
    ) -> StepSummary:
        """`keel.line_search` on the policy's parameters, with the run's options."""
        trials, shrink = self.options.line_search_trials, self.options.line_search_shrink
        return _natural_gradient.line_search(
            self.parameters, direction, max_kl, measure, trials=trials, shrink=shrink
        )

    @torch.no_grad()
    def mean_over_ranks(self, local: Tensor) -> Tensor:
        return self._keel.learner.mean_over_ranks(local)

    def _fitting(self, weights: Tensor) -> Tensor:
        if weights.shape != self.parameters.shape:
            shapes = [list(it.shape) for it in (self.parameters, weights)]
            raise InputError(f"the policy's weights have the shape {shapes[0]}, not {shapes[1]}")
        return weights
