"""Which of the values in another program's samples to count, and in what unit."""

from collections import Counter
from typing import Any, NamedTuple

from aps5conv.api import Context, Source, Unit

_NANOSECONDS_IN = {
    **dict.fromkeys(("nanosecond", "ns"), 1),
    **dict.fromkeys(("microsecond", "us"), 10**3),
    **dict.fromkeys(("millisecond", "ms"), 10**6),
    **dict.fromkeys(("second", "sec", "s"), 10**9),
    **dict.fromkeys(("hour", "hr"), 3600 * 10**9),
}
_BYTES_IN = {
    **dict.fromkeys(("byte", "b"), 1),
    **dict.fromkeys(("kilobyte", "kbyte", "kb"), 1 << 10),
    **dict.fromkeys(("megabyte", "mbyte", "mb"), 1 << 20),
    **dict.fromkeys(("gigabyte", "gbyte", "gb"), 1 << 30),
}
_PROCESSOR_TIMES = ("cpu", "cpu-time", "cpu_time")
# A time under another name, such as a mutex profile's `delay`, is not time that the code itself took.
_TIMES_OF_CODE = (*_PROCESSOR_TIMES, "wall", "time", "wall-time", "wall_time")


class Values(NamedTuple):
    counts: list[int]
    """For each sample."""
    unit: Unit
    interval_ms: float | None = None
    is_processor_time: bool = False
    """Whether a thread counts only while it runs."""

    @property
    def counts_a_second(self) -> float | None:
        if self.unit.name == "nanoseconds":
            return 1e9
        return 1000 / self.interval_ms if self.interval_ms else None


def choose_values(source: Source, message: Any, strings: list[str], context: Context) -> Values:
    """Those that pprof shows by default. A time that is only samples times one period is read as those samples."""
    types = [(strings[each.type], strings[each.unit]) for each in message.sample_type]
    names = _numbered_where_repeated([name for name, _ in types])
    default = strings[message.default_sample_type]
    if default not in names:
        default = names[-1]
    period_ns = max(0, message.period) * _NANOSECONDS_IN.get(_singular(strings[message.period_type.unit]), 0)
    interval_ms = period_ns / 1e6 or None

    def values_of(name: str) -> Values:
        column = names.index(name)
        unit, factor = _unit(*types[column])
        measured = strings[message.period_type.type] if unit.is_samples else unit.of
        counts = [sample.value[column] * factor for sample in message.sample]
        return Values(counts, unit, is_processor_time=unit.is_time and measured in _PROCESSOR_TIMES)

    if context.settings.value is None and period_ns and default in _TIMES_OF_CODE:
        times, unit, _, is_processor_time = values_of(default)
        if unit.name == "nanoseconds" and not any(time % period_ns for time in times):
            periods = [time // period_ns for time in times]
            if ("samples", "count") not in types or values_of("samples").counts == periods:
                return Values(periods, Unit(), interval_ms, is_processor_time)
    values = values_of(source.choose_value(names, default))
    if values.unit.is_samples and interval_ms:
        times_agree = all(
            [count * period_ns for count in values.counts] == values_of(name).counts
            for name in names
            if name in _TIMES_OF_CODE
        )
        return values._replace(interval_ms=interval_ms if times_agree else None)
    return values


def _numbered_where_repeated(names: list[str]) -> list[str]:
    """So that each column can be chosen: `cpu`, `cpu#2`."""
    uses = Counter[str]()
    numbered = []
    for name in names:
        uses[name] += 1
        numbered.append(name if uses[name] == 1 else f"{name}#{uses[name]}")
    return numbered


def _unit(name: str, word: str) -> tuple[Unit, int]:
    """Our unit, and how many of it the file's unit is."""
    if (name, word) == ("samples", "count"):
        return Unit(), 1
    if factor := _NANOSECONDS_IN.get(_singular(word)):
        return Unit(name="nanoseconds", of=name, is_time=name in _TIMES_OF_CODE), factor
    if factor := _BYTES_IN.get(_singular(word)):
        return Unit(name="bytes", of=name, is_time=False), factor
    return Unit(name=word or "count", of=name, is_time=False), 1


def _singular(word: str) -> str:
    return word.lower().removesuffix("s") if len(word) > 2 else word.lower()
