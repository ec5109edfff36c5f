"""Keel's memory guard, for any PyTorch loop."""

import gc
import warnings
from collections import Counter

import torch

from keel import _core
from keel._census import Census
from keel._errors import InputError, MemoryGrew
from keel._warnings import forwarded_warnings

FIRST_CHECKED_EPOCH = 3


class MemoryGuard:
    """Checks that tensor memory stays exactly constant after two epochs, and that the heap is flat.

    >>> guard = keel.MemoryGuard("cuda")
    >>> for epoch in range(100):
    ...     train_one_epoch()
    ...     guard.end_epoch()  # raises keel.MemoryGrew

    `check`, for tensors, and `heap` are each "assert", "warn" or "off". To name the line that
    leaks, it traces Python's allocations, which is slow. It does so for the first three epochs, or
    always with `trace=True`, or never with `trace=False`.
    """

    def __init__(
        self,
        device: str | torch.device = "cpu",
        *,
        check: str = "assert",
        heap: str = "warn",
        trace: bool | None = None,
    ) -> None:
        try:
            device = torch.empty(0, device=device).device  # This gives "cuda" its index.
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"the device {device} cannot be used: {error}") from error
        gc.collect()
        with forwarded_warnings():
            self._guard = _core.MemoryGuard(str(device), check, heap)
        self._check = check
        self._trace = trace
        self._census = None if trace is False or check == "off" else Census()
        self._last_growth: Counter[str] = Counter()
        self._epoch = 0

    def end_epoch(self) -> dict[str, float]:
        """Returns `memory_allocated`, `memory_peak`, `rss` and `heap`, in bytes."""
        self._epoch += 1
        growth = self._census.growth() if self._census else Counter()
        readings, alarms = self._guard.end_epoch(self._epoch)
        # Views, such as those in a state_dict(), take no new bytes. They count if they pile up.
        steady, self._last_growth = growth & self._last_growth, growth
        if steady and self._epoch == FIRST_CHECKED_EPOCH and not alarms:
            message = f"memory grew in epoch {self._epoch}: tensors pile up, with no new bytes"
            alarms = [(message, self._check == "assert", False)]
        if self._census:
            hint = "".join(
                f"\n  {line} made {n} that are still alive" for line, n in growth.items()
            )
        else:
            hint = "; MemoryGuard(trace=True) names the line"
        if self._epoch >= FIRST_CHECKED_EPOCH and not self._trace:
            self._census = None
        for message, fatal, about_heap in alarms:
            message += "; look for a kept loss that lacks .detach()" if about_heap else hint
            if fatal:
                raise MemoryGrew(message, self._epoch, readings)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return readings

    def summary(self) -> str:
        """What has been checked so far, and what was found."""
        return self._guard.summary()
