"""Picks a capture's run in a frame-time file, and the frames of that run that the capture covers.

| The capture has              | Its frames are found by                                              |
|------------------------------|----------------------------------------------------------------------|
| the steady clock, as they do | that clock                                                           |
| marks that `watch` took      | how far the file had got at each snapshot, to within one interval    |
| another clock                | taking the first frame to be at the sampler's start                  |
| no clock                     | taking the whole run, or with `--since` the later part of it         |
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from aps5conv.base.errors import Error
from aps5conv.model.clock import Clock
from aps5conv.model.frame_times import FrameSpan, FrameTimes
from aps5conv.reading.content import fetch
from aps5conv.reading.frames.files import FrameFile
from aps5conv.reading.frames.marks import Mark
from aps5conv.run.context import Context

_START_BYTES = 1 << 16
_MOST_MARKS_TO_READ, _MARKS_ON_EACH_SIDE = 6, 2
# A sampler rewrites its file this often, so a capture and its run may end this far apart.
_REWRITE_SECONDS = 20.0
_LEAST_SHARE_AFTER_LOADING = 0.5
_FROM_THIS_RUN = "give --frame-times this run's file, or give --frame-ms"


@dataclass(frozen=True, kw_only=True)
class Extent:
    """What is known of where a capture lies in its run."""

    clock: Clock | None = None
    marks_folder: Path | None = None
    """The folder of its snapshots."""
    whole_seconds: float | None = None
    """How long the sampler ran in all."""
    recorded_seconds: float | None = None
    """How long a recording is that may have begun at any time in the run, as perf's may."""
    least_seconds: float = 0.0
    """How long it must have run, at the quickest that a sampler can be."""
    share_left_out: float = 0.0
    """Without a clock: the share of the samples that `--since` took off the start."""
    is_a_part: bool = False
    is_from_the_start: bool = False
    """Whether it has all that was sampled until its end, though its clock's start is only a guess."""


class Placement(NamedTuple):
    run: FrameTimes
    number: int
    """From 1, among the file's runs."""
    offset: float
    """What to add to the file's seconds for the capture's."""
    method: str
    is_sure_of_the_run: bool = False


class _Reached(NamedTuple):
    """How far a file had got at a mark."""

    mark: Mark
    runs: int
    last_span: FrameSpan | None


def place(file: FrameFile, extent: Extent, marks: Sequence[Mark], newer_by_s: float, context: Context) -> Placement:
    """Raises Error if the file cannot be this capture's. It was last written `newer_by_s` after the capture."""
    runs = file.runs(context)
    if not runs:
        raise Error("this file holds no frames", "let the game run for longer", path=file.path)
    clock = extent.clock
    marks = [mark for mark in marks if mark.file == file.path.name]
    if clock and clock.steady_zero_s is not None and runs[-1].zero == "steady clock":
        return _by_steady_clock(file, runs, clock, clock.steady_zero_s)
    # A traced window gets its line only as it closes, which may be after the last snapshot.
    if clock and marks and (any(run.zero != "unknown" for run in runs) or _where_it_grew(marks)):
        placement = _by_marks(file, runs, marks, clock, context)
        if placement.run.zero != "unknown":
            return placement
        number = placement.number
    else:
        number = _last_that_fits(runs, extent, newer_by_s)
    run = runs[number - 1]
    if run.zero == "unknown" and extent.is_a_part:
        raise Error("it does not say when in the run its frames were", "leave out the window", path=file.path)
    if file.kind.is_excerpt and clock is None and extent.whole_seconds is None:
        run = replace(run, zero="unknown")  # Even if it begins with the run, nothing says how much of that it has.
    if clock is None or run.zero == "unknown":
        return Placement(run, number, 0.0, "")
    first_present = run.start_s if run.zero == "steady clock" else 0.0
    return Placement(
        run, number, clock.sampler_start_s - first_present, "taking the first to be at the sampler's start"
    )


def shares_the_steady_clock(file: FrameFile, extent: Extent, context: Context) -> bool:
    """The file's start tells, as a long log takes a while to read."""
    if extent.clock is None or extent.clock.steady_zero_s is None:
        return False
    try:
        runs = file.runs(context._silenced(), fetch(file.path)[:_START_BYTES])
    except Error:
        return False
    return any(run.zero == "steady clock" for run in runs)


def covered(run: FrameTimes, offset: float, extent: Extent) -> FrameTimes | None:
    """The part of a run that the capture covers, on the capture's clock."""
    if run.zero == "unknown":
        return run
    if clock := extent.clock:
        is_a_guess = extent.is_from_the_start and clock.steady_zero_s is None
        return run._shifted(offset).between(-math.inf if is_a_guess else clock.start_s, clock.end_s)
    start, end = run.start_s if run.zero == "steady clock" else 0.0, run.end_s
    if extent.whole_seconds and end - start > extent.whole_seconds + _REWRITE_SECONDS:  # The capture is an early copy.
        end = start + extent.whole_seconds
    return run.between(start + extent.share_left_out * (end - start), end)


def seconds_sampled(run: FrameTimes, extent: Extent) -> float | None:
    if extent.clock:
        return extent.clock.end_s - extent.clock.start_s
    # A file that has dropped its first frames still shows how long the run was.
    whole = extent.whole_seconds or (run.end_s if run.zero == "first present" else None)
    return whole * (1 - extent.share_left_out) if whole else None


