"""A tensor simulator's own metrics, which stay on its device until an epoch ends."""

import math
from collections import defaultdict
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor


class Logs:
    """Each key's mean over the steps that had it."""

    def __init__(self) -> None:
        self._tensors: defaultdict[str, list[Tensor]] = defaultdict(list)
        self._numbers: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, entries: Any, prefix: str = "log") -> None:
        for key, value in entries.items() if isinstance(entries, Mapping) else ():
            name = f"{prefix}/{str(key).strip('/')}"
            if isinstance(value, Tensor):  # A copy, since the simulator may reuse it
                self._tensors[name].append(value.detach().flatten().to(torch.float32, copy=True))
            elif isinstance(value, Real | np.ndarray):
                self._numbers[name] += np.asarray(value).ravel().tolist()
            else:
                self.add(value, name)

    def take(self) -> dict[str, float]:
        for name, tensors in self._tensors.items():
            self._numbers[name] += torch.cat([it.to(tensors[0].device) for it in tensors]).tolist()
        finite = {name: [*filter(math.isfinite, values)] for name, values in self._numbers.items()}
        self._tensors.clear()
        self._numbers.clear()
        return {name: math.fsum(values) / len(values) for name, values in finite.items() if values}
