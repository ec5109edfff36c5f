"""A memory regression test for pytest."""

from collections.abc import Callable

import torch

from keel._errors import InputError, MemoryGrew
from keel._guard import FIRST_CHECKED_EPOCH, MemoryGuard


def assert_constant_memory(
    step: Callable[[], object], device: str | torch.device = "cpu", *, repeats: int = 15
) -> None:
    """Fails if calling `step` again and again keeps tensors, or makes the heap grow steadily.

    >>> def test_an_update_keeps_nothing():
    ...     keel.testing.assert_constant_memory(agent.update)

    The first two calls are the warm-up. The default `repeats` shows a heap that grows by 1 MB a
    call, and 200 shows 10 KB.
    """
    __tracebackhide__ = True
    if repeats < FIRST_CHECKED_EPOCH:
        raise InputError(f"repeats is {repeats}; the first check is in call {FIRST_CHECKED_EPOCH}")
    guard = MemoryGuard(device, heap="assert", trace=True)
    try:
        for _ in range(repeats):
            step()
            guard.end_epoch()
    except MemoryGrew as alarm:
        raise AssertionError(str(alarm)) from None
    finally:
        del guard  # A traceback would keep it tracing.
