"""What every output says of a comparison, in the same words."""

from collections.abc import Callable, Iterator

from aps5conv.api import Cause, Change, Comparison, FrameTimes, Function, Shift, TimeComparison
from aps5conv_plugins.outputs.remarks import filtered
from aps5conv_plugins.outputs.wording import short, when

Spell = Callable[[Function], str]

_CAUSES_IN_THE_HEADLINE = 3
_LEAST_MS = 0.05


def headline(time: TimeComparison, spell: Spell = short) -> str:
    """Such as `17.8 to 27.0 ms a frame; Draw +7.5 ms; CompactCache stalls from second 16 (+3.2 ms)`."""
    parts = [f"{time.frame.before:.1f} to {time.frame.after:.1f} ms a frame"]
    causes = time.causes[:_CAUSES_IN_THE_HEADLINE]
    if causes and (wait := time.wait_that_slows):
        parts.append(f"waiting in {spell(wait[0])} {wait[1].ms:+.1f} ms")
    names = [cause_name(cause, spell) for cause in causes]
    for cause, name in zip(causes, names, strict=True):
        if names.count(name) > 1:  # As when a function gained a parameter, or moved to another module.
            name = cause_name(cause, lambda function: spell(Function(function.spelling, kind="group")))
        if cause.onset:
            parts.append(f"{name} {when(cause.onset)} ({cause.busy.ms:+.1f} ms)")
        else:
            parts.append(f"{name} {cause.busy.ms:+.1f} ms")
    if not time.causes and time.busy.significant:
        parts.append(f"busy time {time.busy.ms:+.1f} ms, in no one function")
    elif not time.causes:
        parts.append("no change in busy time beyond noise")
        if time.frame.significant and time.waits:
            caller, shift = next(iter(time.waits.items()))
            if abs(shift.ms) >= _LEAST_MS:
                parts.append(f"waiting in {spell(caller)} {shift.ms:+.1f} ms")
    return "; ".join(parts)


def cause_name(cause: Cause, spell: Spell) -> str:
    name = spell(cause.function)
    if cause.line:  # It is users' text, and needs the care that a name gets.
        name += f" at {spell(Function(cause.line.label, kind='group'))}"
    if cause.called:
        return f"{spell(cause.called)} from {name}"
    return f"{name} and its callees" if cause.is_inclusive else name


def frame_rows(time: TimeComparison, quote: Callable[[str], str] = str) -> Iterator[tuple[str, str, str, str]]:
    """A label, then before, after and the change. `quote` is for a thread's name."""
    yield "mean frame, ms", *_cells(time.frame)
    old, new = time.before_frames, time.after_frames
    if old and new:
        yield "median", *_percentiles(old, old.median_ms, new, new.median_ms)
        yield "p99", *_percentiles(old, old.p99_ms, new, new.p99_ms)
    yield "FPS", *_cells(Shift(before=1000 / time.frame.before, after=1000 / time.frame.after))
    yield "busy, ms a frame", *_cells(time.busy)
    for name, shift in time.threads.items():
        if shift.significant:
            yield f"busy in {quote(name)}", *_cells(shift)
    for label, shift in (("waiting", time.waiting), ("perhaps waiting", time.undecided)):
        if max(shift.before, shift.after) >= _LEAST_MS:
            yield label, *_cells(shift)


def stands_out(change: Change, comparison: Comparison) -> bool:
    return change.significant if comparison.is_tested else change.points != 0


def diff_remarks(comparison: Comparison) -> Iterator[str]:
    if comparison.time:
        yield f"* marks a change beyond noise ({comparison.time.method})"
    elif not comparison.is_tested:
        yield comparison.method
    else:
        yield f"* marks a change beyond sampling noise ({comparison.method} in {comparison.tests} comparisons)"
    yield from diff_caveats(comparison)


def diff_caveats(comparison: Comparison) -> Iterator[str]:
    if comparison.time:
        yield from _time_caveats(comparison.time)
    for side, profile in (("before", comparison.before), ("after", comparison.after)):
        if profile.total < profile.captured:
            yield f"{side}, {filtered(profile)}"
    if comparison.before.is_flat or comparison.after.is_flat:
        yield "no stacks: only self counts are tested, because inclusive ones count each occurrence"


def _time_caveats(time: TimeComparison) -> Iterator[str]:
    """What the comparison could not judge."""
    if min(time.runs) == 1:
        which = "a side" if max(time.runs) == 1 else "on one side"
        yield f"with one run {which}, how much its runs differ could not be judged; repeat them and pass --runs"
    if time.lacks_samples:
        yield "a capture lacks samples, so the times of its functions are too low"
    if max(time.undecided.before, time.undecided.after) >= _LEAST_MS:
        yield "time in unnamed system code, or unlisted, is perhaps waiting and is not judged; see aps5conv doctor"
    if any(frames and not frames.has_each_frame for frames in (time.before_frames, time.after_frames)):
        yield "~ marks an estimate from the percentiles of intervals; APS5_TRACE_BENCH=1 records every frame"


def _cells(shift: Shift) -> tuple[str, str, str]:
    return f"{shift.before:.1f}", f"{shift.after:.1f}", f"{shift.ms:+.1f}"


def _percentiles(old: FrameTimes, before: float, new: FrameTimes, after: float) -> tuple[str, str, str]:
    first, second, change = _cells(Shift(before=before, after=after))
    return first if old.has_each_frame else f"~{first}", second if new.has_each_frame else f"~{second}", change
