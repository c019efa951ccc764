"""The few functions that explain a change in busy time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from aps5conv.model.clock import Stack
from aps5conv.model.function import TRUNCATED, UNLISTED, Function
from aps5conv.reports.costs import RunCosts
from aps5conv.reports.hot_lines import HotLine
from aps5conv.reports.onsets import Onset, onsets
from aps5conv.reports.owners import Owners
from aps5conv.reports.shifts import FunctionShift, Shift, Sides
from aps5conv.reports.stretches import stretches

_MOST_CAUSES = 5
# A cause that is smaller than this share of the largest one is not worth a place in the verdict.
_LEAST_OF_THE_LARGEST = 0.05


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
    line: HotLine | None = None
    """With `--by line`, the line that holds most of it, if one does. For a fall, it is the earlier build's."""


def causes_of(sides: Sides, inclusive: Mapping[Function, FunctionShift]) -> list[Cause]:
    owned: dict[RunCosts, dict[Stack, tuple[Function, Function | None]]] = {}
    for side in (sides.before, sides.after):
        owner_of = cache(Owners(side[0].profile.functions).of)  # A side's runs are on the same tables.
        owned |= {run: {stack: owner_of(stack) for stack in run.busy} for run in side}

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


def _spread_cause(shifts: Mapping[Function, Shift]) -> Iterator[Cause]:
    """A change that is spread thinly over many functions belongs to the innermost caller that holds most of it."""
    changed = {function: shift for function, shift in shifts.items() if shift.significant and function != UNLISTED}
    if changed:
        largest = max(abs(shift.ms) for shift in changed.values())
        holding = [function for function, shift in changed.items() if abs(shift.ms) >= 0.8 * largest]
        if TRUNCATED in holding and any(changed[each].ms * changed[TRUNCATED].ms < 0 for each in holding):
            return  # Stacks only lost or regained their callers.
        # `shifts` is in no order of depth, but a callee's time is never more than its only caller's.
        function = min(holding, key=lambda each: (changed[each].before + changed[each].after, each.spelling))
        yield Cause(function=function, called=None, is_inclusive=True, busy=changed[function], onset=None)


def _new_onsets(sides: Sides) -> dict[Function, Onset]:
    """From the first of the later runs that has each."""
    found: dict[Function, Onset] = {}
    for run in sides.after:
        clock = run.profile.clock
        if clock and clock.is_continuous:
            for onset in onsets(run.profile, stretches(run.profile, clock)):
                if onset.kind == "stall" or not onset.is_from_the_start:
                    found.setdefault(onset.function, onset)
    return found
