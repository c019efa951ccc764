"""Gives a capture its frames from the best of the files at hand, and tells the user which they are."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aps5conv.base.errors import Error
from aps5conv.model.capture import Capture
from aps5conv.model.frame_times import FrameTimes
from aps5conv.reading.frames.cover import checked_alignment, checked_cover
from aps5conv.reading.frames.files import FrameFile
from aps5conv.reading.frames.marks import load_marks
from aps5conv.reading.frames.placing import Extent, Placement, covered, place, shares_the_steady_clock
from aps5conv.run.context import Context

# A game writes both files until it ends, so those of one run were last changed at about the same time.
_SAME_RUN_SECONDS = 120
# A capture may seem this much older than it is, because the files of a folder are copied one after the other.
_COPYING_SECONDS = 5
# How far two files of one run may differ in their frames: those at the ends of a stretch, and a share of all.
_FRAMES_AT_THE_ENDS, _MOST_DRIFT = 1.5, 0.02


def attach(capture: Capture, name: str, files: Sequence[FrameFile], extent: Extent, context: Context) -> Capture:
    """Raises Error if none of the files has this capture's frames."""
    written = _modified(capture.paths[0]) if capture.paths else None
    marks = load_marks(extent.marks_folder) if extent.marks_folder else []
    marked = {mark.file for mark in marks}

    def preference(file: FrameFile) -> tuple[bool, bool, bool, int, float]:
        apart = abs(_seconds_newer(file, written))
        is_marked = file.path.name in marked
        is_stale = apart > _SAME_RUN_SECONDS and not is_marked
        shares_the_clock = len(files) > 1 and shares_the_steady_clock(file, extent, context)
        return not is_marked, is_stale, not shares_the_clock, file.kind.priority, apart

    files = sorted(files, key=preference)
    problems: list[Error] = []
    for index, file in enumerate(files):
        try:
            placement = place(file, extent, marks, _seconds_newer(file, written), context)
            frames = covered(placement.run, placement.offset, extent)
            frames = _finer(placement, frames, files[index + 1 :], extent, context) or frames
            frames = checked_cover(frames, placement, extent, name, context)
            frames = checked_alignment(frames, placement, extent, context)
        except Error as problem:
            problems.append(problem)
            continue
        for passed_over in problems:
            context.warn(f"not used: {passed_over}")
        if doubt := _doubt_by_age(file, placement, name, written):
            context.warn(f"{doubt}; check that they are one run's")
            if not context.settings.frame_times:  # The user who names a file vouches for it.
                frames = replace(frames, is_in_doubt=True)
        context.note(f"{name}: {_describe(frames, placement, extent)}")
        threads = [replace(thread, frame_times=frames, frame_ms=frames.mean_ms) for thread in capture.threads]
        return replace(capture, threads=threads)
    raise problems[0]


def _modified(path: Path) -> float | None:
    try:
        return os.path.getmtime(path)
    except OSError:
        return None


def _seconds_newer(file: FrameFile, written: float | None) -> float:
    modified = _modified(file.path)
    return 0.0 if written is None or modified is None else modified - written


def _doubt_by_age(file: FrameFile, placement: Placement, name: str, written: float | None) -> str:
    """What the times at which the capture and the file were last written say against their being one run's."""
    modified = _modified(file.path)
    if placement.is_sure_of_the_run or written is None or modified is None:
        return ""
    if (apart := abs(modified - written)) > _SAME_RUN_SECONDS:
        return f"{file.path} and {name} were last written {apart / 60:,.0f} minutes apart"
    run = placement.run
    is_the_last_of_several = placement.number == run.runs_in_file > 1
    if is_the_last_of_several and run.zero != "unknown" and written < modified - run.seconds - _COPYING_SECONDS:
        return f"{name} was last written before the last run in {file.path} began"
    return ""


