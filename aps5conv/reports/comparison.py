"""Compares two named profiles, function by function."""

from dataclasses import dataclass
from typing import NamedTuple

from aps5conv.analysis.joining import join
from aps5conv.base.errors import Error
from aps5conv.base.text import percent
from aps5conv.model.function import UNLISTED, Function
from aps5conv.model.profile import Measure, Profile
from aps5conv.reports import noise
from aps5conv.run.context import Context


class Change(NamedTuple):
    function: Function
    before: int
    after: int
    before_percent: float
    after_percent: float
    significant: bool
    """Whether it exceeds sampling noise."""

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

    def changes(self, measure: Measure = "self", top: int = 0) -> list[Change]:
        """The `top` largest changes either way, or all, from the largest rise to the largest fall."""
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
            if change.significant and change.points > points
        ]
        return sorted(found, key=lambda rise: -rise[1].points)


def compare(before: Profile, after: Profile, context: Context) -> Comparison:
    for profile in (before, after):
        if not profile.total:
            raise Error(f"{profile.title} has no samples to compare", "sample for longer, or loosen the filters")
    if any(thread.is_partial for profile in (before, after) for thread in profile.threads):
        context.warn("a file lists only some addresses, so one that enters or leaves its list shows as a change")
    if context.settings.interval or context.settings.frame_ms:
        context.note("a diff compares shares, so it shows no time")
    before, after = join([before, after], context)
    measures: list[Measure] = ["self"]
    if before.is_flat == after.is_flat and before.has_inclusive and after.has_inclusive:
        measures.append("inclusive")
    # A flat capture counts occurrences, to which the test for shares of samples does not apply.
    tested = ["self"] if before.is_flat else measures
    counts = {measure: _paired_counts(before, after, measure) for measure in measures}
    tests = sum(len(counts[measure]) for measure in measures if measure in tested)
    old_total, new_total = before.total, after.total
    changes: dict[Measure, list[Change]] = {"self": [], "inclusive": []}
    for measure, pairs in counts.items():
        for function, (old, new) in pairs.items():
            chance = noise.p_value(old, old_total, new, new_total) if measure in tested else 1.0
            significant = chance * tests < noise.FALSE_ALARM_RATE
            shares = percent(old, old_total), percent(new, new_total)
            changes[measure].append(Change(function, old, new, *shares, significant))
    return Comparison(before=before, after=after, _changes=changes, tests=tests)


def _paired_counts(before: Profile, after: Profile, measure: Measure) -> dict[Function, list[int]]:
    pairs: dict[Function, list[int]] = {}
    for side, profile in enumerate((before, after)):
        for function, count in zip(profile.functions, profile.totals().of(measure), strict=True):
            if count and function != UNLISTED:
                pairs.setdefault(function, [0, 0])[side] = count
    return pairs
