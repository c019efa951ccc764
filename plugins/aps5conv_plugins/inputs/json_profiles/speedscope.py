"""speedscope's own format, as other programs write it. Each of its profiles is a thread."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from aps5conv.api import Capture, CaptureBuilder, Context, Source, Stack, Thread, Unit
from aps5conv_plugins.inputs.json_profiles import checked, speedscope_ours
from aps5conv_plugins.inputs.json_profiles.names import Definition, Names
from aps5conv_plugins.inputs.json_profiles.rows import BYTES, NANOSECONDS_IN, TIME, Threads, weights_of
from aps5conv_plugins.inputs.json_profiles.spans import Pairing, Pieces, Sweep, add_pieces
from aps5conv_plugins.inputs.json_profiles.tree import Budget

_VALUE_OF = {"none": "samples", "bytes": "bytes"} | dict.fromkeys(NANOSECONDS_IN, "time")
_PY_SPY_THREAD = re.compile(r'(?:Process (?P<pid>\d+) )?Thread (?P<tid>\d+|0x[0-9A-Fa-f]{1,16}) "(?P<name>.*)"')
# An event may go back in time by this share of its profile, which is taken for rounding.
_ROUNDING = 1e-3


def read(root: Any, source: Source, context: Context) -> Capture:
    if root.get("exporter") == "aps5conv":
        if speedscope_ours.was_sampled_only_at_times(root) and context.settings.wants_frames:
            context.warn(f"{source.name} was sampled only at times, so its milliseconds a frame are too high")
        return speedscope_ours.read(root, source)
    profiles = root["profiles"]
    for profile in profiles:
        for key, known in (("type", ("sampled", "evented")), ("unit", _VALUE_OF)):
            if profile[key] not in known:
                problem = f"a profile's {key} is {profile[key]!r:.40}, which aps5conv does not read"
                raise source.error(None, problem, "open it in speedscope, and export it from there")
    if str(root.get("exporter")).startswith("speedscope@"):  # It may have been ours.
        profiles = speedscope_ours.without_repeats(profiles)
    value_of_each = _values(profiles)
    values = list(dict.fromkeys(value_of_each)) or ["samples"]
    interval_ms = _interval_ms([profile for profile in profiles if profile["unit"] in NANOSECONDS_IN], root)
    if interval_ms and values == ["time"]:
        value = source.choose_value(["samples", "time"], "samples")
    else:
        value, interval_ms = source.choose_value(values, values[0]), None
        profiles = [profile for profile, own in zip(profiles, value_of_each, strict=True) if own == value]
    _note_if_pauses_may_be_missing(root, source, context)
    reader = _Reader(root["shared"]["frames"], root.get("exporter"), source)
    if value == "samples" and interval_ms:
        return reader.of_equal_samples(profiles, interval_ms)
    return reader.of_weights(profiles, "time" if value == "wall" else value)


def _values(profiles: list[Any]) -> list[str]:
    """What each one measures. With `--full`, Austin has both the processor time and the wall time of each thread."""
    names = [checked.text(profile.get("name")) for profile in profiles]
    has_processor_time = any(name.startswith("CPU time profile for ") for name in names)
    return [
        "wall" if has_processor_time and name.startswith("Wall time profile for ") else _VALUE_OF[profile["unit"]]
        for profile, name in zip(profiles, names, strict=True)
    ]


def _note_if_pauses_may_be_missing(root: Any, source: Source, context: Context) -> None:
    """The file does not say which options py-spy had."""
    if context.settings.wants_frames and str(root.get("exporter")).startswith("py-spy"):
        context.note(f"{source.name}: milliseconds a frame are too high, unless py-spy recorded it with --idle")


class _Reader:
    def __init__(self, frames: list[Any], exporter: Any, source: Source) -> None:
        self._source, self._builder = source, CaptureBuilder()
        self._threads, self._sweep = Threads(self._builder), Sweep(Budget(source))
        definitions = [_definition(frame, exporter) for frame in frames]
        names = Names(self._builder, definitions)

        @cache
        def location(index: Any) -> int:
            return names.location(checked.item(definitions, index, "frame"), checked.line(frames[index].get("line")))

        self._location = location
        self._stack = cache(lambda indexes: tuple(map(location, indexes)))

    def of_equal_samples(self, profiles: list[Any], interval_ms: float) -> Capture:
        for profile in profiles:
            self._threads.add_untimed(self._thread(profile), ((stack, 1) for stack, _ in self._samples(profile)))
        return self._threads.build(Unit(), interval_ms)

    def of_weights(self, profiles: list[Any], value: str) -> Capture:
        unit = {"time": TIME, "bytes": BYTES}.get(value) or Unit.fitting(self._every_weight(profiles))
        pieces: dict[Thread, Pieces] = {}
        for profile in profiles:
            thread, scale = self._thread(profile), NANOSECONDS_IN.get(profile["unit"], 10**unit.decimals)
            if profile["type"] == "evented":
                pieces[thread] = self._pieces(profile, scale)
            else:
                weighted = ((stack, round(weight * scale)) for stack, weight in self._samples(profile))
                self._threads.add_untimed(thread, weighted)
        # Samples have an order, but no times: a recorder leaves out those in which nothing ran.
        if unit != TIME or len(pieces) < len(profiles):
            for thread, own in pieces.items():
                self._threads.add_untimed(thread, own.totals())
            return self._threads.build(unit)
        first = min((own.starts[0] for own in pieces.values() if own.starts), default=0)
        clock = add_pieces(self._builder, {thread: own.counted_from(first) for thread, own in pieces.items()})
        self._threads.set_rate(unit, None)
        return self._threads.build(unit, clock=clock)

    def _every_weight(self, profiles: list[Any]) -> Iterator[float]:
        for profile in profiles:
            if profile["type"] == "sampled":
                yield from weights_of(profile["weights"], self._source)
            else:
                times = _times(profile)
                yield from (max(0, later - earlier) for earlier, later in pairwise(times))

    def _samples(self, profile: Any) -> Iterator[tuple[Stack, float]]:
        weights = weights_of(profile["weights"], self._source)
        checked.same_length(profile["samples"], weights)
        return zip(map(self._stack, map(tuple, profile["samples"])), weights, strict=True)

    def _pieces(self, profile: Any, scale: int) -> Pieces:
        times, pairing = _times(profile), Pairing()
        if not times:
            return Pieces([], [], [], [])
        first = latest = times[0]
        slack, start = _ROUNDING * (max(times) - first), round(first * scale)
        for order, (event, time) in enumerate(zip(profile["events"], times, strict=True)):
            if time < latest - slack:
                raise checked.DamagedError(f"an event at {time} follows one at {latest}")
            latest = max(latest, time)
            at = start + round((latest - first) * scale)
            if event["type"] == "O":
                pairing.begin(event["frame"], at, order, self._location(event["frame"]))
            elif event["type"] == "C":
                pairing.end(event["frame"], at)
            else:
                raise checked.DamagedError(f"an event's type is {event['type']!r:.40}")
        if pairing.unbegun:
            raise checked.DamagedError("a frame is closed that is not open")
        return self._sweep.pieces(pairing.spans(at))

    def _thread(self, profile: Any) -> Thread:
        name = checked.text(profile.get("name"))
        if match := _PY_SPY_THREAD.fullmatch(name):
            tid = int(match["tid"], 16) if match["tid"].startswith("0x") else match["tid"]
            return self._threads.new(tid, match["name"], match["pid"])
        return self._threads.new(name=name)


def _definition(frame: Any, exporter: Any) -> Definition:
    """A line is the one that ran, or where the function begins. Only the second tells two functions apart."""
    name, file = checked.text(frame["name"]) or "(unnamed)", checked.text(frame.get("file"))
    if frame.get("col") is None and exporter != "pyinstrument":
        return Definition(name, file)
    return Definition(name, file, checked.line(frame.get("line")), checked.line(frame.get("col")))


def _times(profile: Any) -> list[float]:
    return checked.numbers([event["at"] for event in profile["events"]], "a time")


def _interval_ms(profiles: list[Any], root: Any) -> float | None:
    """The time of one row, if each is one sample: all weigh the same, and equal stacks were not added up."""
    if not profiles or any(profile["type"] != "sampled" for profile in profiles):
        return None
    intervals = {
        weight * NANOSECONDS_IN[profile["unit"]] / 1e6
        for profile in profiles
        for weight in set(checked.numbers(profile["weights"], "a weight"))
    }
    if len(intervals) != 1 or min(intervals) <= 0:
        return None
    is_from_a_sampler = str(root.get("exporter")).startswith(("py-spy", "rbspy"))
    if is_from_a_sampler or any(len(set(map(tuple, each["samples"]))) < len(each["samples"]) for each in profiles):
        return intervals.pop()
    return None
