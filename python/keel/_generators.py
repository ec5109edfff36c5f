"""Random streams for tasks that draw from other generators than their `np_random`."""

import gc
import random
from typing import Any

import numpy as np
import torch
from numpy.random import mtrand


class GlobalGenerators:
    """Within it, `np.random` and `random` draw from streams of their own, not the program's."""

    def seed(self, seed: int) -> None:
        self._numpy: Any = np.random.MT19937(seed)
        self._python = random.Random(seed).getstate()

    def __enter__(self) -> None:
        numpy = mtrand.get_bit_generator()
        mtrand.set_bit_generator(self._numpy)
        self._numpy = numpy
        python = random.getstate()
        random.setstate(self._python)
        self._python = python

    def __exit__(self, *exception: object) -> None:
        self.__enter__()


def seed_globals(seed: int) -> None:
    """For a worker, which has the process to itself."""
    mtrand.set_bit_generator(np.random.MT19937(seed))
    random.seed(seed)
    torch.default_generator.manual_seed(seed)


def branch_inherited_generators(seed: int) -> None:
    """Or every fork would repeat the draws of such as a module's `rng = default_rng()`."""
    for item in gc.get_objects():
        kind = type(item)  # isinstance would wake lazy proxies.
        if issubclass(kind, np.random.BitGenerator):
            item.state = kind([seed, item.random_raw()]).state
        elif kind is random.Random:
            item.seed(seed << 64 | item.getrandbits(64))
