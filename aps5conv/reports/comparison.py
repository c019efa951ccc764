"""Compares two named profiles, function by function: in shares, and in time where both have frame times."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from aps5conv.analysis.grouping import without_moved_addresses
from aps5conv.analysis.id_roots import without_changed_ids
from aps5conv.analysis.joining import join
from aps5conv.analysis.text_profiles import recognise_spellings
from aps5conv.analysis.units import in_one_unit
from aps5conv.base.errors import Error
from aps5conv.base.text import listed, percent
from aps5conv.model.function import UNLISTED, Function
from aps5conv.model.module import rebuilt
from aps5conv.model.profile import Measure, Profile
from aps5conv.model.unit import Unit
from aps5conv.reports import noise, spread
from aps5conv.reports.costs import split_runs
from aps5conv.reports.hot_lines import HotLine, SideLines, line_to_blame
from aps5conv.reports.time_comparison import TimeComparison, compare_time
from aps5conv.run.context import Context

HOW_TO_GET_TIME = "give run folders with frame times, --per-frame, or --before-frame-ms and --after-frame-ms"


class Change(NamedTuple):
    function: Function
    before: int
    after: int
    before_percent: float
    after_percent: float
    significant: bool
    """Whether the change in share exceeds sampling noise, and the spread between any repeats."""

    @property
    def points(self) -> float:
        """The rise in percentage points."""
        return self.after_percent - self.before_percent


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    """Two profiles whose functions were joined: one function is an equal `Function` in both."""

    before: Profile
    after: Profile
    _changes: dict[Measure, list[Change]]
    tests: int
    """How many comparisons the threshold for `significant` allows for."""
    method: str = noise.METHOD
    time: TimeComparison | None = None
    """The same in milliseconds a frame, if both sides have frame times."""
    _lines: tuple[SideLines, SideLines] | None = None
    _unjoined: Sequence[Profile] = ()
    """The two sides with the functions of their own builds."""
    _doubt: str = ""
    """Why the sides may not be comparable, as where the filters have left different code of each."""

    @property
    def is_by_line(self) -> bool:
        return self._lines is not None

    def lines(self, function: Function) -> tuple[list[HotLine], list[HotLine]]:
        """With `--by line`, a function's own lines before and after, hottest first."""
        if self._lines is None:
            return [], []
        return self._lines[0].hottest(function), self._lines[1].hottest(function)

    @property
    def is_tested(self) -> bool:
        """Only samples have a noise test. In any other unit no change is `significant`, and every rise counts."""
        return self.after.unit.is_samples

    def changes(self, measure: Measure = "self", top: int = 0) -> list[Change]:
        """The `top` largest changes in share either way, or all, from the largest rise to the largest fall."""
        changes = self._changes[measure]
        if top:
            changes = sorted(changes, key=lambda change: -abs(change.points))[:top]
        return sorted(changes, key=lambda change: -change.points)

    def rises(self, points: float = 0) -> list[tuple[Measure, Change]]:
        """The significant rises of more than `points`, largest first."""
        found = [
            (measure, change)
            for measure, changes in self._changes.items()
            for change in changes
            if (change.significant or not self.is_tested) and change.points > points
        ]
        return sorted(found, key=lambda rise: -rise[1].points)


def compare(before: Profile, after: Profile, context: Context, *, by_line: bool = False) -> Comparison:
    _require_samples(before)
    _require_samples(after)
    before, after = without_changed_ids(before, after, context)
    sides = in_one_unit([before, after], "compared")
    if any(thread.is_partial for side in sides for thread in side.threads):
        context.warn("a file lists only some addresses, so one that enters or leaves its list shows as a change")
    has_time = sides[1].unit.is_samples and _both_have_time(sides[0], sides[1], context)
    doubt = _doubt_about_own_frames(sides, context) if has_time else ""
    by_line = by_line and all(side.grouping == "function" for side in sides)
    unjoined = _without_what_moves(sides, context)
    old, new = join(unjoined, context)
    shown, tested = _measures(old, new)
    repeats = _Repeats(old, new) if max(old.runs, new.runs) > 1 else None
    changes, tests = _changes(old, new, shown, tested, repeats)
    comparison = Comparison(
        before=old,
        after=new,
        _changes=changes,
        _unjoined=unjoined,
        _doubt=doubt,
        tests=tests,
        method=_method(new.unit, has_repeats=repeats is not None),
        time=compare_time(old, new, tested) if has_time else None,
    )
    return _with_lines(comparison) if by_line else comparison


def _require_samples(profile: Profile) -> None:
    if profile.captured and not profile.total:
        fix = "compare without the filters, which also lists what only one side has"
        raise Error(f"{profile.title} has no samples to compare: the filters leave none", fix)
    if not profile.total:
        raise Error(f"{profile.title} has no samples to compare", "sample for longer")


def _measures(before: Profile, after: Profile) -> tuple[list[Measure], list[Measure]]:
    """Those that can be compared, and the ones among them that can be tested for noise."""
    shown: list[Measure] = ["self"]
    if before.is_flat == after.is_flat and before.has_inclusive and after.has_inclusive:
        shown.append("inclusive")
    if not after.unit.is_samples:
        return shown, []
    # A flat capture counts occurrences, to which the tests for samples do not apply.
    return shown, ["self"] if before.is_flat else shown


