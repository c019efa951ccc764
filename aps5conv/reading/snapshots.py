"""Reads a folder of snapshots, which are copies of one capture, as samples with times."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from aps5conv.analysis.series import with_times
from aps5conv.analysis.since import subtract
from aps5conv.base.errors import Error
from aps5conv.model.capture import Capture
from aps5conv.model.clock import Clock
from aps5conv.reading.read import read_path
from aps5conv.reading.snapshot_names import Snapshots
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins

# A snapshot this early was there when watching began, so the sampler started before that.
_ALREADY_RUNNING = 1.0
# How far the sampler's start may lie from where its rate puts it, as a share of the time since.
_RATE_TOLERANCE = 0.35
_SHARE_OF_A_GUESS_TO_NOTE = 0.25
_LONGEST_GAP_IN_PERIODS = 1.5
_RESTARTED = "the game was started again in between: choose a window within one run"


class Usable(NamedTuple):
    snapshots: Snapshots
    last: Capture | None
    """None if no snapshot is whole. They are then all kept, so that reading them shows why."""
    left_out: str = ""
    """What to tell the user of the others."""


def without_a_broken_end(snapshots: Snapshots, plugins: Plugins, context: Context) -> Usable:
    """A crash of the machine, or copying the folder, can leave the last snapshots empty or cut off."""
    problem = ""
    for time in reversed(snapshots):
        try:
            copy = read_path(snapshots[time], plugins, context._silenced())
        except Error as failure:
            problem = str(failure)
            continue
        if copy.clock or not copy.origin.is_cut_off:
            kept = {each: path for each, path in snapshots.items() if each <= time}
            return Usable(kept, copy, f"the snapshots after {time:g} s are left out: {problem}" if problem else "")
        problem = f"{snapshots[time]} is cut off"
    return Usable(snapshots, None)


def choose_window(snapshots: Snapshots, folder: Path, plugins: Plugins, context: Context) -> tuple[float | None, float]:
    """The times of the snapshots nearest the window's ends. None is the sampler's start, when all counts were zero."""
    times, window = list(snapshots), context.settings.window
    if window is None:
        return None, times[-1]
    start: float | None = min(times, key=lambda time: abs(time - window[0]))
    if window[0] < times[0] and _is_nearer_the_samplers_start(window[0], snapshots, plugins, context._silenced()):
        start = None
    end = min(reversed(times), key=lambda time: abs(time - min(window[1], times[-1])))
    if start is not None and start >= end:
        fix = f"widen the window: the {len(times)} snapshots go from {times[0]:g} s to {times[-1]:g} s"
        raise Error(f"both ends of the window are nearest the snapshot at {end:g} s", fix, path=folder)
    first = f"{start:g} s ({snapshots[start]})" if start is not None else "the sampler's start"
    context.note(f"using the snapshots from {first} to {end:g} s ({snapshots[end]})")
    return start, end


def _is_nearer_the_samplers_start(time: float, snapshots: Snapshots, plugins: Plugins, context: Context) -> bool:
    """Than the first snapshot. If none was there when watching began, second 0 stands for the sampler's start too."""
    first = min(snapshots)
    if first > _ALREADY_RUNNING and time <= first / 2:
        return True
    began = _start_by_the_first_rewrites(snapshots, plugins, context)
    return began is not None and began < first and time <= (began + first) / 2


def read_stretch(snapshots: Snapshots, start: float | None, end: float, plugins: Plugins, context: Context) -> Capture:
    """What was sampled between two snapshots, with each sample's stretch from the snapshots in between."""
    late = read_path(snapshots[end], plugins, context)
    early = None if start is None else read_path(snapshots[start], plugins, context)
    window = subtract(late, early, context, if_fell=_RESTARTED) if early else late
    between = [time for time in snapshots if (start is None or start < time) and time < end]
    quiet = context._silenced()

    def copies() -> Iterator[tuple[float, Capture]]:
        for time in context.track(between, "reading snapshots", len(between)):
            copy = read_path(snapshots[time], plugins, quiet)
            if copy.origin.is_cut_off:
                context.note(f"{snapshots[time]} is cut off, so its stretch is joined with the next")
            else:
                yield time, copy
        yield end, late

    clock = clock_between(snapshots, start, end, (early, late), plugins, context)
    return with_times(window, clock, early, copies(), context)


def clock_between(
    snapshots: Snapshots,
    start: float | None,
    end: float,
    copies: tuple[Capture | None, Capture],
    plugins: Plugins,
    context: Context,
) -> Clock:
    """`copies` are the snapshots at the start, which None is the sampler's, and at the end."""
    early, late = copies
    if early and start is not None and (gained := ticks_of(late) - ticks_of(early)) > 0:
        snapshots = _since_any_restart(snapshots, start, ticks_of(early), gained / (end - start))
    began = None
    if sum(_ALREADY_RUNNING < time <= end for time in snapshots) < 2:  # A rate takes two rewrites.
        began = _start_by_the_first_rewrites(snapshots, plugins, context._silenced())
    if began is None:
        began = _sampler_start(snapshots, end, ticks_of(late), plugins, context._silenced())
    return Clock(start_s=began if start is None else start, end_s=end, sampler_start_s=began)


