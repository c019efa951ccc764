"""Whether the frames that were picked cover what a capture sampled. If not, that is an error, or a doubt."""

from dataclasses import replace

from aps5conv.base.errors import Error
from aps5conv.model.frame_times import FrameTimes
from aps5conv.reading.frames.placing import Extent, Placement, seconds_sampled
from aps5conv.run.context import Context

# The share of the sampled time that the frames must cover: of a whole run, of a window, and for no warning.
_LEAST_COVER, _LEAST_COVER_OF_A_PART, _GOOD_COVER = 0.5, 0.8, 0.9
_LONGEST_USUAL_INTERVAL_S = 10
_LEAST_LENGTH_TO_LINE_UP = 0.75
_SHORTEST_LOADING_S, _LOADING_SHARE_TO_NOTE = 5, 0.02
_WITH_SHORT_INTERVALS = "set APS5_TRACE_SUMMARY_EVERY=2 for the run, or give --frame-ms"
_FOR_AN_EARLIER_RUN = "for an earlier run, give its bench or trace file to --frame-times"


def checked_cover(
    frames: FrameTimes | None, placement: Placement, extent: Extent, title: str, context: Context
) -> FrameTimes:
    run, sampled = placement.run, seconds_sampled(placement.run, extent)
    held = f"{run.seconds:.1f} s of frames"
    fix = "it is cut off or from another run, or the game loaded for long; give this run's file, or --frame-ms"
    if run.zero == "unknown":
        fix = _WITH_SHORT_INTERVALS if run.runs_in_file == 1 else f"{_WITH_SHORT_INTERVALS}; {_FOR_AN_EARLIER_RUN}"
    elif extent.clock:
        start, end = run.start_s + placement.offset, run.end_s + placement.offset
        held = f"the frames from {start:.1f} s to {end:.1f} s"
        if placement.is_sure_of_the_run:
            fix = "choose a --window within them, or give this run's whole file"
    if frames is None:
        raise Error(f"it holds {held}, which do not cover the samples of {title}", fix, path=run.path)
    if extent.clock and not extent.clock.is_continuous:
        return frames
    if run.zero == "unknown" and sampled is None:
        problem = f"only a traced window of {run.seconds:.1f} s, which stands for the whole run"
        if run.runs_in_file > 1:
            problem += f"; {_FOR_AN_EARLIER_RUN}, or give --frame-ms"
        context.warn(f"of the last run, {run.path} holds {problem}")
        return replace(frames, is_in_doubt=True)
    if not extent.whole_seconds and frames.seconds < _GOOD_COVER * extent.least_seconds * (1 - extent.share_left_out):
        context.warn(f"{run.path} holds {held}, and {title} sampled for at least {extent.least_seconds:.1f} s; {fix}")
        return replace(frames, is_in_doubt=True)
    if not sampled:
        return frames
    problem = f"it holds {held}, which cover {frames.seconds:.1f} s of the {sampled:.1f} s that {title} sampled"
    # The last interval is written only when it is over.
    cover = (frames.seconds + min(run.spans[-1].seconds, frames.seconds / 2)) / sampled
    if cover < (_LEAST_COVER_OF_A_PART if extent.is_a_part else _LEAST_COVER):
        raise Error(problem, fix, path=run.path)
    if run.zero == "unknown":  # A traced window has no such interval.
        cover = frames.seconds / sampled
    if cover < _GOOD_COVER:
        context.warn(f"{run.path}: {problem}; {fix}")
        return replace(frames, is_in_doubt=True)
    if frames.seconds + _LONGEST_USUAL_INTERVAL_S < _GOOD_COVER * sampled:
        context.note(f"{run.path}: {problem}; {_WITH_SHORT_INTERVALS}")
    if extent.clock and placement.is_sure_of_the_run:
        _note_any_loading(frames.start_s - extent.clock.start_s, frames, title, context)
    return frames


def _note_any_loading(seconds: float, frames: FrameTimes, title: str, context: Context) -> None:
    if seconds > max(_SHORTEST_LOADING_S, _LOADING_SHARE_TO_NOTE * frames.seconds):
        spread = f"the samples of the {seconds:.0f} s before its first frame are spread over the frames"
        context.note(f"{title}: {spread}; a --window that begins later leaves them out")


def checked_alignment(frames: FrameTimes, placement: Placement, extent: Extent, context: Context) -> FrameTimes:
    """The first frame can be taken for the sampler's start only if the two ran for about as long."""
    run, whole, recorded = placement.run, extent.whole_seconds, extent.recorded_seconds
    if placement.is_sure_of_the_run or run.zero == "unknown":
        return frames
    if recorded is not None and recorded < _LEAST_LENGTH_TO_LINE_UP * run.seconds:
        problem = f"it has {run.seconds:.1f} s of frames, and nothing says in which {recorded:.1f} s the samples were"
        context.warn(f"{run.path}: {problem}, so the whole run stands for those; or give their mean with --frame-ms")
        return replace(run, zero="unknown", is_in_doubt=True)
    if not extent.clock or not whole or run.zero != "first present":
        return frames
    reached = max(run.end_s + run.spans[-1].seconds, frames.end_s - placement.offset)
    if reached >= _LEAST_LENGTH_TO_LINE_UP * whole:
        return frames
    cause = "it is cut off, or the game loaded for long"
    problem = f"it has {run.end_s:.1f} s of a run of {whole:.1f} s, and nothing says which: {cause}"
    if extent.is_a_part:
        raise Error(problem, "give --frame-ms, or watch a run with its frame-time file at hand", path=run.path)
    context.warn(f"{run.path}: {problem}, so stretches get no frame times")
    return replace(frames, zero="unknown", is_in_doubt=True)
