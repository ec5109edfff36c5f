"""Words what a watch has found, and says whether that stops the run."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import torch

from keel import _core
from keel._memory.census import Amounts
from keel._memory.explain import Explanation
from keel._memory.outside import Outside
from keel._memory.streaks import RISES, Kind
from keel._memory.watch import Growth, Watch

DETACH = "Keep .item() or .detach() of it instead, so that its autograd graph is freed."
ITEM = "To log a number, keep .item() of it, which is no tensor."
GRADIENT = "Its .grad keeps a graph. Use torch.autograd.grad, or set .grad to None after each step."


class Alarm(NamedTuple):
    message: str
    fatal: bool


def amounts_text(amounts: Amounts) -> str:
    def counted(count: float, noun: str) -> str:
        number = f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
        return f"{number} {noun}" + "s" * (number != "1")

    size = _core.format_bytes(amounts.tensor_bytes)
    parts = [
        amounts.tensors > 0 and f"{counted(amounts.tensors, 'tensor')} ({size})",
        amounts.tensors <= 0 < amounts.tensor_bytes and size,
        amounts.nodes > 0 and counted(amounts.nodes, "autograd node"),
        amounts.object_bytes > 0 and _core.format_bytes(amounts.object_bytes),
    ]
    return " and ".join(part for part in parts if part)


def rate_text(rate: Amounts, tick: str) -> str:
    """`tick` is "an epoch" or "a step"."""
    ticks = round(1 / rate.tensors) if 0 < rate.tensors < 1 else 1
    gain = amounts_text(Amounts._make(amount * ticks for amount in rate))
    return f"{gain} {tick}" if ticks == 1 else f"{gain} every {ticks:,} {tick.split()[1]}s"


def by_holder(growths: Iterable[Growth], as_rates: bool) -> list[tuple[Explanation, Amounts]]:
    gains: dict[Explanation, list[Amounts]] = defaultdict(list)
    for streak, explanation in growths:
        epochs, gain = streak.gain()
        rate = Amounts._make(amount / epochs for amount in gain)
        gains[explanation].append(rate if as_rates else gain)
    return [(explanation, Amounts.total(parts)) for explanation, parts in gains.items()]


def line_texts(explanation: Explanation) -> list[str]:
    made = [
        f"{'called from' if i else 'made at'} {it.with_source()}"
        for i, it in enumerate(explanation.made)
    ]
    return made + [f"kept at {line.with_source()}" for line in explanation.kept]


def report(leaks: Iterable[Growth], tick: str, how_to_bound: str) -> str:
    """`how_to_bound` has a {} for a buffer's name."""
    lines = []
    for explanation, rate in by_holder(leaks, as_rates=True):
        advice = [GRADIENT if explanation.is_gradient else DETACH] * (rate.nodes > 0)
        advice += [ITEM] * (DETACH not in advice and 0 < rate.tensor_bytes <= 8 * rate.tensors)
        if explanation.name and how_to_bound and rate._replace(nodes=0) != Amounts():
            advice.append(
                f"If it stops at a limit, name it with {how_to_bound.format(explanation.name)}."
            )
        lines.append(f"\n  {explanation.holder}, gains {rate_text(rate, tick)}")
        lines += [f"\n    {line}" for line in line_texts(explanation) + advice]
    return "".join(lines)


def main_leaks(watch: Watch) -> list[Growth]:
    """One for each key. More tensors also mean more bytes and objects, and perhaps more nodes."""
    first: dict[tuple[str, ...], Growth] = {}
    for kind in Kind:
        for (key, own_kind), leak in watch.leaks.items():
            if own_kind is kind:
                first.setdefault(key, leak)
    of_tensors = {
        it.explanation.holder for it in first.values() if it.streak.kind is not Kind.OBJECTS
    }
    return [
        it
        for it in first.values()
        if it.streak.kind is not Kind.OBJECTS or it.explanation.holder not in of_tensors
    ]


class Alarms:
    """Its first epoch is the last one of the warm-up."""

    def __init__(
        self,
        device: torch.device,
        check: str,
        heap: str,
        bounded: Collection[str],
        how_to_bound: str,
        trace: bool | None = None,
    ) -> None:
        self.watch = Watch(device, bounded, check == "exact", trace)
        self.outside = Outside(device)
        self._epochs = 0
        self._first_alarm: int | None = None
        self._check = check
        self._heap = heap
        self._how_to_bound = "" if check == "exact" else how_to_bound
        self._told: set[str] = set()
        self._noticed: set[str] = set()

    def end_epoch(self, epoch: int) -> list[Alarm]:
        if self._check == self._heap == "off":
            self.watch.gauges.read()
            return []
        self._epochs += 1
        before = self.watch.totals
        self.watch.end_epoch(epoch, always_look=self._check == "exact")
        headline = f"memory grew in epoch {epoch}"
        new = [it for it in main_leaks(self.watch) if it.streak.rises[-1].epoch == epoch]
        tensors = self._report(
            [it for it in new if it.streak.kind is not Kind.OBJECTS], self._check
        )
        if self._check == "exact" and before and self.watch.totals not in (before, None):
            tensors = tensors or self._describe_change(before)
        objects = self._report([it for it in new if it.streak.kind is Kind.OBJECTS], self._heap)
        if self._heap != "off":
            objects += "".join(f"\n  {it}" for it in self.outside.end_epoch(epoch, "an epoch"))
        alarms = [
            Alarm(f"{headline}:{text}", check != "warn")
            for text, check in ((tensors, self._check), (objects, self._heap))
            if text
        ]
        if any(alarm.fatal for alarm in alarms):
            self.watch.pause_tracing()
        self._first_alarm = self._first_alarm or (epoch if alarms else None)
        return alarms + (self._notices() if self._check in ("assert", "warn") else [])

    def summary(self) -> str:
        if self._first_alarm:
            return f"a leak was reported in epoch {self._first_alarm}"
        if self._epochs <= (1 if self._check == "exact" else RISES):
            return "not checked" + (": there were too few epochs" if self._epochs else "")
        return f"no growth recurred in the {self._epochs - 1:,} epochs after warm-up"

    def _report(self, leaks: list[Growth], check: str) -> str:
        if check == "off":
            return ""
        if check == "warn":
            leaks = [leak for leak in leaks if leak.explanation.holder not in self._told]
            self._told |= {leak.explanation.holder for leak in leaks}
        return report(leaks, "an epoch", self._how_to_bound)

    def _describe_change(self, before: tuple[Amounts, int]) -> str:
        states = (before, self.watch.totals or before)
        texts = [
            f"{held.tensors:,} tensors, {held.nodes:,} autograd nodes and {size:,} allocated bytes"
            for held, size in states
        ]
        return f"\n  it changed from {texts[0]} to {texts[1]}"

    def _notices(self) -> list[Alarm]:
        rises = [it for it in self.watch.single_rises if it.explanation.holder not in self._noticed]
        if not rises:
            return []
        self._noticed |= {rise.explanation.holder for rise in rises}
        epoch = rises[0].streak.rises[0].epoch
        lines = [f"memory rose once, by epoch {epoch}, which is fine unless it recurs:"]
        for explanation, gain in by_holder(rises, as_rates=False):
            lines.append(f"  {explanation.holder}, gained {amounts_text(gain)}")
            lines += [f"    {line}" for line in line_texts(explanation)]
        return [Alarm("\n".join(lines), False)]
