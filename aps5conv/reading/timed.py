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
from aps5conv.reading.folders import capture_in, snapshots_of
from aps5conv.reading.frames.attach import attach
from aps5conv.reading.frames.files import files_in, given_file, here_and_above, mention
from aps5conv.reading.frames.placing import Extent
from aps5conv.reading.read import read_path
from aps5conv.reading.snapshot_names import Snapshots, list_snapshots, seconds_of
from aps5conv.reading.snapshots import as_snapshot, choose_window, read_stretch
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
        capture, extent = _read_snapshots(snapshots, path, plugins, context)
        return _with_frames(_titled(capture, path), extent, path, plugins, context)
    capture, extent = _read_run_folder(path, since, plugins, context)
    return _with_frames(_titled(capture, path), extent, path, plugins, context, is_run_folder=True)


def _titled(capture: Capture, folder: Path) -> Capture:
    return replace(capture, title=printable(folder.resolve().name))


def _read_file(path: Path, since: Path | None, plugins: Plugins, context: Context) -> tuple[Capture, Extent]:
    settings = context.settings
    whole = capture = read_path(path, plugins, context)
    if since:
        since = capture_in(since, plugins, context) if os.path.isdir(since) else since
        capture = subtract(whole, read_path(since, plugins, context), context)
    if settings.window:
        capture = select_window(whole, settings.window, context)
    is_a_part = capture is not whole
    if (seconds := seconds_of(path)) is not None:
        capture = as_snapshot(capture, path)
        start = seconds_of(since) if since else 0.0
        if not capture.clock and start is not None and start < seconds:
            return capture, Extent(clock=Clock(start_s=start, end_s=seconds), is_a_part=is_a_part)
    if whole.clock and capture.clock:
        whole_seconds = whole.clock.end_s - whole.clock.sampler_start_s if whole.clock.is_continuous else None
        return capture, Extent(clock=capture.clock, whole_seconds=whole_seconds, is_a_part=is_a_part)
    ticks, ticks_left = (max(thread.ticks for thread in each.threads) for each in (whole, capture))
    stated_interval = whole.sampling.interval_ms
    return capture, Extent(
        whole_seconds=ticks * stated_interval / 1000 if stated_interval else None,
        least_seconds=(whole.sampling.attempts or 0) * _SHORTEST_INTERVAL_S,
        share_left_out=max(0.0, 1 - ticks_left / ticks) if ticks else 0.0,
        is_a_part=is_a_part,
    )


def _read_snapshots(snapshots: Snapshots, folder: Path, plugins: Plugins, context: Context) -> tuple[Capture, Extent]:
    start, end = choose_window(snapshots, folder, context)
    capture = as_snapshot(read_stretch(snapshots, start, end, plugins, context), snapshots[min(snapshots)])
    began = capture.clock.sampler_start_s if capture.clock else 0.0
    is_a_part = start is not None or end < max(snapshots)
    return capture, Extent(
        clock=capture.clock,
        marks_folder=folder,
        whole_seconds=max(snapshots) - began,
        is_a_part=is_a_part,
    )


def _read_run_folder(folder: Path, since: Path | None, plugins: Plugins, context: Context) -> tuple[Capture, Extent]:
    """Its capture, with times if it was watched."""
    path = capture_in(folder, plugins, context)
    if not since and (watched := snapshots_of(path, plugins, context)):
        snapshot_folder, snapshots = watched
        try:
            capture, extent = _read_snapshots(snapshots, snapshot_folder, plugins, context)
        except Error as problem:
            if context.settings.window:
                raise
            context.note(f"the snapshots are not used: {problem}")
        else:
            return replace(capture, paths=(path, *capture.paths)), extent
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
