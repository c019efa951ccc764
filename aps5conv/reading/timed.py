"""Reads a run folder, a folder of snapshots or a part of a file, and gives the capture its frames."""

import os
from dataclasses import replace
from pathlib import Path

from aps5conv.analysis.since import subtract
from aps5conv.analysis.window import select_window
from aps5conv.base.errors import Error
from aps5conv.base.text import printable
from aps5conv.model.capture import Capture
from aps5conv.model.clock import Clock
from aps5conv.reading.content import STANDARD_STREAM
from aps5conv.reading.folders import capture_in, named_as_captures, snapshots_of
from aps5conv.reading.frames.attach import attach
from aps5conv.reading.frames.files import files_in, given_file, here_and_above, mention
from aps5conv.reading.frames.placing import Extent
from aps5conv.reading.read import read_path
from aps5conv.reading.snapshot_names import Snapshots, list_snapshots, seconds_of
from aps5conv.reading.snapshots import (
    as_snapshot,
    choose_window,
    clock_between,
    read_stretch,
    ticks_of,
    without_a_broken_end,
)
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins

_SHORTEST_INTERVAL_S = 0.001  # What AnyPS5's samplers ask for.


def read_timed(path: Path, since: Path | None, plugins: Plugins, context: Context) -> Capture:
    if path == STANDARD_STREAM or not os.path.isdir(path):
        capture, extent = _read_file(path, since, plugins, context)
        return _with_frames(capture, extent, path, plugins, context)
    if snapshots := list_snapshots(path):
        if since:
            raise Error("--since cannot be taken off snapshots", "choose a part of them with --window", path=path)
        _warn_of_a_capture_among(snapshots, path, plugins, context)
        capture, extent = _read_snapshot_folder(snapshots, path, plugins, context)
        return _with_frames(_titled(capture, path), extent, path, plugins, context)
    capture, extent = _read_run_folder(path, since, plugins, context)
    return _with_frames(_titled(capture, path), extent, path, plugins, context, is_run_folder=True)


def _warn_of_a_capture_among(snapshots: Snapshots, folder: Path, plugins: Plugins, context: Context) -> None:
    """A copy that someone called `1.txt` makes a run folder look like one of snapshots."""
    if any(seconds_of(path) is not None for path in snapshots.values()):
        return
    if others := set(named_as_captures(folder, plugins)) - set(snapshots.values()):
        context.warn(f"{folder}: its numbered files are read as snapshots; to read {min(others).name}, give that file")


def _titled(capture: Capture, folder: Path) -> Capture:
    return replace(capture, title=printable(folder.resolve().name))


def _read_file(path: Path, since: Path | None, plugins: Plugins, context: Context) -> tuple[Capture, Extent]:
    whole = capture = read_path(path, plugins, context)
    early = None
    if since:
        since = capture_in(since, plugins, context) if os.path.isdir(since) else since
        early = read_path(since, plugins, context)
        capture = _with_share_left_out(subtract(whole, early, context), whole)
    if context.settings.window:
        capture = select_window(whole, context.settings.window, context)
    extent = _extent_of(capture, whole)
    if (end := seconds_of(path)) is None:
        return capture, extent
    start = seconds_of(since) if since else None
    is_between_snapshots = not since or (start is not None and start < end)
    reads_frames = context.settings.per_frame or context.settings.frame_times
    if reads_frames and is_between_snapshots and end and not capture.clock:
        snapshots = list_snapshots(path.parent)
        clock = Clock(start_s=start or 0.0, end_s=end)
        if len(snapshots) > 2:  # Two that were copied out of their folder date the sampler's start too roughly.
            clock = clock_between(snapshots, start, end, (early, whole), plugins, context)
        extent = _extent_in(snapshots, path.parent, clock, start, is_a_part=capture is not whole)
    return as_snapshot(capture, path), extent


def _with_share_left_out(part: Capture, whole: Capture) -> Capture:
    if part.clock or not ticks_of(whole):
        return part
    share_of_the_whole = ticks_of(part) / ticks_of(whole)
    if part.sampling.interval_ms and whole.sampling.interval_ms:  # Headers that state their seconds give each a rate.
        share_of_the_whole *= part.sampling.interval_ms / whole.sampling.interval_ms
    share_kept = (1 - whole.origin.share_left_out) * min(1.0, share_of_the_whole)
    return replace(part, origin=replace(part.origin, share_left_out=1 - share_kept))


