"""Passes the extension module's warnings on to Python's."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from keel import _core


@contextmanager
def forwarded_warnings() -> Iterator[None]:
    """They point to the line that called the function which has this block."""
    try:
        yield
    finally:
        for message in _core.take_warnings():
            warnings.warn(message, RuntimeWarning, stacklevel=4)
