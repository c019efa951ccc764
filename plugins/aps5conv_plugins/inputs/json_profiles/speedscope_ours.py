"""A speedscope file that we wrote. It has the order of samples, but not their times."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from aps5conv.api import Capture, CaptureBuilder, Frame, Location, Source, Stack, Unit
from aps5conv_plugins import viewer_notes
from aps5conv_plugins.inputs.json_profiles import checked, ours
from aps5conv_plugins.inputs.json_profiles.rows import BYTES, NANOSECONDS_IN, TIME, Threads, added_up, weights_of
from aps5conv_plugins.viewer_notes import ALL_THREADS, KEY, Notes

_REMARKS = re.compile(
    r"( \(in time order to within [\d.]+ s\))?(, with what the filters dropped cut out)?(, while it ran)?$"
)
# Fewer different weights than this may well have a common factor that is no part of the interval.
_WEIGHTS_TO_TELL_AN_INTERVAL = 8
_MOST_SAMPLES_IN_THE_LEAST_ROW = 100


def read(root: Any, source: Source) -> Capture:
    frames = root["shared"]["frames"]
    notes = ours.notes_in(root, [frame["name"] for frame in frames], source)
    return _with_notes(root, notes, source) if notes else _without_notes(root, source)


def was_sampled_only_at_times(root: Any) -> bool:
    """As hitches are. Its shares are then no shares of a frame."""
    clock = root.get(KEY, {}).get("clock")
    return bool(clock) and not clock["is_continuous"]


def without_repeats(profiles: list[Any]) -> list[Any]:
    """Without those that we add as further views of the threads' samples."""
    profiles = [profile for profile in profiles if not profile["name"].endswith(": one mean frame")]
    if len(profiles) > 1 and profiles[0]["name"] == ALL_THREADS:
        is_alike = len({profile["unit"] for profile in profiles[1:]}) == 1
        return profiles[1:] if is_alike else profiles[:1]
    return profiles


def _with_notes(root: Any, notes: Notes, source: Source) -> Capture:
    builder = CaptureBuilder()
    threads, functions = Threads(builder), viewer_notes.functions_in(notes, builder)
    inlined, with_many_lines = set(notes["inlined"]), set(notes["with_many_lines"])

    def frame_at(index: int) -> Frame:
        place = root["shared"]["frames"][index]
        if "line" not in place:  # Its file is then its module.
            return Frame(functions[index][0])
        line = 0 if index in with_many_lines else checked.line(place["line"])
        return Frame(functions[index][0], checked.text(place["file"]), line)

    @cache
    def location(indexes: Stack) -> int:
        (_, module), *_ = (checked.item(functions, index, "frame") for index in indexes)
        return builder.named(Location(module, None, False), list(map(frame_at, indexes)))

    @cache
    def stack_of(indexes: Stack, is_flat: bool) -> Stack:
        groups: list[list[int]] = []
        for index in indexes:
            if groups and (is_flat or index in inlined):
                groups[-1].append(index)
            else:
                groups.append([index])
        return tuple(location(tuple(group)) for group in groups)

    profiles = [profile for profile in root["profiles"] if KEY in profile]
    for profile in profiles:
        thread, one_count = ours.noted_thread(threads, profile[KEY]), checked.number(profile[KEY]["weight"], "a weight")
        if one_count <= 0:
            raise checked.DamagedError(f"a weight is {one_count}")
        rows = [
            (stack_of(indexes, thread.is_flat), round(weight / one_count)) for indexes, weight in _rows(profile, source)
        ]
        threads.add_untimed(thread, rows)
        thread.waiting = added_up(checked.item(rows, row, "sample") for row in set(profile[KEY]["waiting"]))
        if was_sampled_only_at_times(root):
            thread.frame_ms = None
    return ours.finish(threads, [profile[KEY] for profile in profiles], notes, None)


def _without_notes(root: Any, source: Source) -> Capture:
    builder = CaptureBuilder()
    threads = Threads(builder)

    @cache
    def location(index: Any) -> int:
        frame = checked.item(root["shared"]["frames"], index, "frame")
        name, file = checked.text(frame["name"]), checked.text(frame.get("file"))
        if "line" in frame or not file:  # The line is only the first of those that were sampled.
            return builder.label(name)
        module = builder.module(file)
        function = builder.function(ours.function_written_as(name, file), module)
        return builder.named(Location(module, None, False), [Frame(function)])

    stack_of = cache(lambda indexes: tuple(map(location, indexes)))
    profiles = without_repeats(root["profiles"])
    unit, interval_ms, scale = _unit(profiles, source)
    for profile in profiles:
        label = _REMARKS.sub("", checked.text(profile["name"]))
        rows = ((stack_of(indexes), round(weight * scale)) for indexes, weight in _rows(profile, source))
        threads.add_untimed(ours.labelled_thread(threads, label, root.get("name")), rows)
    return threads.build(unit, interval_ms)


def _rows(profile: Any, source: Source) -> Iterator[tuple[Stack, float]]:
    weights = weights_of(profile["weights"], source)
    checked.same_length(profile["samples"], weights)
    return zip(map(tuple, profile["samples"]), weights, strict=True)


def _unit(profiles: Sequence[Any], source: Source) -> tuple[Unit, float | None, float]:
    """With the interval, and the counts in a weight of 1."""
    (written,) = {profile["unit"] for profile in profiles} or {"none"}
    weights = [weight for profile in profiles for weight in weights_of(profile["weights"], source)]
    if written == "none":
        unit = Unit.fitting(weights)
        return unit, None, 10**unit.decimals
    if written == "bytes":
        return BYTES, None, 1
    if written == "milliseconds" and (interval_ms := _common_interval(set(weights) - {0})):
        return Unit(), interval_ms, 1 / interval_ms
    return TIME, None, NANOSECONDS_IN[written]


def _common_interval(weights: set[float]) -> float | None:
    if len(weights) < _WEIGHTS_TO_TELL_AN_INTERVAL:
        return None
    for samples in range(1, _MOST_SAMPLES_IN_THE_LEAST_ROW + 1):
        interval = min(weights) / samples
        if all(abs(weight / interval - round(weight / interval)) < 1e-6 for weight in weights):
            return interval
    return None
