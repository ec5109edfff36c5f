"""Counts Python's live tensors by the line of the user's code that made each."""

import gc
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
                frames = tracemalloc.get_object_traceback(item) or ()
                lines = [str(frame) for frame in frames if is_users(frame.filename)]
                counts.update(lines[-1:])
        before, self._counts = self._counts, counts
        return counts - before
