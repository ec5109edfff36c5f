"""Reports the keys of env.costs and env.info that a task never gives."""

import warnings
from typing import Any

from keel._simulator import Outcome, Simulator
from keel._spaces import Rows

PATIENCE = 10_000  # Steps before a first report, since a key may be set only on rare events
LISTED = 50  # A task may make up new keys for ever.


class AbsentKeys:
    """What all the simulators of one task have yet to give."""

    def __init__(self) -> None:
        self.options: dict[str, str] = {}  # For each key, the option that names it
        self._seen: set[Any] = set()
        self._steps = self._reported_steps = 0

    def note(self, outcome: Outcome) -> None:
        keys = outcome.info_keys
        self._seen |= keys if len(self._seen) < LISTED else keys & self.options.keys()
        self._steps += len(outcome.rewards)
        is_due = self._steps >= PATIENCE and not self._reported_steps
        if is_due and (outcome.terminated.any() or outcome.truncated.any()):
            self.report()

    def report(self) -> None:
        if self._steps == self._reported_steps:
            return
        self._reported_steps = self._steps
        for key in sorted(self.options.keys() - self._seen):
            warnings.warn(
                f"{self.options[key]} names {key!r}, but none of {self._steps:,} steps had it in "
                f"its info; they had {sorted(map(str, self._seen))}. It has counted as 0"
                + (", so a limit on it has not acted" if self.options[key] == "env.costs" else ""),
                RuntimeWarning,
                stacklevel=1,
            )

    __del__ = report  # For a command, whose run ends without a call to Python


class Watched:
    """A simulator whose steps are noted in `absent`."""

    def __init__(
        self, simulator: Simulator, absent: AbsentKeys, costs: list[str], info: list[str]
    ) -> None:
        absent.options = dict.fromkeys(info, "env.info") | dict.fromkeys(costs, "env.costs")
        self.same_step = simulator.same_step
        self.reset, self.restart = simulator.reset, simulator.restart
        self._step = simulator.step
        self._absent = absent

    def step(self, actions: Rows) -> Outcome:
        outcome = self._step(actions)
        self._absent.note(outcome)
        return outcome