def _last_that_fits(runs: Sequence[FrameTimes], extent: Extent, newer_by_s: float) -> int:
    """A sampler overwrites its file, so a capture is its folder's last run unless its length says otherwise."""
    seconds = extent.whole_seconds
    if not seconds:
        return len(runs)
    slack = max(0.1 * seconds, min(_REWRITE_SECONDS, 0.3 * seconds))
    # A traced window's run may be of any length, so only the files' ages can rule it out.
    if runs[-1].zero == "unknown" and runs[-1].seconds <= seconds + slack and newer_by_s <= _REWRITE_SECONDS:
        return len(runs)
    for number in range(len(runs), 0, -1):
        run = runs[number - 1]
        if run.zero != "unknown" and abs(run.seconds - seconds) <= slack:
            # If either is short by the time that the game loaded, the last is the likelier.
            both_are_short = _LEAST_SHARE_AFTER_LOADING * seconds <= runs[-1].seconds <= run.seconds < 0.95 * seconds
            return len(runs) if both_are_short else number
    return len(runs)


def _by_steady_clock(file: FrameFile, runs: Sequence[FrameTimes], clock: Clock, zero: float) -> Placement:
    for number, run in reversed(list(enumerate(runs, 1))):
        if run.start_s < zero + clock.end_s and zero + clock.start_s < run.end_s:
            return Placement(run, number, -zero, "by the steady clock", is_sure_of_the_run=True)
    raise Error("by its clock, this file is from another run or another part of it", _FROM_THIS_RUN, path=file.path)


def _by_marks(
    file: FrameFile, runs: Sequence[FrameTimes], marks: Sequence[Mark], clock: Clock, context: Context
) -> Placement:
    data = fetch(file.path)
    grown = _where_it_grew(marks)
    if not grown:
        problem = "this file did not grow while the capture was watched, so it is from another run"
        raise Error(problem, _FROM_THIS_RUN, path=file.path)
    chosen = _newest_first(clock, grown)
    if not all(mark.fits(data) for mark in chosen):
        problem = "this is not the file that was watched: it is cut off, from another run, or has other line ends"
        raise Error(problem, _FROM_THIS_RUN, path=file.path)
    reached = [_reached(file, data, mark, context) for mark in chosen]
    number = reached[0].runs
    if not 0 < number <= len(runs):
        raise Error("no frame was shown while the capture was watched", "choose a later --window", path=file.path)
    if not runs[number - 1].has_each_frame:  # Such a file is too long to read so often.
        reached += [_reached(file, data, mark, context) for mark in _around(clock, grown) if mark.fits(data)]
    last_spans = [(mark, last_span) for mark, runs_so_far, last_span in reached if last_span and runs_so_far == number]
    not_before = clock.sampler_start_s if runs[number - 1].zero == "first present" else None
    offset = _offset(last_spans, not_before)
    return Placement(runs[number - 1], number, offset, "by the marks that watch took", is_sure_of_the_run=True)


def _reached(file: FrameFile, data: bytes, mark: Mark, context: Context) -> _Reached:
    runs = file.runs(context._silenced(), data[: mark.size])
    return _Reached(mark, len(runs), runs[-1].spans[-1] if runs else None)


def _where_it_grew(marks: Sequence[Mark]) -> list[Mark]:
    """The watch's first mark is from before its first snapshot, if the file was there by then."""
    grown = [marks[0]] if marks[0].seconds > 0 else []
    return grown + [mark for previous, mark in pairwise(marks) if mark.size != previous.size]


def _newest_first(clock: Clock, marks: Sequence[Mark]) -> list[Mark]:
    """A few that are spread over the clock, or else the nearest to its end."""
    inside = [mark for mark in marks if clock.start_s < mark.seconds <= clock.end_s + 1]
    if not inside:
        return [min(marks, key=lambda mark: abs(mark.seconds - clock.end_s))]
    step = max(1, len(inside) // _MOST_MARKS_TO_READ)
    return inside[::-step]


def _offset(last_spans: Sequence[tuple[Mark, FrameSpan]], not_before: float | None) -> float:
    """The run's zero on the capture's clock: halfway between the earliest and the latest that all marks allow.

    At a mark, the game had got past the file's last span, and unless it stalled, not past the span after that.
    """
    latest = min(mark.seconds - span.end_s for mark, span in last_spans)
    lower_bounds = [mark.seconds - span.end_s - span.seconds for mark, span in last_spans]
    if not_before is not None:
        lower_bounds.append(not_before)
    earliest = max((bound for bound in lower_bounds if bound <= latest), default=latest)
    return (earliest + latest) / 2


def _around(clock: Clock, marks: Sequence[Mark]) -> list[Mark]:
    """While a game loads or hangs its file falls behind, and only the marks before or after that show where it is."""
    before = [mark for mark in marks if mark.seconds <= clock.start_s]
    after = [mark for mark in marks if mark.seconds > clock.end_s + 1]
    return before[-_MARKS_ON_EACH_SIDE:] + after[:_MARKS_ON_EACH_SIDE]
