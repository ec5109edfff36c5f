"""The `keel` command: the C++ launcher, with Python's tasks added."""

import signal
import sys

from keel import _core
from keel._tasks import Tasks


def main() -> int:
    # The launcher handles these as it does without Python.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.path.append("")  # For gym:MODULE:ID and python:MODULE:FUNCTION.
    registry = _core.Registry(Tasks(), None, None)
    return _core.launch(registry, ["keel", *sys.argv[1:]], [sys.executable, "-m", "keel"])


if __name__ == "__main__":
    sys.exit(main())
