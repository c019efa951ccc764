"""`--fail-above` in milliseconds a frame: whether a comparison shows a rise, and how far that can be trusted."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, get_args

from aps5conv.model.function import TRUNCATED, Function
from aps5conv.model.profile import Measure
from aps5conv.reports.shifts import Shift

if TYPE_CHECKING:
    from aps5conv.reports.time_comparison import TimeComparison

# A function that has handed its work to others keeps at most this share of its samples.
_REMNANT = 0.01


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
    rises, gone = list(rises_in(time, ms)), _time_that_is_gone(time)
    suspects = {rise for rise in rises if _may_have_moved(rise, time, gone, ms)}
    moved = suspects if _all_adds_up(suspects, time, gone["self"], ms) else set()
    rises.sort(key=lambda rise: rise.measure != "self" or rise in suspects)  # The likeliest culprit first.
    # Samples that the earlier side lacks could have been any function's.
    sure = [rise for rise in rises if rise.shift.significant and rise.shift.ms - time._missing.before > ms]
    if not moved.issuperset(sure):
        return Judgement(_with_its_caller(sure[0], time), has_failed=True, doubt=_doubt_about_frames(time))
    finding = ""
    if sure:
        finding = f"{sure[0]}, but that code seems only to have moved"
    elif rises:
        finding = f"{rises[0]}, which is within the noise; more repeats, with --runs, would tell"
    return Judgement(finding, has_failed=False, doubt=_doubt_about_frames(time) or _doubt_about_passing(time, ms))


def _may_have_moved(rise: Rise, time: "TimeComparison", gone: Mapping[Measure, float], ms: float) -> bool:
    """Whether it may be the time of a function that is gone: one that was renamed, split, or inlined into this one."""
    if rise.function is None or rise.measure is None:
        return False
    if (rise.function, rise.measure) == (TRUNCATED, "inclusive"):  # Its stacks may only have grown deeper.
        return True
    with_callees = time.of(rise.function, "inclusive")
    is_new, rose_only_by_itself = not rise.shift.before, with_callees is not None and with_callees.busy.ms <= ms
    return (is_new or rose_only_by_itself) and rise.shift.ms - gone[rise.measure] <= ms


def _all_adds_up(suspects: Iterable[Rise], time: "TimeComparison", self_time_gone: float, ms: float) -> bool:
    """Whether these rises together are no more than what is gone, and nothing else could hide new work among them.

    A frame limiter that spins gives up whatever time new code takes, so the total alone would not show it.
    """
    is_slower = max(time.busy.ms, time.frame.ms) > ms
    another_fell = any(-shift.ms > ms and not _is_gone(shift) for shift in _falls(time, "self"))
    self_time_risen = sum(rise.shift.ms for rise in suspects if rise.measure == "self")
    return not is_slower and not another_fell and self_time_risen - self_time_gone <= ms


def _falls(time: "TimeComparison", measure: Measure) -> list[Shift]:
    """Those beyond noise. Rare functions come and go by chance."""
    return [shift.busy for shift in time._busy_functions(measure) if shift.busy.significant and shift.busy.ms < 0]


def _is_gone(shift: Shift) -> bool:
    return shift.after < _REMNANT * shift.before


def _time_that_is_gone(time: "TimeComparison") -> dict[Measure, float]:
    """How much of a rise it could explain. Inclusive times hold one another, so they are not added up."""
    own = sum(-shift.ms for shift in _falls(time, "self") if _is_gone(shift))
    largest = max((-shift.ms for shift in _falls(time, "inclusive") if _is_gone(shift)), default=0)
    return {"self": own, "inclusive": max(own, largest)}


def _with_its_caller(rise: Rise, time: "TimeComparison") -> str:
    """Library code is seldom what was changed."""
    callers = {cause.function for cause in time.causes if cause.called and cause.busy.ms > 0}
    if rise.function and rise.function.is_library and len(callers) == 1:
        return f"{rise}; the library calls of {callers.pop().spelling} rose most"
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
