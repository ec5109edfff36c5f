"""How a script's training ends early: by a signal, or by another MPI rank's failure."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

from keel import _core
from keel._errors import MemoryGrew
from keel._worker import STOP_SIGNALS


class StopSignals:
    """While it is entered, a signal has `save` called between epochs, and then takes effect."""

    def __init__(self, save: Callable[[], None]) -> None:
        self._save = save
        self._earlier: dict[int, Any] = {}
        self._waiting: list[int] = []
        self._busy = False
        self._process = os.getpid()

    def __enter__(self) -> "StopSignals":
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._earlier[number] = signal.signal(number, self._handle)
            if signal.getsignal(signal.SIGALRM) == signal.SIG_DFL:  # Or it is a script's timer.
                self._earlier[signal.SIGALRM] = signal.signal(signal.SIGALRM, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        if threading.current_thread() is threading.main_thread():
            for number, handler in self._earlier.items():
                if signal.getsignal(number) == self._handle:  # Or the loop has set its own.
                    signal.signal(number, handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """For an epoch. A second Ctrl-C does not wait for it."""
        self._busy = True
        try:
            yield
            if _core.any_rank(bool(self._waiting)):
                self._save()
                self._waiting = self._waiting or [signal.SIGTERM]  # Another rank's
        finally:  # A signal to the whole group may have broken the task, and is still the cause.
            self._busy = False
            waiting, self._waiting = self._waiting, []
            for number in waiting:
                self._deliver(number, None)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._process:  # A forked child has inherited this handler.
            signal.signal(number, self._earlier[number])
            signal.raise_signal(number)
            return
        if number == signal.SIGINT and number in self._waiting:
            self._waiting.clear()
            self._deliver(number, frame)
            return
        self._waiting.append(number)
        if not self._busy and _core.rank_count() == 1:  # Several ranks can only save together.
            with self.deferred():
                pass

    def _deliver(self, number: int, frame: FrameType | None) -> None:
        handler = self._earlier.get(number)
        if not callable(handler):
            raise SystemExit(128 + number)
        handler(number, frame)


@cache
def abort_ranks_on_uncaught_errors() -> None:
    """The other ranks would wait for this one for ever."""
    show = sys.excepthook

    def show_and_abort(*error: Any) -> None:
        show(*error)
        sys.stderr.flush()
        _core.abort_ranks()

    if _core.rank_count() > 1:
        sys.excepthook = show_and_abort


@contextmanager
def collectively() -> Iterator[None]:
    """For work that all ranks do together, which one cannot leave even if its error is caught."""
    try:
        yield
    except Exception as error:
        if _core.rank_count() > 1 and not isinstance(error, MemoryGrew):  # All ranks have that one.
            traceback.print_exc()
            _core.abort_ranks()
        raise