def _extent_of(capture: Capture, whole: Capture) -> Extent:
    """`whole` is the file that the capture is, or is a part of. That may have been saved as a part itself."""
    is_a_part = capture is not whole or bool(whole.origin.share_left_out)
    if whole.clock and capture.clock:
        whole_seconds = whole.clock.end_s - whole.clock.sampler_start_s if whole.clock.is_continuous else None
        recorded = whole.clock.end_s - whole.clock.start_s if _may_begin_at_any_time(whole) else None
        return Extent(clock=capture.clock, whole_seconds=whole_seconds, recorded_seconds=recorded, is_a_part=is_a_part)
    share_in_the_file = (1 - whole.origin.share_left_out) or 1
    stated_interval = whole.sampling.interval_ms
    whole_seconds = ticks_of(whole) * stated_interval / 1000 / share_in_the_file if stated_interval else None
    return Extent(
        whole_seconds=whole_seconds,
        recorded_seconds=whole_seconds if _may_begin_at_any_time(whole) else None,
        least_seconds=(whole.sampling.attempts or 0) * _SHORTEST_INTERVAL_S / share_in_the_file,
        share_left_out=capture.origin.share_left_out,
        is_a_part=is_a_part,
    )


def _may_begin_at_any_time(capture: Capture) -> bool:
    """A recorder is started apart from the game, and a sampler with a gate dates its samples from the first."""
    if clock := capture.clock:
        if clock.start_s > clock.sampler_start_s:  # A saved window does not say how long its recording was.
            return False
        if not clock.is_continuous and clock.steady_zero_s is not None:
            return True
    return capture.origin.is_on_demand or any(thread.never_waits for thread in capture.threads)


def _extent_in(
    snapshots: Snapshots, folder: Path, clock: Clock | None, start: float | None, *, is_a_part: bool
) -> Extent:
    """`start` is the time of the snapshot that was taken off, if any."""
    began = clock.sampler_start_s if clock else 0.0
    return Extent(
        clock=clock,
        marks_folder=folder,
        whole_seconds=max(snapshots) - began,
        is_a_part=is_a_part,
        is_from_the_start=start is None,
    )


def _read_snapshot_folder(
    snapshots: Snapshots, folder: Path, plugins: Plugins, context: Context
) -> tuple[Capture, Extent]:
    """If their format has times, the last copy holds all the others, on a clock that is not the watch's."""
    snapshots, last, left_out = without_a_broken_end(snapshots, plugins, context)
    have_their_own_times = last is not None and last.clock is not None
    del last  # It may be large.
    end, window = max(snapshots), context.settings.window
    if left_out and (have_their_own_times or window is None or window[1] > end):
        context.warn(left_out)
    if not have_their_own_times:
        return _read_snapshots(snapshots, folder, plugins, context)
    capture, extent = _read_file(snapshots[end], None, plugins, context)
    return as_snapshot(capture, snapshots[end]), extent


def _read_snapshots(snapshots: Snapshots, folder: Path, plugins: Plugins, context: Context) -> tuple[Capture, Extent]:
    start, end = choose_window(snapshots, folder, plugins, context)
    capture = as_snapshot(read_stretch(snapshots, start, end, plugins, context), snapshots[min(snapshots)])
    is_a_part = start is not None or end < max(snapshots)
    return capture, _extent_in(snapshots, folder, capture.clock, start, is_a_part=is_a_part)


def _read_run_folder(folder: Path, since: Path | None, plugins: Plugins, context: Context) -> tuple[Capture, Extent]:
    """Its capture, with times if it was watched."""
    path = capture_in(folder, plugins, context)
    try:
        if not since and (watched := snapshots_of(path, plugins, context)):
            snapshot_folder, snapshots = watched
            capture, extent = _read_snapshots(snapshots, snapshot_folder, plugins, context)
            return replace(capture, paths=(path, *capture.paths)), extent
    except Error as problem:
        if context.settings.window:
            raise
        context.note(f"the snapshots are not used: {problem}")
    return _read_file(path, since, plugins, context)


def _with_frames(
    capture: Capture, extent: Extent, argument: Path, plugins: Plugins, context: Context, *, is_run_folder: bool = False
) -> Capture:
    """Where the user asked for frames, a lack of them is an error. A run folder only offers its own."""
    settings = context.settings
    name = str(argument) if argument != STANDARD_STREAM else capture.title
    folder = argument if os.path.isdir(argument) else argument.parent
    has_its_own = all(thread.frame_ms for thread in capture.threads)
    if settings.frame_times:
        return attach(capture, name, [given_file(settings.frame_times, plugins, context)], extent, context)
    if settings.frame_ms or has_its_own:
        return capture
    files = files_in(here_and_above(folder), plugins)
    if settings.per_frame:
        if not files:
            fix = "set APS5_TRACE_SUMMARY_EVERY=2 for the run, or give --frame-times FILE or --frame-ms"
            raise Error("there is no frame-time file here, or in the folder above", fix, path=folder)
        return attach(capture, name, files, extent, context)
    if files and is_run_folder and files[0].path.parent == folder:
        try:
            return attach(capture, name, files, extent, context)
        except Error as problem:
            context.warn(f"there are no milliseconds a frame: {problem}")
    else:
        mention(files, capture, context)
    return capture
