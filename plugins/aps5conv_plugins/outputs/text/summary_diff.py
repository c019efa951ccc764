"""A comparison as text: in milliseconds a frame where both sides have frame times, and else in shares."""

from collections.abc import Iterator

from aps5conv.api import Comparison, Context, FrameTimes, Function, Measure, Profile, Shift, TimeComparison
from aps5conv_plugins.outputs.remarks import MEASURES, shared_code
from aps5conv_plugins.outputs.text.lines_diff import hottest_lines
from aps5conv_plugins.outputs.verdict import cause_name, diff_remarks, frame_rows, headline
from aps5conv_plugins.outputs.wording import when

_LEAST_MS = 0.05
_COLUMNS = "  ms/frame    before   after\n"


def write_diff(comparison: Comparison, context: Context) -> Iterator[str]:
    time, top = comparison.time, context.settings.top
    if time:
        yield f"{headline(time)}\n"
        yield from _frames(time)
        yield from _causes(time)
    yield f"before: {_side(comparison.before, time.before_frames if time else None)}\n"
    yield f"after:  {_side(comparison.after, time.after_frames if time else None)}\n"
    yield from _times(comparison, time, top) if time else _shares(comparison, top)
    if time:
        shown = [cause.function for cause in time.causes] + [shift.function for shift in time.shifts("self", top)]
    else:
        shown = [change.function for change in comparison.changes("self", top)]
    yield from (f"{remark}\n" for remark in (*diff_remarks(comparison), *shared_code(shown)))


def _side(profile: Profile, frames: FrameTimes | None) -> str:
    text = f"{profile.unit.amount(profile.total)} in {profile.title}"
    return f"{text}, at commit {frames.commit}" if frames and frames.commit else text


def _shares(comparison: Comparison, top: int) -> Iterator[str]:
    for measure in MEASURES:
        if changes := comparison.changes(measure, top):
            yield f"change in {measure} share:\n    points    before   after\n"
        for change in changes:
            mark = "*" if change.significant else " "
            shares = f"{change.before_percent:6.1f}% {change.after_percent:6.1f}%"
            yield f"  {change.points:+8.2f} {mark} {shares}  {change.function.spelling}\n"
            yield from _lines(comparison, change.function, measure)


def _lines(comparison: Comparison, function: Function, measure: Measure) -> Iterator[str]:
    if measure == "self":
        for side, lines in hottest_lines(comparison, function):
            yield f"{'':{len(_COLUMNS) + 3}}{side + ':':<7} {lines}\n"


def _frames(time: TimeComparison) -> Iterator[str]:
    rows = [("", "before", "after", "change"), *frame_rows(time)]
    width = max(len(label) for label, *_ in rows)
    for label, before, after, change in rows:
        yield f"  {label:<{width}} {before:>8} {after:>8} {change:>8}\n"


def _causes(time: TimeComparison) -> Iterator[str]:
    if time.causes:
        yield f"what explains it, each sample counted once:\n{_COLUMNS}"
    for cause in time.causes:
        name = cause_name(cause, lambda function: function.spelling)
        yield _row(cause.busy, f"{name}, which {when(cause.onset)}" if cause.onset else name)


def _times(comparison: Comparison, time: TimeComparison, top: int) -> Iterator[str]:
    for measure in MEASURES:
        shifts = time.shifts(measure, top)
        if top:
            shifts = [shift for shift in shifts if abs(shift.busy.ms) >= _LEAST_MS]
        if shifts:
            yield f"change in busy time, {measure}:\n{_COLUMNS}"
        for shift in shifts:
            yield _row(shift.busy, shift.function.spelling)
            yield from _lines(comparison, shift.function, measure)
    waits = [(caller, shift) for caller, shift in time.waits.items() if abs(shift.ms) >= _LEAST_MS]
    if waits:
        yield f"change in waiting, by caller, which is not judged:\n{_COLUMNS}"
    yield from (_row(shift, caller.spelling) for caller, shift in waits[: top or None])


def _row(shift: Shift, name: str) -> str:
    return f"  {shift.ms:+8.2f} {'*' if shift.significant else ' '} {shift.before:7.2f} {shift.after:7.2f}  {name}\n"
