"""Counts Python's live tensors by the line of the user's code that made each."""

import ctypes
import gc
import sys
import sysconfig
import tracemalloc
import weakref
from collections import Counter
from pathlib import Path

import torch

LIBRARIES = (str(Path(torch.__file__).parent), str(Path(__file__).parent), "<frozen")
FRAMES = 32


def is_users(file: str) -> bool:
    in_standard_library = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
    return not in_standard_library and not file.startswith(LIBRARIES)


def origin(item: object) -> list[tuple[str, int]]:
    """The files and lines of the calls that made it, outermost first."""
    if sys.version_info >= (3, 12):
        frames = tracemalloc.get_object_traceback(item) or ()
        return [(frame.filename, frame.lineno) for frame in frames]
    # Python 3.11 looks for the object's block without the pointers in front of its GC header.
    managed_dict, header_bytes = 1 << 4, 16
    block = id(item) - header_bytes * (2 if type(item).__flags__ & managed_dict else 1)
    look_up = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_uint, ctypes.c_size_t)
    return list(
        reversed(look_up(("_PyTraceMalloc_GetTraceback", ctypes.pythonapi))(0, block) or ())
    )


class Census:
    """Sees the tensors made while it lives, which slows Python down."""

    def __init__(self) -> None:
        if not tracemalloc.is_tracing():
            tracemalloc.start(FRAMES)
            weakref.finalize(self, tracemalloc.stop)
        self._counts: Counter[str] = Counter()

    def growth(self) -> Counter[str]:
        """How many more tensors each "file:line" has alive than at the last call."""
        counts: Counter[str] = Counter()
        objects = gc.get_objects()
        # isinstance would be slow while tracing, and would wake lazy modules.
        kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, torch.Tensor)}
        for item in objects:
            if type(item) in kinds:
                lines = [f"{file}:{line}" for file, line in origin(item) if is_users(file)]
                counts.update(lines[-1:])
        before, self._counts = self._counts, counts
        return counts - before
