"""Compares two profiles in milliseconds a frame. Only busy time is judged: a game that gets faster waits more."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, get_args

from aps5conv.base.ranking import largest
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.function import TRUNCATED, Function
from aps5conv.model.profile import Measure, Profile
from aps5conv.reports import spread
from aps5conv.reports.causes import Cause, causes_of
from aps5conv.reports.costs import RunCosts
from aps5conv.reports.owners import Owners
from aps5conv.reports.shifts import FunctionShift, Shift, Sides

_REMNANT = 0.05


class Judgement(NamedTuple):
    finding: str
    """The rise that failed, or else one that was let pass, if any."""
    has_failed: bool
    doubt: str
    """Why it may be wrong. Empty if nothing says so."""


class Regression(NamedTuple):
    what: str
    shift: Shift


@dataclass(frozen=True, kw_only=True, eq=False)
class TimeComparison:
    frame: Shift
    before_frames: FrameTimes | None
    after_frames: FrameTimes | None
    """None where only the mean was given."""
    busy: Shift
    """Of all threads together."""
    waiting: Shift
    undecided: Shift
    """In unnamed system code or unlisted, and so neither surely busy nor surely waiting."""
    threads: Mapping[str, Shift]
    """Busy time by name, where both sides have several threads."""
    causes: list[Cause]
    """Largest first."""
    waits: Mapping[Function, Shift]
    """Time that waits, or perhaps does, by its first caller that is not library code. Largest change first."""
    runs: tuple[int, int]
    _missing: Shift
    """Time whose samples a capture lacks."""
    _shifts: Mapping[Measure, Mapping[Function, FunctionShift]]

    @property
    def method(self) -> str:
        usual, rate = f"{spread.USUAL_SPREAD:.0%}", f"{spread.FALSE_ALARM_RATE:.0%}"
        if max(self.runs) == 1:
            between_runs = f"an assumed {usual} spread between runs"
        else:
            between_runs = f"the spread between the repeats, averaged with a usual {usual}"
        test = f"t-test of busy time on sampling noise and {between_runs}"
        return f"{test}; Bonferroni, for a {rate} chance of any false rise"

    @property
    def lacks_samples(self) -> bool:
        return bool(self._missing.before or self._missing.after)

    def of(self, function: Function, measure: Measure) -> FunctionShift | None:
        return self._shifts[measure].get(function)

    def shifts(self, measure: Measure = "self", top: int = 0) -> list[FunctionShift]:
        """The `top` largest changes in busy time either way, or all, from the largest rise to the largest fall."""
        shifts = self._busy_functions(measure)
        shown = largest(shifts, top, lambda shift: abs(shift.busy.ms), lambda shift: shift.function.spelling)
        return sorted(shown, key=lambda shift: -shift.busy.ms)

    def rises(self, ms: float = 0) -> list[Regression]:
        """The rises in busy time of more than `ms`, significant or not. Those nearest the cause come first."""
        found = [_regression(measure, shift) for measure, shift in self._risen_functions(ms)]
        found += [Regression(f"the thread {name}", shift) for name, shift in self.threads.items()]
        found.append(Regression("busy time", self.busy))
        return [rise for rise in found if rise.shift.ms > ms]

    def judge(self, ms: float) -> Judgement:
        """Whether busy time rose by more than `ms` a frame, and beyond noise."""
        moved = [_regression(*risen) for risen in self._risen_functions(ms) if self._may_have_moved(*risen, ms)]
        risen = [rise for rise in self.rises(ms) if rise not in moved]
        if self.busy.ms > ms:  # Then some of that may be new work after all.
            risen += moved
        doubt = ""
        for side, frames in (("before", self.before_frames), ("after", self.after_frames)):
            if frames and frames.is_in_doubt:
                doubt = (
                    f"the frame times {side} drew a warning when they were read; mend that, or give --{side}-frame-ms"
                )
        # Samples that the earlier side lacks could have been any function's.
        sure = [rise for rise in risen if rise.shift.significant and rise.shift.ms - self._missing.before > ms]
        if sure:
            return Judgement(_in_words(sure[0]) + self._caller_to_blame(sure[0]), has_failed=True, doubt=doubt)
        perhaps_busy = max(self.undecided.ms, self.undecided.ms + self.busy.ms)
        if not doubt and self.frame.significant and self.frame.ms > ms and perhaps_busy > ms:
            cause = "in unnamed system code, or unlisted" if self.undecided.ms > ms else "too thinly sampled to place"
            doubt = f"frames take {self.frame.ms:.1f} ms more, and that time is {cause}"
        if not doubt and max(self._missing.before, self._missing.after) > ms:
            doubt = "a capture lacks samples"
        finding = ""
        if risen:
            finding = f"{_in_words(risen[0])}, which is within the noise; more repeats, with --runs, would tell"
        elif moved:
            finding = f"{_in_words(moved[0])}, but busy time did not, and that code seems only to have moved"
        return Judgement(finding, has_failed=False, doubt=doubt)

    @property
    def wait_that_slows(self) -> tuple[Function, Shift] | None:
        """If frames got slower, and mostly not by busy time: the caller whose waiting rose most."""
        half = self.frame.ms / 2
        if not self.frame.significant or half <= 0 or self.busy.ms > half:
            return None
        rises = [(caller, shift) for caller, shift in self.waits.items() if shift.ms > half]
        return rises[0] if rises else None

    def _risen_functions(self, ms: float) -> Iterator[tuple[Measure, FunctionShift]]:
        for measure in get_args(Measure):
            risen = [shift for shift in self._busy_functions(measure) if shift.busy.ms > ms]
            for shift in sorted(risen, key=lambda shift: (-shift.busy.ms, shift.function.spelling)):
                yield measure, shift

    def _may_have_moved(self, measure: Measure, shift: FunctionShift, ms: float) -> bool:
        """Whether a rise may be the time of functions that are gone: renamed, split, or inlined into this one."""
        if (measure, shift.function) == ("inclusive", TRUNCATED):  # Its stacks may only have grown deeper.
            return True
        gone = self._time_that_is_gone["self"]
        if measure == "inclusive":
            gone = max(gone, self._time_that_is_gone["inclusive"])
        with_callees = self.of(shift.function, "inclusive")
        took_in_a_callee = with_callees is not None and with_callees.busy.ms <= ms
        is_new = not shift.busy.before
        return (is_new or took_in_a_callee) and gone > 0 and shift.busy.ms - gone <= ms

    @cached_property
    def _time_that_is_gone(self) -> dict[Measure, float]:
        return {
            measure: sum(-shift.busy.ms for shift in shifts.values() if _is_gone(shift.busy))
            for measure, shifts in self._shifts.items()
        }

    def _caller_to_blame(self, rise: Regression) -> str:
        """Words to follow a rise in library code, which is seldom what was changed."""
        in_a_library = any(each.busy is rise.shift and each.function.is_library for _, each in self._risen_functions(0))
        callers = [cause.function for cause in self.causes if cause.called and cause.busy.ms > 0]
        return f"; the library calls of {callers[0].spelling} rose most" if in_a_library and callers else ""

    def _busy_functions(self, measure: Measure) -> list[FunctionShift]:
        return [shift for shift in self._shifts[measure].values() if shift.busy.before or shift.busy.after]


def _is_gone(shift: Shift) -> bool:
    """Rare functions come and go by chance. One that has handed its work to others keeps a few samples."""
    return shift.significant and shift.after < _REMNANT * shift.before


def _regression(measure: Measure, shift: FunctionShift) -> Regression:
    return Regression(f"{shift.function.spelling} ({measure})", shift.busy)


def _in_words(rise: Regression) -> str:
    return f"{rise.what} rose by {rise.shift.ms:.1f} ms a frame"


def compare_time(before: Profile, after: Profile, measures: Sequence[Measure]) -> TimeComparison:
    """The profiles' functions must be joined."""
    sides = Sides(before, after)
    shifts: dict[Measure, dict[Function, FunctionShift]] = {"self": {}, "inclusive": {}}
    for measure in measures:
        shifts[measure] = sides.function_shifts(measure)
    threads = sides.judged(lambda run: run.busy_by_thread)
    threads = {name: shift for name, shift in threads.items() if name and shift.before and shift.after}
    undecided = sides.total(lambda run: run.undecided_ms)
    idle = sides.total(lambda run: sum(run.idle.values()))
    return TimeComparison(
        frame=sides.total(lambda run: run.frame_ms, is_sampled=False),
        before_frames=before.frame_times,
        after_frames=after.frame_times,
        busy=sides.total(lambda run: sum(run.busy.values())),
        waiting=Shift(before=idle.before - undecided.before, after=idle.after - undecided.after),
        undecided=replace(undecided, significant=False),
        threads=threads if len(threads) > 1 else {},
        causes=causes_of(sides, shifts["inclusive"]),
        waits=_waits(sides),
        runs=(before.runs, after.runs),
        _missing=sides.total(lambda run: run.missing_ms),
        _shifts=shifts,
    )


def _waits(sides: Sides) -> dict[Function, Shift]:
    def by_caller(run: RunCosts) -> dict[Function, float]:
        owners = Owners(run.profile.functions)
        totals: dict[Function, float] = defaultdict(float)
        for stack, ms in run.idle.items():
            caller, _ = owners.of(stack)
            totals[caller] += ms
        return totals

    shifts = sorted(sides.judged(by_caller).items(), key=lambda item: (-abs(item[1].ms), item[0].spelling))
    return {caller: replace(shift, significant=False) for caller, shift in shifts}
