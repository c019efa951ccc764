"""The tables of samples in a Firefox Profiler file."""

from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

from aps5conv.api import Profile
from aps5conv_plugins.outputs.viewers.firefox_tables import table
from aps5conv_plugins.viewer_notes import DECIMALS_OF_A_TIME

_WEIGHT_TYPES = {"nanoseconds": "tracing-ms", "bytes": "bytes"}


class SampleTables:
    def __init__(self, profile: Profile, row_per_sample: bool) -> None:
        self._unit, self._row_per_sample = profile.unit, row_per_sample
        self._interval = _interval(profile)
        # The viewer fills the time between two samples, unless it is told how much of it the thread ran.
        only_while_running = all(thread.never_waits for thread in profile.threads)
        self._has_gaps = profile.clock is not None and profile.unit.is_time and only_while_running

    def meta(self) -> dict[str, Any]:
        meta: dict[str, Any] = {"interval": self._interval}
        if self._has_gaps:
            meta["sampleUnits"] = {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "\N{MICRO SIGN}s"}
        return meta

    def untimed(self, counts: Mapping[int, int]) -> dict[str, Any]:
        """`counts` are by node."""
        if not counts:  # The viewer cannot summarise a thread without rows.
            return table(stack=[None], timeDeltas=0) | self._weights([]) | {"weight": [0]}
        nodes = sorted(counts)
        own = [counts[node] for node in nodes]
        if self._row_per_sample:
            nodes = list(chain.from_iterable(map(repeat, nodes, own)))
        steps = [self._interval] * len(nodes) if self._row_per_sample else list(map(self._milliseconds, own))
        return table(stack=nodes, timeDeltas=[0, *steps][:-1]) | self._weights(own)

    def timed(self, rows: list[tuple[float, int, int]], ticks_a_second: float | None) -> dict[str, Any]:
        """Each row is a time, a node and a count. Merged recordings may differ in their rates."""
        rows.sort()
        counts = [count for _, _, count in rows]
        times = [round(time, DECIMALS_OF_A_TIME) for time, _, _ in rows]
        columns = table(stack=[node for _, node, _ in rows], time=times) | self._weights(counts)
        if self._has_gaps:
            microseconds = {count: self._microseconds_run(count, ticks_a_second) for count in set(counts)}
            columns["threadCPUDelta"] = list(map(microseconds.__getitem__, counts))
        return columns

    def _weights(self, counts: list[int]) -> dict[str, Any]:
        weights = None if self._row_per_sample else list(map(self._weight, counts))
        return {"weight": weights, "weightType": _WEIGHT_TYPES.get(self._unit.name, "samples")}

    def _weight(self, count: int) -> float:
        number = self._unit.number(count)
        return number / 1e6 if self._unit.name == "nanoseconds" else number

    def _microseconds_run(self, count: int, ticks_a_second: float | None) -> int:
        ms = 1000 * count / ticks_a_second if ticks_a_second else self._milliseconds(count)
        return max(1, round(1000 * ms))

    def _milliseconds(self, count: int) -> float:
        """The room that a row takes on the timeline."""
        if self._unit.name == "nanoseconds":
            return self._weight(count)
        return self._weight(count) * self._interval if self._unit.name == "samples" else self._interval


def _interval(profile: Profile) -> float:
    """The milliseconds that a weight of one sample stands for, or else 1."""
    clock, unit = profile.clock, profile.unit
    if unit.name != "samples":
        return 1
    ms_a_count = profile.sampling.interval_ms
    if not ms_a_count and clock and clock.is_continuous and (ticks := max(t.ticks for t in profile.threads)):
        ms_a_count = 1000 * (clock.end_s - clock.start_s) / ticks
    return ms_a_count * unit.count(1) if ms_a_count else 1
