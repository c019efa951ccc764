"""Gives a capture its threads, once a reader has their samples as columns."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

from aps5conv.api import Capture, CaptureBuilder, Clock, Sampling, Source, Stack, Thread, Timed, Unit
from aps5conv_plugins.inputs.json_profiles import checked

TIME = Unit(name="nanoseconds")
BYTES = Unit(name="bytes", is_time=False)
NANOSECONDS_IN = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}

_LATEST_S = 10**9


class Threads:
    """Each that a file lists stays one, in the file's order, though ids are reused and names repeated."""

    def __init__(self, builder: CaptureBuilder) -> None:
        self._builder = builder
        self.all: list[Thread] = []

    def new(self, tid: Any = None, name: str = "", pid: Any = None, process: str = "", source: str = "") -> Thread:
        # A builder cleans the names, and one of its own keeps the thread from being joined with another.
        thread = CaptureBuilder().thread(
            checked.id_of(tid), name, source=source, pid=checked.id_of(pid), process=process
        )
        self.all.append(thread)
        return thread

    def add_untimed(self, thread: Thread, rows: Iterable[tuple[Stack, int]]) -> None:
        thread.stacks = added_up(rows)
        thread.total = sum(thread.stacks.values())

    def add_instants(
        self,
        thread: Thread,
        seconds: Sequence[float],
        stack_ids: Sequence[int],
        stacks: Sequence[Stack],
        counts: Sequence[int] | None,
        *,
        are_waiting: bool = False,
    ) -> None:
        """Without `counts`, each row is one sample. Rows with an empty stack or no count are left out."""
        if not all(stacks) or not all(counts or ()):
            kept = [row for row, stack_id in enumerate(stack_ids) if stacks[stack_id] and (not counts or counts[row])]
            seconds, stack_ids = [seconds[row] for row in kept], [stack_ids[row] for row in kept]
            counts = counts and [counts[row] for row in kept]
        if not are_waiting:
            self._builder.add_instants(thread, seconds, stack_ids, stacks, counts)
            return
        for second, stack_id, count in zip(seconds, stack_ids, counts or repeat(1), strict=False):
            self._builder.add(thread, Timed(second, second, stacks[stack_id], count, "waiting"))

    def build(self, unit: Unit, interval_ms: float | None = None, clock: Clock | None = None) -> Capture:
        if clock and not -_LATEST_S < clock.start_s <= clock.end_s < _LATEST_S:
            raise checked.DamagedError(f"its times go from {clock.start_s:g} s to {clock.end_s:g} s")
        capture = self._builder.build(Sampling(interval_ms=interval_ms), clock=clock, unit=unit)
        return replace(capture, threads=[thread for thread in self.all if thread.stacks] or capture.threads)

    def set_rate(self, unit: Unit, interval_ms: float | None) -> None:
        """For a file with a clock. A thread may have paused, so its rate cannot be told from its total."""
        rate = None
        if unit.name == "nanoseconds":
            rate = 1e9
        elif unit.is_time and interval_ms:
            rate = 1000 / interval_ms
        for thread in self.all:
            thread.ticks_a_second = rate if rate and rate < 1e15 else None


def added_up(rows: Iterable[tuple[Stack, int]]) -> dict[Stack, int]:
    """Without the rows that have no stack or no count."""
    counts: dict[Stack, int] = {}
    for stack, count in rows:
        if stack and count:
            counts[stack] = counts.get(stack, 0) + count
    return counts


def weights_of(values: Any, source: Source) -> list[float]:
    weights = checked.numbers(values, "a weight")
    if min(weights, default=0) < 0:
        raise source.error(None, "it has negative weights, as a difference does", "use aps5conv diff BEFORE AFTER")
    return weights


def interned(keys: Sequence[Any]) -> tuple[list[int], list[Any]]:
    """Each key's index among the different ones, and those."""
    index_of = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    return list(map(index_of.__getitem__, keys)), list(index_of)
