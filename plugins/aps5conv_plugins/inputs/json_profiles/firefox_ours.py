"""A Firefox Profiler file that we wrote. Its timeline is true only as far as it says so."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import repeat
from typing import Any

from aps5conv.api import Capture, CaptureBuilder, Clock, Frame, Location, Source, Stack, Thread, Timed, Unit
from aps5conv_plugins import viewer_notes
from aps5conv_plugins.inputs.json_profiles import checked, ours
from aps5conv_plugins.inputs.json_profiles import firefox_parts as parts
from aps5conv_plugins.inputs.json_profiles.firefox_tables import Tables, tables_of
from aps5conv_plugins.inputs.json_profiles.rows import Threads, added_up, interned
from aps5conv_plugins.inputs.json_profiles.tree import Budget
from aps5conv_plugins.viewer_notes import ALL_THREADS, KEY, Notes

_VERSION_THAT_WE_WRITE = 60
_WAITING = 1


def read(root: Any, source: Source) -> Capture:
    (tables,) = tables_of(root, [root["shared"]], Budget(source))
    notes = ours.notes_in(root, [function.name for function in tables.functions], source)
    # The viewer saves a later version, with its tables in another order.
    if notes and root["meta"]["preprocessedProfileVersion"] == _VERSION_THAT_WE_WRITE:
        return _with_notes(root, tables, notes, source)
    return _without_notes(root, tables, source)


def _with_notes(root: Any, tables: Tables, notes: Notes, source: Source) -> Capture:
    builder = CaptureBuilder()
    functions, clock = viewer_notes.functions_in(notes, builder), viewer_notes.clock_in(notes)
    reader = _Reader(builder, tables, functions.__getitem__, dict(notes["files"]), source)
    unit = Unit(**notes["unit"])
    scale = 10**unit.decimals * (10**6 if unit.name == "nanoseconds" else 1)
    entries = [entry for entry in root["threads"] if KEY in entry]
    for entry in entries:
        thread = ours.noted_thread(reader.threads, entry[KEY])
        reader.add(thread, entry["samples"], scale, clock, entry[KEY].get("stretches", []))
    return ours.finish(reader.threads, [entry[KEY] for entry in entries], notes, clock)


def _without_notes(root: Any, tables: Tables, source: Source) -> Capture:
    builder, meta, entries = CaptureBuilder(), root["meta"], root["threads"]
    if len(entries) > 1 and entries[0]["name"] == ALL_THREADS:
        entries = entries[1:]
    reader = _Reader(builder, tables, _functions_by_name(builder, tables, root["libs"]), {}, source)
    title, _, about_time = checked.text(meta["product"]).rpartition(" (")
    clock = None
    if "each sample has its own time" in about_time:
        start, end = (checked.number(meta[key], key) / 1000 for key in ("profilingStartTime", "profilingEndTime"))
        # Before there were notes, only the samples of hitches had times of their own.
        clock = Clock(start_s=start, end_s=end, is_continuous=KEY in root and root[KEY]["clock"]["is_continuous"])
    (value,) = {parts.value_of(entry, source) for entry in entries}
    unit, scale = parts.unit_for(value, [parts.weights_in(entry["samples"], source) for entry in entries])
    if KEY in root and not (noted := root[KEY]["unit"])["is_time"]:
        unit = replace(unit, name=noted["name"], of=noted["of"], is_time=False)
    for entry in entries:
        tid = entry["tid"] if isinstance(entry["tid"], int) else None
        thread = ours.labelled_thread(reader.threads, checked.text(entry["name"]), title, tid)
        thread.waiting = {}
        reader.add(thread, entry["samples"], scale, clock, [])
    interval_ms = checked.number(meta["interval"], "the interval")
    is_made_up = "1 ms stands for" in about_time or (interval_ms == 1 and "order of samples" not in about_time)
    is_known = unit.is_samples and unit.is_time and interval_ms > 0 and not is_made_up
    return reader.threads.build(unit, interval_ms if is_known else None, clock)


def _functions_by_name(builder: CaptureBuilder, tables: Tables, libs: Any) -> Callable[[int], tuple[int, int | None]]:
    libraries = parts.Libraries(builder)
    starts = {frame.function: frame.address for frame in tables.frames if not frame.is_inlined}

    def function_at(index: int) -> tuple[int, int | None]:
        row = tables.functions[index]
        if row.lib is None:
            return builder.function(ours.function_written_as(row.name, ""), None), None
        lib = checked.item(libs, row.lib, "library")
        module = libraries.module(lib)
        return builder.function(ours.function_written_as(row.name, lib["name"], starts.get(index)), module), module

    return function_at


class _Reader:
    def __init__(
        self,
        builder: CaptureBuilder,
        tables: Tables,
        function_at: Callable[[int], tuple[int, int | None]],
        files: dict[int, str],
        source: Source,
    ) -> None:
        """`function_at` gives our function and module for one of the file's. `files` has those of some frames."""
        self._builder, self._tables, self._source = builder, tables, source
        self._function_at, self._files = function_at, files
        self._location = cache(self._new_location)
        self._stack = cache(lambda frames: tuple(map(self._location, tables.grouped(frames))))
        self.threads = Threads(builder)

    def add(self, thread: Thread, samples: Any, scale: int, clock: Clock | None, stretches: list[Any]) -> None:
        stack_ids, nodes = interned(samples["stack"])
        counts = parts.counts_of(parts.weights_in(samples, self._source), scale, len(stack_ids))
        in_frames = self._tables.stacks(nodes)
        stacks = list(map(self._stack, in_frames))
        waits = [bool(stack) and self._tables.frames[stack[-1]].category == _WAITING for stack in in_frames]
        if clock is None:
            totals = added_up(zip(((id,) for id in stack_ids), counts or repeat(1), strict=False))
            self.threads.add_untimed(thread, ((stacks[id], count) for (id,), count in totals.items()))
            thread.waiting = added_up((stacks[id], count) for (id,), count in totals.items() if waits[id])
            return
        times = parts.times_of(samples)
        # Rounding may have moved a time just past an end of the clock.
        seconds = [min(max(time / 1000, clock.start_s), clock.end_s) for time in times]
        if not stretches and not any(waits):
            self.threads.add_instants(thread, seconds, stack_ids, stacks, counts)
            return
        rows: dict[tuple[float, float, int], int] = {}
        spans = _stretches_at(times, seconds, stretches, clock)
        for (start, end), id, count in zip(spans, stack_ids, counts or repeat(1), strict=False):
            rows[start, end, id] = rows.get((start, end, id), 0) + count
        for (start, end, id), count in rows.items():
            if stacks[id]:
                self._builder.add(thread, Timed(start, end, stacks[id], count, "waiting" if waits[id] else "working"))

    def _new_location(self, group: Stack) -> int:
        frames = []
        for index in group:
            row = self._tables.frames[index]
            file = self._files.get(index, self._tables.functions[row.function].file)
            frames.append(Frame(self._function_at(row.function)[0], file, row.line))
        _, module = self._function_at(self._tables.frames[group[0]].function)
        return self._builder.named(Location(module, None, False), frames)


def _stretches_at(
    milliseconds: Sequence[float], seconds: Sequence[float], stretches: list[Any], clock: Clock
) -> list[tuple[float, float]]:
    """A stretch's samples were spread over it only to be drawn, so each goes back to the whole of it."""
    known = [(start, end) for start, end in stretches]
    if not all(clock.start_s <= start <= end <= clock.end_s for start, end in known):
        raise checked.DamagedError("a stretch of time lies outside the profile")
    starts = [round(1000 * start, viewer_notes.DECIMALS_OF_A_TIME) for start, _ in known]
    found = []
    for time, second in zip(milliseconds, seconds, strict=True):
        index = bisect_right(starts, time) - 1
        is_within = index >= 0 and time <= round(1000 * known[index][1], viewer_notes.DECIMALS_OF_A_TIME)
        found.append(known[index] if is_within else (second, second))
    return found
