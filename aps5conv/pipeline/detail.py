"""`detail_of`: a closer look at a profile, which changes none of its counts.

`--inline` moves samples from a function to what is inlined in it, for every format of the run and for a diff's gate.
A view that only wants to show where a function's samples lie asks for that here.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from aps5conv.analysis.patterns import matching
from aps5conv.model.function import Function
from aps5conv.model.names import without_place
from aps5conv.model.profile import Profile
from aps5conv.naming.answers import SourceLine
from aps5conv.naming.late_lines import Lines, lines_of, with_lines
from aps5conv.pipeline.code import as_it_was_loaded
from aps5conv.reports.breakdown import Breakdown, breakdown
from aps5conv.reports.comparison import Comparison
from aps5conv.run.context import Context

# Some ten thousand are read in a second. A usual capture has fewer than this.
_MOST_ADDRESSES = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Detail:
    """Three profiles of the same stacks."""

    counted: Profile
    """As the run's other formats have it."""
    drawn: Profile
    """The same with inlined frames and lines, where they can be read. Its functions begin with those of `counted`."""
    named: Profile
    """As `drawn`, but not joined with another side: its functions are those of its own build, for listings."""
    lacks_some_lines: bool
    """Whether there were so many addresses that only the widest functions got their lines."""

    def breakdown(self) -> Breakdown:
        """Its nodes are of the functions in `drawn`."""
        return breakdown(self.counted, self.drawn)

    def as_named(self, function: Function) -> Function | None:
        """The function of `named` for one of `counted`. Of several that a diff joined, it is the hottest."""
        return next(iter(self.all_as_named(function)), None)

    def all_as_named(self, function: Function) -> tuple[Function, ...]:
        """All that a diff joined in it, such as its clones and its cold part. The hottest comes first."""
        return self._named_functions.get(function.whole, ())

    @cached_property
    def _named_functions(self) -> dict[Function, tuple[Function, ...]]:
        counted, named = self.counted, self.named
        pairs = {
            pair
            for inside in set(zip(counted.function_table, named.function_table, strict=True))
            for pair in zip(*inside, strict=False)
        }
        heat = named.totals().inclusive
        found: dict[Function, list[Function]] = defaultdict(list)
        for joined, own in sorted(pairs, key=lambda pair: (heat[pair[1]], pair), reverse=True):
            found[counted.functions[joined].whole].append(named.functions[own].whole)
        return {joined: tuple(dict.fromkeys(own)) for joined, own in found.items()}


def detail_of(profile: Profile, context: Context) -> Detail:
    lines, lacks_some = _missing_lines(profile, context)
    drawn = with_lines(profile, lines, context.settings.names or "full")
    return Detail(counted=profile, drawn=drawn, named=drawn, lacks_some_lines=lacks_some)


def details_of(comparison: Comparison, context: Context) -> list[Detail]:
    """Before and after. A function that has lines on one side only is drawn whole, or it would show as a change."""
    style, joined_sides = context.settings.names or "full", (comparison.before, comparison.after)
    found = [_missing_lines(side, context) for side in comparison._unjoined]
    without_lines: set[Function] = set()
    for joined, (lines, _) in zip(joined_sides, found, strict=True):
        without_lines |= set(joined.functions) - {_host(joined, location) for location in lines}
    details = []
    before, after = comparison._unjoined
    sides = (
        replace(before, _reports_of_the_other_side=after.reports),
        replace(after, _reports_of_the_other_side=before.reports),
    )
    for joined, side, (lines, lacks_some) in zip(joined_sides, sides, found, strict=True):
        on_both = {at: _without_places(lines[at]) for at in lines if _host(joined, at) not in without_lines}
        drawn, named = with_lines(joined, on_both, style), with_lines(side, lines, style)
        details.append(Detail(counted=joined, drawn=drawn, named=named, lacks_some_lines=lacks_some))
    return details


def _without_places(levels: Sequence[SourceLine]) -> list[SourceLine]:
    return [level._replace(symbol=without_place(level.symbol)) for level in levels]


def _missing_lines(profile: Profile, context: Context) -> tuple[Lines, bool]:
    """The lines that the profile was named without, and whether some functions' were not looked up."""
    was_asked = profile._made_with.get("inline")
    if was_asked or profile.has_lines or profile.grouping != "function":
        return {}, False
    locations_of: dict[int, list[int]] = defaultdict(list)
    for location in profile.used_locations():
        locations_of[profile.frames[location][0].function].append(location)
    wanted: list[int] = []
    for function in _most_wanted_first(profile, context):
        if len(wanted) < _MOST_ADDRESSES:
            wanted += locations_of.pop(function, ())
    context = as_it_was_loaded(profile, context)
    lines = lines_of(profile, wanted, replace(context, settings=replace(context.settings, inline=True)))
    return lines, bool(lines and locations_of)


def _most_wanted_first(profile: Profile, context: Context) -> list[int]:
    asked_for, inclusive = matching(profile, context.settings.function), profile.totals().inclusive
    return sorted(range(len(inclusive)), key=lambda index: (index not in asked_for, -inclusive[index]))


def _host(profile: Profile, location: int) -> Function:
    return profile.functions[profile.frames[location][0].function]
