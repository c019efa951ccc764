"""Compares two profiles in milliseconds a frame. Only busy time is judged: a game that gets faster waits more."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from aps5conv.model import libraries
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.function import UNLISTED, Function
from aps5conv.model.profile import Measure, Profile
from aps5conv.reports import spread
from aps5conv.reports.costs import RunCosts, costs_of
from aps5conv.reports.onsets import Onset, onsets
from aps5conv.reports.owners import Owners
from aps5conv.reports.stretches import stretches

K = TypeVar("K", bound=Hashable)

_MOST_CAUSES = 5
# A cause that is smaller than this share of the largest one is not worth a place in the verdict.
_LEAST_OF_THE_LARGEST = 0.05
# The chance of a false alarm is shared equally by the thread, the self times and the inclusive times.
_FAMILIES = 3


@dataclass(frozen=True, kw_only=True)
class Shift:
    """Milliseconds a frame on each side: the means of its runs."""

    before: float
    after: float
    significant: bool = False
    """Whether it exceeds both sampling noise and the spread between runs."""

    @property
    def ms(self) -> float:
        return self.after - self.before


@dataclass(frozen=True, kw_only=True)
class FunctionShift:
    function: Function
    busy: Shift
    waiting: Shift
    """With what perhaps waits. It is never significant."""


@dataclass(frozen=True, kw_only=True)
class Cause:
    """A part of the change in busy time. No sample is in two."""

    function: Function
    called: Function | None
    """The library function, or unnamed module, in which the time is spent."""
    is_inclusive: bool
    """Whether the time is spread over the functions that it calls."""
    busy: Shift
    onset: Onset | None
    """When it begins in the later run, if that has times and it does not run throughout."""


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

    def of(self, function: Function, measure: Measure) -> FunctionShift | None:
        return self._shifts[measure].get(function)

    def shifts(self, measure: Measure = "self", top: int = 0) -> list[FunctionShift]:
        """The `top` largest changes in busy time either way, or all, from the largest rise to the largest fall."""
        shifts = [shift for shift in self._shifts[measure].values() if shift.busy.before or shift.busy.after]
        shifts.sort(key=lambda shift: (-abs(shift.busy.ms), shift.function.spelling))
        return sorted(shifts[: top or None], key=lambda shift: -shift.busy.ms)

    def rises(self, ms: float = 0) -> list[Regression]:
        """The rises in busy time of more than `ms`, significant or not. Those nearest the cause come first."""
        found = [Regression(f"{s.function.spelling} (self)", s.busy) for s in self.shifts("self")]
        found += [Regression(f"{s.function.spelling} (inclusive)", s.busy) for s in self.shifts("inclusive")]
        found += [Regression(f"the thread {name}", shift) for name, shift in self.threads.items()]
        found.append(Regression("busy time", self.busy))
        return [rise for rise in found if rise.shift.ms > ms]

    def hides_a_rise(self, ms: float) -> bool:
        """Whether frames got slower by time that may be waiting or may be work."""
        return self.frame.significant and self.frame.ms > ms and self.undecided.ms > ms


def compare_time(before: Profile, after: Profile, measures: Sequence[Measure]) -> TimeComparison:
    """The profiles' functions must be joined."""
    sides = _Sides(before, after)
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
        causes=_causes(sides, shifts["inclusive"]),
        waits=_waits(sides),
        runs=(before.runs, after.runs),
        _shifts=shifts,
    )


class _Sides:
    def __init__(self, before: Profile, after: Profile) -> None:
        # If only one side can tell waits from work in a module, neither side's time in it is judged.
        unnamed = {name for side in (before, after) for name, level in side._naming.items() if level == "none"}
        doubted = [name for name in unnamed if libraries.enters_the_kernel(name)]
        self.before, self.after = costs_of(before, doubted), costs_of(after, doubted)

    def total(self, ms_of: Callable[[RunCosts], float], *, is_sampled: bool = True) -> Shift:
        before, after = (
            [run.estimate(ms_of(run)) if is_sampled else spread.Estimate(ms_of(run), 0) for run in side]
            for side in (self.before, self.after)
        )
        return _shift(before, after, spread.FALSE_ALARM_RATE / _FAMILIES)

    def judged(self, table_of: Callable[[RunCosts], Mapping[K, float]]) -> dict[K, Shift]:
        """Each row has a part of its family's false alarms in proportion to its time, so small rows cost little."""
        before, after = ([(run, table_of(run)) for run in side] for side in (self.before, self.after))
        weights: dict[K, float] = defaultdict(float)
        for _, table in before + after:
            for key, ms in table.items():
                weights[key] += ms
        rate_a_ms = spread.FALSE_ALARM_RATE / _FAMILIES / (sum(weights.values()) or 1)
        return {
            key: _shift(
                [run.estimate(table.get(key, 0.0)) for run, table in before],
                [run.estimate(table.get(key, 0.0)) for run, table in after],
                rate_a_ms * weight,
            )
            for key, weight in weights.items()
        }

    def function_shifts(self, measure: Measure) -> dict[Function, FunctionShift]:
        busy = self.judged(lambda run: run.by_function(run.busy, measure))
        idle = self.judged(lambda run: run.by_function(run.idle, measure))
        none = Shift(before=0.0, after=0.0)
        return {
            function: FunctionShift(
                function=function,
                busy=busy.get(function, none),
                waiting=replace(idle.get(function, none), significant=False),
            )
            for function in busy | idle
        }