def _finer(
    placement: Placement, coarse: FrameTimes | None, others: Sequence[FrameFile], extent: Extent, context: Context
) -> FrameTimes | None:
    """Each frame's length, from another file of the same run, if that covers as much of the capture.

    If such files are there and all are other runs', the coarse frames come back in doubt.
    """
    run = placement.run
    if run.has_each_frame or run.zero == "unknown":
        return None
    foreign: list[Path] = []
    own_file: Path | None = None
    for file in others:
        if file.kind.is_excerpt or (own_file and _is_from_before(run, own_file, file.path)):
            continue
        try:
            candidates = [each for each in file.runs(context) if each.has_each_frame]
        except Error as problem:
            context.warn(f"not used: {problem}")
            continue
        agreeing = [each for each in map(_from_first_present, candidates) if _agree(run, each)]
        agreeing = [each for each in agreeing if not _is_an_earlier_and_longer_run(each, run)]
        if candidates and not agreeing:
            foreign.append(file.path)
        if agreeing and not own_file:
            own_file = file.path
        for each in agreeing:
            frames = covered(each, placement.offset, extent)
            if frames and frames.seconds >= 0.99 * (coarse.seconds if coarse else 0):
                return replace(frames, run=run.run, commit=run.commit, runs_in_file=run.runs_in_file)
    if foreign and not own_file:
        context.warn(
            f"{foreign[0]} and {run.path} are from different runs; the second is used, so check that it is this run's"
        )
        return coarse and replace(coarse, is_in_doubt=True)
    return None


def _is_from_before(run: FrameTimes, own_file: Path, other: Path) -> bool:
    """Whether a file was last written before the run began. A shared folder keeps one of every earlier run."""
    ended, written = _modified(own_file), _modified(other)
    return ended is not None and written is not None and written < ended - run.end_s - _SAME_RUN_SECONDS


def _from_first_present(run: FrameTimes) -> FrameTimes:
    return replace(run._shifted(-run.start_s), zero="first present") if run.zero == "steady clock" else run


def _agree(coarse: FrameTimes, fine: FrameTimes) -> bool:
    """Whether two files tell of one run: each interval has the same frames in both, but for those at its ends.

    In a slow game's few frames, that leaves room for another run, so the totals must agree too.
    """
    if (
        coarse.commit
        and fine.commit
        and not (coarse.commit.startswith(fine.commit) or fine.commit.startswith(coarse.commit))
    ):
        return False
    shared = [span for span in coarse.spans if fine.start_s - 0.1 <= span.start_s and span.end_s <= fine.end_s + 0.1]
    surplus = 0.0
    for span in shared:
        inside = fine.between(span.start_s, span.end_s)
        if inside is None or abs(inside.frames - span.frames) > _FRAMES_AT_THE_ENDS:
            return False
        surplus += inside.frames - span.frames
    return bool(shared) and abs(surplus) <= max(_FRAMES_AT_THE_ENDS, _MOST_DRIFT * sum(span.frames for span in shared))


def _is_an_earlier_and_longer_run(fine: FrameTimes, coarse: FrameTimes) -> bool:
    """Two runs of a capped game agree for as long as both last."""
    if fine.end_s <= coarse.end_s + 2 * coarse.spans[-1].seconds or not fine.path or not coarse.path:
        return False
    return (_modified(fine.path) or 0) < (_modified(coarse.path) or 0) - coarse.seconds / 2


def _describe(frames: FrameTimes, placement: Placement, extent: Extent) -> str:
    text = f"{frames.mean_ms:.2f} ms a frame, from {frames.frames:,.0f} frames in {frames.path}"
    if placement.run.runs_in_file > 1:
        text += f" (run {placement.number} of the {placement.run.runs_in_file} in {placement.run.path})"
    if placement.method and frames.zero != "unknown":
        return f"{text}, at {frames.start_s:.1f} s to {frames.end_s:.1f} s, {placement.method}"
    if extent.share_left_out:
        return f"{text}: the last {frames.seconds:.1f} s, by the share that --since leaves"
    return f"{text}: {frames.seconds:.1f} s"