def _changes(
    before: Profile, after: Profile, shown: Sequence[Measure], tested: Sequence[Measure], repeats: "_Repeats | None"
) -> tuple[dict[Measure, list[Change]], int]:
    """With the number of tests."""
    counts = {measure: _paired_counts(before, after, measure) for measure in shown}
    tests = sum(len(counts[measure]) for measure in tested)
    old_total, new_total = before.total, after.total
    p_value = cache(noise.p_value)  # Most functions share their few samples with many others.
    changes: dict[Measure, list[Change]] = {"self": [], "inclusive": []}
    for measure, pairs in counts.items():
        all_counts = sum(map(sum, pairs.values()))
        for function, (old, new) in pairs.items():
            chance = p_value(old, old_total, new, new_total) * tests if measure in tested else 1.0
            significant = chance < noise.FALSE_ALARM_RATE
            if significant and repeats:
                significant = repeats.differ(function, measure, (old + new) / all_counts)
            shares = percent(old, old_total), percent(new, new_total)
            changes[measure].append(Change(function, old, new, *shares, significant))
    return changes, tests


def _without_what_moves(sides: Sequence[Profile], context: Context) -> list[Profile]:
    """The addresses in a module that was rebuilt cannot be matched. Their functions can."""
    modules = [module for side in sides for module in side.modules]
    moved = rebuilt(modules)
    if not moved or any(side.grouping != "address" for side in sides):
        return list(sides)
    names = listed(sorted({module.name for module in modules if module.name.lower() in moved}))
    context.note(f"{names}: addresses move between builds, so functions are compared; --by line shows their lines")
    return [without_moved_addresses(side, moved) for side in recognise_spellings(sides, "address")]


def _with_lines(comparison: Comparison) -> Comparison:
    time = comparison.time
    before, after = (SideLines(side, has_time=time is not None) for side in (comparison.before, comparison.after))
    if time:
        causes = []
        for cause in time.causes:
            line = line_to_blame((cause.function, cause.called), cause.busy.ms, (before, after))
            causes.append(cause if cause.is_inclusive else replace(cause, line=line))
        time = replace(time, causes=causes)
    return replace(comparison, time=time, _lines=(before, after))


def _method(unit: Unit, *, has_repeats: bool) -> str:
    if not unit.is_samples:
        counts = "weights with fractions" if unit.name == "samples" else unit.name
        return f"no noise test, because the counts are {counts} and not samples"
    return f"t-test on the spread between the repeats, and {noise.METHOD}" if has_repeats else noise.METHOD


def _paired_counts(before: Profile, after: Profile, measure: Measure) -> dict[Function, list[int]]:
    pairs: dict[Function, list[int]] = {}
    for side, profile in enumerate((before, after)):
        for function, count in zip(profile.functions, profile.totals().of(measure), strict=True):
            if count and function != UNLISTED:
                pairs.setdefault(function, [0, 0])[side] = count
    return pairs


class _Repeats:
    """Each function's share in each run."""

    def __init__(self, before: Profile, after: Profile) -> None:
        self._sides = [[(run, run.totals()) for run in split_runs(side) if run.total] for side in (before, after)]
        self._indexes = [{function: i for i, function in enumerate(side.functions)} for side in (before, after)]

    def differ(self, function: Function, measure: Measure, weight: float) -> bool:
        """`weight` is the function's part of all that is tested in this measure."""
        sides = []
        for runs, index_of in zip(self._sides, self._indexes, strict=True):
            counts = [totals.of(measure)[index_of[function]] if function in index_of else 0 for _, totals in runs]
            sizes = [run.total for run, _ in runs]
            sides.append([spread.Estimate(n / size, n / size**2) for n, size in zip(counts, sizes, strict=True)])
        return spread.chance(*sides) < spread.FALSE_ALARM_RATE * weight / 2


def _both_have_time(before: Profile, after: Profile, context: Context) -> bool:
    lacking = [side for side in (before, after) if not _has_time(side)]
    if lacking:
        reason = "without frame times" if len(lacking) == 2 else f"{lacking[0].title} has no frame times, so"
        misleading = "this compares shares, which mislead on a capped game: code that gets faster makes the rest rise"
        context.note(f"{reason} {misleading}; for milliseconds a frame, {HOW_TO_GET_TIME}")
        return False
    if not context.settings.ignore and all(map(_cannot_show_waits, (before, after))):
        fix = "--ignore the functions that wait"
        context.note(
            f"if these scripts sleep, that looks like work, and a capped game that gets faster sleeps more; {fix}"
        )
    return True


def _cannot_show_waits(profile: Profile) -> bool:
    """Waits are known by the names of native functions."""
    if profile.waiting or all(thread.never_waits for thread in profile.threads):
        return False
    return profile.has_lines and not any(function.module for function in profile.functions)


def _has_time(profile: Profile) -> bool:
    return all(profile.frame_ms_a_sample(thread) for thread in profile.threads if thread.total)


def _doubt_about_own_frames(sides: Sequence[Profile], context: Context) -> str:
    """Two captures in one folder find one file, and the same run in it."""
    old, new = (side.frame_times for side in sides)
    if not (old and new and old.path and new.path) or old.run != new.run or not old.between(new.start_s, new.end_s):
        return ""
    first, second = ({os.path.realpath(path) for path in side.paths} for side in sides)
    if os.path.realpath(old.path) != os.path.realpath(new.path) or not first.isdisjoint(second):
        return ""
    problem = "both sides would get the frames of one run from this file"
    fix = "keep each run in a folder of its own, or give --before-frame-ms and --after-frame-ms"
    recorded = [module for side in sides for module in side.modules if module.is_recorded]
    if old.runs_in_file > 1 or rebuilt(recorded):
        raise Error(problem, fix, path=old.path)
    context.warn(f"{old.path}: both sides have the frames of one run; if they are two runs, {fix}")
    return "both sides have the frames of one run"
