"""The pieces of a natural gradient step, for any PyTorch loop."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import Tensor

from keel import _core
from keel._errors import InputError


class HessianVectorProduct:
    """Multiplies by the Hessian of `function()`, a scalar, with respect to `parameters`.

    >>> with keel.HessianVectorProduct(kl, module.parameters()) as hessian:
    ...     step = keel.conjugate_gradients(hessian, gradient, damping=0.1).solution

    It is the only owner of the autograd graph, which it frees when the block ends, also after an
    exception. The parameters must not change until then. Their `.grad` is never touched.

    It calls `function` once, or three times to check a custom `torch.autograd.Function` in it. If
    that one's second derivative would be wrong, it raises `keel.Error`.
    """

    def __init__(self, function: Callable[[], Tensor], parameters: Iterable[Tensor]) -> None:
        listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
        self._hessian = _core.HessianVectorProduct(function, listed)

    def __call__(self, vector: Tensor) -> Tensor:
        """The product, detached. Both are flat, with the parameters joined in order."""
        return self._hessian.multiply(vector)

    def __enter__(self) -> "HessianVectorProduct":
        return self

    def __exit__(self, *exception: object) -> None:
        self._hessian.release()


class CgSummary(NamedTuple):
    solution: Tensor
    curvature: float
    """xᵀ (A + damping I) x. TRPO's step is x times sqrt(2 max_kl / curvature)."""
    residual: float
    """Relative to |b|."""
    iterations: int
    non_positive_curvature: bool
    """Whether it stopped early for that reason. `solution` is then the iterate before."""


def conjugate_gradients(
    product: Callable[[Tensor], Tensor],
    b: Tensor,
    *,
    iterations: int = 15,
    damping: float = 0.1,
    tolerance: float = 1e-6,
    max_curvature: float | None = None,
) -> CgSummary:
    """Solves (A + damping I) x = b for a flat `b`, where `product(v)` is A v and A is symmetric.

    It stops early once the relative residual is down to `tolerance`, or the summary's `curvature`
    is up to `max_curvature`.
    """
    if b.dim() != 1 or not b.is_floating_point():
        raise InputError(f"b must be a flat tensor of floats, not {b.dtype} {list(b.shape)}")
    if iterations < 1 or not 0 <= damping < math.inf or not 0 <= tolerance <= 1:
        raise InputError("iterations must be 1 or more, damping 0 or more, and tolerance 0 to 1")
    return CgSummary(
        *_core.conjugate_gradients(product, b, iterations, damping, tolerance, max_curvature)
    )


class StepSummary(NamedTuple):
    accepted: bool
    """If not, the parameters are exactly as they were, and the last two are 0."""
    backtracks: int
    improvement: float
    kl: float


def line_search(
    parameters: Tensor,
    direction: CgSummary,
    max_kl: float,
    measure: Callable[[Tensor], tuple[float, float]],
    *,
    trials: int = 10,
    shrink: float = 0.8,
) -> StepSummary:
    """TRPO's search, which changes the flat `parameters` in place.

    It starts from the step whose KL divergence should be `max_kl`, and shortens that until
    `measure(candidate)` gives an improvement above 0 and a KL divergence within the limit.
    """
    if not max_kl > 0 or trials < 1 or not 0 < shrink <= 1:
        raise InputError(
            "max_kl must be above 0, trials 1 or more, and shrink above 0 and at most 1"
        )
    solution, curvature = direction.solution, direction.curvature
    return StepSummary(
        *_core.line_search(parameters, solution, curvature, max_kl, measure, trials, shrink)
    )
