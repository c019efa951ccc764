"""A comparison in time, and what began when, in the same words for every output."""

from collections.abc import Callable, Iterator

from aps5conv.api import Cause, FrameTimes, Function, Onset, Shift, TimeComparison

Spell = Callable[[Function], str]

_CAUSES_IN_THE_HEADLINE = 3
_LEAST_MS = 0.05


def short(function: Function) -> str:
    """The name alone, unless it says too little without its module."""
    if function.kind == "unnamed" or function.symbol in ("[unnamed]", "[all]"):
        return function.spelling
    return function.short_name


def headline(time: TimeComparison, spell: Spell = short) -> str:
    """Such as `17.8 to 27.0 ms a frame; Draw +7.5 ms; CompactCache stalls from second 16 (+3.2 ms)`."""
    parts = [f"{time.frame.before:.1f} to {time.frame.after:.1f} ms a frame"]
    for cause in time.causes[:_CAUSES_IN_THE_HEADLINE]:
        if cause.onset:
            parts.append(f"{cause_name(cause, spell)} {when(cause.onset)} ({cause.busy.ms:+.1f} ms)")
        else:
            parts.append(f"{cause_name(cause, spell)} {cause.busy.ms:+.1f} ms")
    if not time.causes and time.busy.significant:
        parts.append(f"busy time {time.busy.ms:+.1f} ms, in no one function")
    elif not time.causes:
        parts.append("no change in busy time beyond noise")
    return "; ".join(parts)


def cause_name(cause: Cause, spell: Spell) -> str:
    if cause.called:
        return f"{spell(cause.called)} from {spell(cause.function)}"
    return f"{spell(cause.function)} and its callees" if cause.is_inclusive else spell(cause.function)


def when(onset: Onset) -> str:
    """Words that follow a function's name, no finer than its times are."""
    text = "runs" if onset.is_new else "costs more"
    if onset.kind == "stall":
        text = "stalls"
    if onset.is_from_the_start and onset.end_s is None:
        return f"{text} throughout"
    if onset.earliest_s == onset.latest_s:
        text += f" from second {int(onset.earliest_s)}"
    elif not onset.is_from_the_start:
        text += f" from between {onset.earliest_s:.1f} and {onset.latest_s:.1f} s"
    return text if onset.end_s is None else f"{text} until {onset.end_s:.1f} s"


def frame_rows(time: TimeComparison) -> Iterator[tuple[str, str, str, str]]:
    """A label, then before, after and the change."""
    yield "mean frame, ms", *_cells(time.frame)
    old, new = time.before_frames, time.after_frames
    if old and new:
        yield "median", *_percentiles(old, old.median_ms, new, new.median_ms)
        yield "p99", *_percentiles(old, old.p99_ms, new, new.p99_ms)
    yield "FPS", *_cells(Shift(before=1000 / time.frame.before, after=1000 / time.frame.after))
    yield "busy, ms a frame", *_cells(time.busy)
    for name, shift in time.threads.items():
        if shift.significant:
            yield f"busy in {name}", *_cells(shift)
    for label, shift in (("waiting", time.waiting), ("perhaps waiting", time.undecided)):
        if max(shift.before, shift.after) >= _LEAST_MS:
            yield label, *_cells(shift)


def caveats(time: TimeComparison) -> Iterator[str]:
    """What the comparison could not judge."""
    if min(time.runs) == 1:
        which = "a side" if max(time.runs) == 1 else "on one side"
        yield f"with one run {which}, how much its runs differ could not be judged; repeat them and pass --runs"
    if max(time.undecided.before, time.undecided.after) >= _LEAST_MS:
        yield "time in unnamed system code, or unlisted, is perhaps waiting and is not judged; see aps5conv doctor"
    if any(frames and not frames.has_each_frame for frames in (time.before_frames, time.after_frames)):
        yield "~ marks an estimate from the percentiles of intervals; APS5_TRACE_BENCH=1 records every frame"


def _cells(shift: Shift) -> tuple[str, str, str]:
    return f"{shift.before:.1f}", f"{shift.after:.1f}", f"{shift.ms:+.1f}"


def _percentiles(old: FrameTimes, before: float, new: FrameTimes, after: float) -> tuple[str, str, str]:
    first, second, change = _cells(Shift(before=before, after=after))
    return first if old.has_each_frame else f"~{first}", second if new.has_each_frame else f"~{second}", change
