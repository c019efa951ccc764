"""speedscope's own format: one sampled profile a thread."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from aps5conv.api import Context, Profile, Stack, Thread, project
from aps5conv_plugins import viewer_notes
from aps5conv_plugins.outputs.tables import sampled_lines

_ROWS_A_CHUNK = 1000
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _Row(NamedTuple):
    stack: Stack
    waits: bool
    samples: int


def write(profile: Profile, context: Context) -> Iterator[str]:
    # A frame is a whole function, so its line is the first one that was sampled.
    places = {function: {"file": file, "line": first} for function, (file, first, _) in sampled_lines(profile).items()}
    names = profile.viewer_names()
    frames = [
        {"name": name, **places.get(index, {"file": function.module.name} if function.module else {})}
        for index, (function, name) in enumerate(zip(profile.functions, names, strict=True))
    ]
    head = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": profile.title,
        "exporter": "aps5conv",
        "shared": {"frames": frames},
        viewer_notes.KEY: viewer_notes.of_profile(profile, names, **_about_frames(profile)),
    }
    yield _compact(head)[:-1] + ',"profiles":['
    for index, chunks in enumerate(_profiles(profile)):
        if index:
            yield ","
        yield from chunks
    yield "]}\n"


def _about_frames(profile: Profile) -> dict[str, list[int]]:
    """The functions that only ever stand inlined, and those whose one line in the file is not the whole truth."""
    chains = set(profile.frames) - {()}
    inlined = {frame.function for chain in chains for frame in chain[1:]} - {chain[0].function for chain in chains}
    lines = Counter(frame.function for frame in {frame for chain in chains for frame in chain})
    return {"inlined": sorted(inlined), "with_many_lines": sorted(index for index in lines if lines[index] > 1)}


def _profiles(profile: Profile) -> Iterator[Iterator[str]]:
    """speedscope shows one at a time."""
    threads = [pair for pair in zip(profile.thread_labels(), profile.threads, strict=True) if pair[1].stacks]
    ms_a_count = profile.sampling.interval_ms
    table = profile.function_table
    functions_of = cache(lambda stack: tuple([function for location in stack for function in table[location]]))
    seconds_of = _seconds_by_capture(profile)
    if len(threads) != 1:
        yield _sampled(viewer_notes.ALL_THREADS, _by_stack(profile.function_stacks(), {}), profile, ms_a_count)
    for label, thread in threads:
        if thread.times is None:
            waiting = project(thread.waiting or {}, table)
            yield _sampled(label, _by_stack(profile.function_stacks(thread), waiting), profile, ms_a_count, thread)
        else:
            yield _in_time_order(label, thread, profile, functions_of, seconds_of[thread.source])
    for label, thread in threads:
        if cost := profile.frame_ms_a_sample(thread):
            rows = _by_stack(profile.function_stacks(thread), {})
            yield _sampled(f"{label}: one mean frame", rows, profile, cost * profile.runs)  # Its run's whole frame.


def _by_stack(counts: Mapping[Stack, int], waiting: Mapping[Stack, int]) -> list[_Row]:
    rows = []
    for stack in sorted(counts):
        waited = waiting.get(stack, 0)
        if waited < counts[stack]:
            rows.append(_Row(stack, False, counts[stack] - waited))
        if waited:
            rows.append(_Row(stack, True, waited))
    return rows


def _in_time_order(
    name: str, thread: Thread, profile: Profile, functions_of: Callable[[Stack], Stack], seconds: float
) -> Iterator[str]:
    """Within a stretch the order is not known, so equal stacks stand together there."""

    def shown_as(stack: Stack, state: str) -> tuple[Stack, bool] | None:
        return (functions_of(stack), state == "waiting") if stack and state != "returns" else None

    assert thread.times is not None
    timed = sorted(row for row in thread.times.converted(shown_as) if row[2])
    runs = groupby(timed, itemgetter(2))
    rows = [_Row(stack, waits, sum(map(itemgetter(3), run))) for (stack, waits), run in runs]
    is_exact = profile.unit.name == "nanoseconds"  # A row of these fills its stretch.
    if not is_exact and (longest := max(row[1] - row[0] for row in timed)):
        name = f"{name} (in time order to within {longest:.1f} s)"
    if thread.total < thread.captured:  # The format has no gaps.
        name = f"{name}, with what the filters dropped cut out"
    elif thread.never_waits:
        name = f"{name}, while it ran"
    return _sampled(name, rows, profile, _ms_a_count(thread, profile, seconds), thread)


def _ms_a_count(thread: Thread, profile: Profile, seconds: float) -> float | None:
    """For a thread with times, whose capture lasts `seconds`."""
    clock, unit = profile.clock, profile.unit
    assert clock
    if profile.sampling.interval_ms or unit.name == "nanoseconds" or not unit.is_time:
        return profile.sampling.interval_ms
    if thread.ticks_a_second:
        return 1000 / thread.ticks_a_second
    if clock.is_continuous and thread.ticks and not thread.never_waits:
        return 1000 * seconds / thread.ticks
    return None


def _seconds_by_capture(profile: Profile) -> dict[str, float]:
    """By source, for those with times. The clock of a merge is as long as the longest of its captures."""
    sources, clock = {thread.source for thread in profile.threads}, profile.clock
    if clock is None:
        return {}
    if len(sources) == 1:
        return dict.fromkeys(sources, clock.end_s - clock.start_s)
    extents: dict[str, tuple[float, float]] = {}
    for thread in profile.threads:
        for row in thread.times or ():
            start, end = extents.get(thread.source, (row.start_s, row.end_s))
            extents[thread.source] = min(start, row.start_s), max(end, row.end_s)
    return {source: end - start for source, (start, end) in extents.items()}


def _sampled(
    name: str, rows: list[_Row], profile: Profile, ms_a_count: float | None, thread: Thread | None = None
) -> Iterator[str]:
    """With a thread, the profile is that thread's own, and no other view of samples that the file has already."""
    unit = profile.unit
    weights = [row.samples * ms_a_count if ms_a_count else unit.number(row.samples) for row in rows]
    own_unit = unit.name if unit.name in ("nanoseconds", "bytes") else "none"
    head = {
        "type": "sampled",
        "name": name,
        "unit": "milliseconds" if ms_a_count else own_unit,
        "startValue": 0,
        "endValue": sum(weights),
        "weights": weights,
    }
    if thread:
        waiting = [index for index, row in enumerate(rows) if row.waits]
        weight = ms_a_count or unit.number(1)
        head[viewer_notes.KEY] = viewer_notes.of_thread(thread, profile, weight=weight, waiting=waiting)
    yield _compact(head)[:-1] + ',"samples":['
    yield from _stacks(rows, come_again=thread is not None and thread.times is not None)
    yield "]}"


def _stacks(rows: list[_Row], come_again: bool) -> Iterator[str]:
    """In chunks, since in time order they are many times the size of the profile. There each is spelled once."""
    spelled = cache(_compact)
    for first in range(0, len(rows), _ROWS_A_CHUNK):
        if first:
            yield ","
        stacks = [row.stack for row in rows[first : first + _ROWS_A_CHUNK]]
        yield ",".join(map(spelled, stacks)) if come_again else _compact(stacks)[1:-1]