def _shift(before: Sequence[spread.Estimate], after: Sequence[spread.Estimate], false_alarm_rate: float) -> Shift:
    old, new = (sum(run.value for run in side) / len(side) for side in (before, after))
    return Shift(before=old, after=new, significant=spread.chance(before, after) < false_alarm_rate)


def _causes(sides: _Sides, inclusive: Mapping[Function, FunctionShift]) -> list[Cause]:
    owners = {run: Owners(run.profile.functions) for run in sides.before + sides.after}
    owned = {run: {stack: owners[run].of(stack) for stack in run.busy} for run in owners}

    def by_owner(run: RunCosts) -> dict[tuple[Function, Function | None], float]:
        totals: dict[tuple[Function, Function | None], float] = defaultdict(float)
        for stack, ms in run.busy.items():
            totals[owned[run][stack]] += ms
        return totals

    explained = {key: shift for key, shift in sides.judged(by_owner).items() if shift.significant}
    causes = [
        Cause(function=function, called=called, is_inclusive=False, busy=shift, onset=None)
        for (function, called), shift in explained.items()
    ]

    def unexplained(run: RunCosts) -> dict[Function, float]:
        rest = {stack: ms for stack, ms in run.busy.items() if owned[run][stack] not in explained}
        return run.by_function(rest, "inclusive")

    if any(shift.busy.significant for shift in inclusive.values()):
        causes += _spread_cause(sides.judged(unexplained))
    causes.sort(key=lambda cause: (-abs(cause.busy.ms), cause.function.spelling))
    causes = [cause for cause in causes if abs(cause.busy.ms) >= _LEAST_OF_THE_LARGEST * abs(causes[0].busy.ms)]
    began = _new_onsets(sides) if causes else {}
    return [
        replace(cause, onset=began.get(cause.function) if cause.busy.ms > 0 else None)
        for cause in causes[:_MOST_CAUSES]
    ]


def _waits(sides: _Sides) -> dict[Function, Shift]:
    def by_caller(run: RunCosts) -> dict[Function, float]:
        owners = Owners(run.profile.functions)
        totals: dict[Function, float] = defaultdict(float)
        for stack, ms in run.idle.items():
            caller, _ = owners.of(stack)
            totals[caller] += ms
        return totals

    shifts = sorted(sides.judged(by_caller).items(), key=lambda item: (-abs(item[1].ms), item[0].spelling))
    return {caller: replace(shift, significant=False) for caller, shift in shifts}


def _spread_cause(shifts: Mapping[Function, Shift]) -> Iterator[Cause]:
    """A change that is spread thinly over many functions belongs to the innermost caller that holds most of it."""
    changed = {function: shift for function, shift in shifts.items() if shift.significant and function != UNLISTED}
    if changed:
        largest = max(abs(shift.ms) for shift in changed.values())
        holding = [function for function, shift in changed.items() if abs(shift.ms) >= 0.8 * largest]
        # `shifts` is in no order of depth, but a callee's time is never more than its only caller's.
        function = min(holding, key=lambda each: (changed[each].before + changed[each].after, each.spelling))
        yield Cause(function=function, called=None, is_inclusive=True, busy=changed[function], onset=None)


def _new_onsets(sides: _Sides) -> dict[Function, Onset]:
    """From the first of the later runs that has each."""
    found: dict[Function, Onset] = {}
    for run in sides.after:
        clock = run.profile.clock
        if clock and clock.is_continuous:
            for onset in onsets(run.profile, stretches(run.profile, clock)):
                if onset.kind == "stall" or not onset.is_from_the_start:
                    found.setdefault(onset.function, onset)
    return found