def with_last_copy(snapshots: Snapshots, capture: Path, plugins: Plugins, context: Context) -> Snapshots | None:
    """The snapshots and the capture that they are copies of, or None if they are another's.

    If the watch ended before the run did, the capture's time follows from the rate of sampling. A capture that has
    times of its own gets no snapshots.
    """
    quiet = context._silenced()
    try:
        final = read_path(capture, plugins, quiet)
        if final.clock:
            return {}
        snapshots, last, left_out = without_a_broken_end(snapshots, plugins, context)
        last_time = max(snapshots)
        last = last or read_path(snapshots[last_time], plugins, quiet)
        gained = ticks_of(subtract(final, last, quiet))
    except Error:
        return None
    if not ticks_of(last):
        return None
    if left_out:
        context.note(left_out)
    if not gained:
        return snapshots | {round(last_time, 3): capture}
    before_last = max((time for time in snapshots if time < last_time), default=None)
    earlier = None if before_last is None else read_path(snapshots[before_last], plugins, quiet)
    clock = clock_between(snapshots, before_last, last_time, (earlier, last), plugins, quiet)
    watched_for = last_time - clock.sampler_start_s
    if watched_for <= 0:
        return None
    end = round(last_time + watched_for * gained / ticks_of(last), 3)
    if gained > _SHARE_OF_A_GUESS_TO_NOTE * ticks_of(last):
        context.note(f"{capture} grew after the last snapshot, so its end at {end:.0f} s is a guess from its rate")
    return snapshots | {end: capture}


def as_snapshot(capture: Capture, path: Path) -> Capture:
    """A snapshot's binaries lie beside its folder."""
    return replace(capture, paths=(*capture.paths, Path(os.path.abspath(path.parent))))


def ticks_of(capture: Capture) -> int:
    return max(thread.ticks for thread in capture.threads)


def _start_by_the_first_rewrites(snapshots: Snapshots, plugins: Plugins, context: Context) -> float | None:
    """They may lie outside the window. None if they are not there, or are damaged or not all of one run."""
    rewrites = sorted(time for time in snapshots if time > _ALREADY_RUNNING)
    if len(rewrites) < 2:
        return None
    try:
        copies = [read_path(path, plugins, context) for time, path in sorted(snapshots.items()) if time <= rewrites[1]]
        for earlier, later in pairwise(copies):
            subtract(later, earlier, context)
    except Error:
        return None
    return _sampler_start(snapshots, rewrites[1], ticks_of(copies[-1]), plugins, context)


def _sampler_start(snapshots: Snapshots, end: float, ticks_at_end: int, plugins: Plugins, context: Context) -> float:
    """When the sampler began, which no file says: where its counts, followed back at their rate, reach zero.

    It rewrites at a fixed period from its start, so a whole number of periods before a rewrite is finer still.
    """
    times = [time for time in snapshots if time <= end]
    rewrites = [time for time in times if time > _ALREADY_RUNNING]
    first = rewrites[0] if len(rewrites) > 1 else times[0]
    ticks_at_first = ticks_of(read_path(snapshots[first], plugins, context)) if first < end else ticks_at_end
    ticks = {first: ticks_at_first, end: ticks_at_end}
    steady = _without_a_pause(rewrites) if len(rewrites) > 1 else [first, end]
    since, until = steady[0], steady[-1]
    for time in {since, until}.difference(ticks):
        ticks[time] = _ticks_if_whole(snapshots[time], plugins, context)
    if not (ticks[since] and ticks[until]):
        since, until = first, end
    if not 0 < ticks[first] <= ticks[since] < ticks[until]:
        return 0.0
    ran_for = ticks[first] * (until - since) / (ticks[until] - ticks[since])
    if len(rewrites) > 1:
        gaps = _sorted_gaps(steady)
        period = gaps[len(gaps) // 2]
        whole_periods = max(1, round(ran_for / period)) * period
        if abs(whole_periods - ran_for) < _RATE_TOLERANCE * ran_for:
            ran_for = whole_periods
    return min(round(first - ran_for, 3), times[0])


def _ticks_if_whole(snapshot: Path, plugins: Plugins, context: Context) -> int:
    """Else 0. A damaged one may lie outside the window, where it is no error."""
    try:
        copy = read_path(snapshot, plugins, context)
    except Error:
        return 0
    return 0 if copy.origin.is_cut_off else ticks_of(copy)


def _without_a_pause(rewrites: Sequence[float]) -> list[float]:
    """The most that follow each other in time. A debugger, or a machine that sleeps, stops the sampler too."""
    gaps = _sorted_gaps(rewrites[:-1]) or _sorted_gaps(rewrites)  # The run's end may cut the last one short.
    longest_gap = _LONGEST_GAP_IN_PERIODS * gaps[(len(gaps) - 1) // 2]
    series = [[rewrites[0]]]
    for earlier, later in pairwise(rewrites):
        if later - earlier > longest_gap:
            series.append([])
        series[-1].append(later)
    return max(series, key=len)


def _sorted_gaps(times: Sequence[float]) -> list[float]:
    return sorted(later - earlier for earlier, later in pairwise(times))


def _since_any_restart(snapshots: Snapshots, start: float, ticks_at_start: int, ticks_a_second: float) -> Snapshots:
    """Without the snapshots from before the run that goes on at `start`, as its counts and their rate date it."""
    ran_for_at_most = ticks_at_start / ticks_a_second * (1 + _RATE_TOLERANCE)
    return {time: path for time, path in snapshots.items() if time >= start - ran_for_at_most}
