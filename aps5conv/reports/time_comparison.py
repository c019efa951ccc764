"""Compares two profiles in milliseconds a frame. Only busy time is judged: a game that gets faster waits more."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from aps5conv.analysis.rewrite import rewrite_stacks
from aps5conv.base.ranking import largest
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.function import Function
from aps5conv.model.profile import Measure, Profile
from aps5conv.reports import judging, spread
from aps5conv.reports.causes import Cause, causes_of
from aps5conv.reports.costs import RunCosts
from aps5conv.reports.judging import Judgement
from aps5conv.reports.owners import Owners
from aps5conv.reports.shifts import FunctionShift, Shift, Sides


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
    _has_one_thread: bool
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
        return [Regression(rise.what, rise.shift) for rise in judging.rises_in(self, ms)]

    def judge(self, ms: float) -> Judgement:
        """Whether busy time rose by more than `ms` a frame, and beyond noise. Code that only moved has not risen."""
        return judging.judge(self, ms)

    @property
    def wait_that_slows(self) -> tuple[Function, Shift] | None:
        """If frames got slower and no busy time did: the caller whose waiting rose most.

        None too where there are several threads, because an idle one waits for as long as any frame takes.
        """
        half = self.frame.ms / 2
        is_busier = self.busy.ms > half or any(cause.busy.ms > 0 for cause in self.causes)
        if not self.frame.significant or half <= 0 or is_busier or not self._has_one_thread:
            return None
        rises = [(caller, shift) for caller, shift in self.waits.items() if shift.ms > half]
        return rises[0] if rises else None

    def _busy_functions(self, measure: Measure) -> list[FunctionShift]:
        return [shift for shift in self._shifts[measure].values() if shift.busy.before or shift.busy.after]


def compare_time(before: Profile, after: Profile, measures: Sequence[Measure]) -> TimeComparison:
    """The profiles' functions must be joined."""
    has_stacks = [not all(thread.is_flat for thread in side.threads) for side in (before, after)]
    if any(has_stacks) and not all(has_stacks):  # Or library code would seem to have moved to its callers.
        before, after = (rewrite_stacks(side, lambda stack: stack[-1:]) for side in (before, after))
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
        _has_one_thread=all(len(run.profile.threads) == 1 for run in sides.before + sides.after),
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
