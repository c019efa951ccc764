"""`--fail-above` in milliseconds a frame: whether a comparison shows a rise, and how far that can be trusted."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, get_args

from aps5conv.model.function import TRUNCATED, Function
from aps5conv.model.profile import Measure
from aps5conv.reports.shifts import Shift

if TYPE_CHECKING:
    from aps5conv.reports.time_comparison import TimeComparison

# A function that has handed its work to others keeps at most this share of its samples.
_REMNANT = 0.05


class Judgement(NamedTuple):
    finding: str
    """The rise that failed, or else one that was let pass, if any."""
    has_failed: bool
    doubt: str
    """Why it may be wrong. Empty if nothing says so."""


class Rise(NamedTuple):
    what: str
    shift: Shift
    function: Function | None = None
    measure: Measure | None = None
    """Both are None for a thread, or for all of them."""

    def __str__(self) -> str:
        return f"{self.what} rose by {self.shift.ms:.1f} ms a frame"


def rises_in(time: "TimeComparison", ms: float) -> Iterator[Rise]:
    """Those of more than `ms`, nearest the cause first."""
    for measure in get_args(Measure):
        risen = [shift for shift in time._busy_functions(measure) if shift.busy.ms > ms]
        for shift in sorted(risen, key=lambda shift: (-shift.busy.ms, shift.function.spelling)):
            yield Rise(f"{shift.function.spelling} ({measure})", shift.busy, shift.function, measure)
    yield from (Rise(f"the thread {name}", shift) for name, shift in time.threads.items() if shift.ms > ms)
    if time.busy.ms > ms:
        yield Rise("busy time", time.busy)


def judge(time: "TimeComparison", ms: float) -> Judgement:
    gone = {measure: _time_that_is_gone(time, measure) for measure in get_args(Measure)}
    risen: list[Rise] = []
    moved: list[Rise] = []
    for rise in rises_in(time, ms):
        (moved if _may_have_moved(rise, time, gone, ms) else risen).append(rise)
    if time.busy.ms > ms:  # Then some of that may be new work after all.
        risen += moved
    # Samples that the earlier side lacks could have been any function's.
    sure = [rise for rise in risen if rise.shift.significant and rise.shift.ms - time._missing.before > ms]
    if sure:
        return Judgement(_with_its_caller(sure[0], time), has_failed=True, doubt=_doubt_about_frames(time))
    finding = ""
    if risen:
        finding = f"{risen[0]}, which is within the noise; more repeats, with --runs, would tell"
    elif moved:
        finding = f"{moved[0]}, but busy time did not, and that code seems only to have moved"
    return Judgement(finding, has_failed=False, doubt=_doubt_about_frames(time) or _doubt_about_passing(time, ms))


def _time_that_is_gone(time: "TimeComparison", measure: Measure) -> float:
    """Rare functions come and go by chance, so only those count whose fall is beyond noise."""
    shifts = [shift.busy for shift in time._busy_functions(measure)]
    return sum(-shift.ms for shift in shifts if shift.significant and shift.after < _REMNANT * shift.before)


def _may_have_moved(rise: Rise, time: "TimeComparison", gone: dict[Measure, float], ms: float) -> bool:
    """Whether it may be the time of functions that are gone: renamed, split, or inlined into this one."""
    if rise.function is None:
        return False
    if (rise.function, rise.measure) == (TRUNCATED, "inclusive"):  # Its stacks may only have grown deeper.
        return True
    with_callees = time.of(rise.function, "inclusive")
    took_in_a_callee = with_callees is not None and with_callees.busy.ms <= ms
    is_new = not rise.shift.before
    explained = gone["self"] if rise.measure == "self" else max(gone.values())
    return (is_new or took_in_a_callee) and rise.shift.ms - explained <= ms


def _with_its_caller(rise: Rise, time: "TimeComparison") -> str:
    """Library code is seldom what was changed."""
    callers = [cause.function for cause in time.causes if cause.called and cause.busy.ms > 0]
    if rise.function and rise.function.is_library and callers:
        return f"{rise}; the library calls of {callers[0].spelling} rose most"
    return str(rise)


def _doubt_about_frames(time: "TimeComparison") -> str:
    for side, frames in (("before", time.before_frames), ("after", time.after_frames)):
        if frames and frames.is_in_doubt:
            return f"the frame times {side} drew a warning when they were read; mend that, or give --{side}-frame-ms"
    return ""


def _doubt_about_passing(time: "TimeComparison", ms: float) -> str:
    perhaps_busy = max(time.undecided.ms, time.undecided.ms + time.busy.ms)
    if time.frame.significant and time.frame.ms > ms and perhaps_busy > ms:
        cause = "in unnamed system code, or unlisted" if time.undecided.ms > ms else "too thinly sampled to place"
        return f"frames take {time.frame.ms:.1f} ms more, and that time is {cause}"
    if max(time._missing.before, time._missing.after) > ms:
        return "a capture lacks samples"
    return ""
