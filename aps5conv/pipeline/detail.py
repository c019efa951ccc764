"""`detail_of`: a closer look at a profile, which changes none of its counts.

`--inline` moves samples from a function to what is inlined in it, for every format of the run and for a diff's gate.
A view that only wants to show where a function's samples lie asks for that here.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from aps5conv.model.function import Function
from aps5conv.model.profile import Profile
from aps5conv.naming.late_lines import Lines, lines_of, with_lines
from aps5conv.pipeline.code import as_it_was_loaded
from aps5conv.reports.breakdown import Breakdown, breakdown
from aps5conv.reports.comparison import Comparison
from aps5conv.run.context import Context


@dataclass(frozen=True, kw_only=True, eq=False)
class Detail:
    """Three profiles of the same stacks."""

    counted: Profile
    """As the run's other formats have it."""
    drawn: Profile
    """The same with inlined frames and lines, where they can be read. Its functions begin with those of `counted`."""
    named: Profile
    """As `drawn`, but not joined with another side: its functions are those of its own build, for listings."""

    def breakdown(self) -> Breakdown:
        """Its nodes are of the functions in `drawn`."""
        return breakdown(self.counted, self.drawn)

    def as_named(self, function: Function) -> Function | None:
        """The function of `named` for one of `counted`. Of several that a diff joined, it is the hottest."""
        return self._named_functions.get(function.whole)

    @cached_property
    def _named_functions(self) -> dict[Function, Function]:
        counted, named = self.counted, self.named
        pairs = {
            pair
            for inside in set(zip(counted.function_table, named.function_table, strict=True))
            for pair in zip(*inside, strict=False)
        }
        heat = named.totals().inclusive
        hottest_last = sorted(pairs, key=lambda pair: (heat[pair[1]], pair))
        return {counted.functions[joined].whole: named.functions[own].whole for joined, own in hottest_last}


def detail_of(profile: Profile, context: Context) -> Detail:
    drawn = with_lines(profile, _missing_lines(profile, context), context.settings.names or "full")
    return Detail(counted=profile, drawn=drawn, named=drawn)


def details_of(comparison: Comparison, context: Context) -> list[Detail]:
    """Before and after. A module's inlined frames are drawn only if both have them, or they would show as a change."""
    style, sides = context.settings.names or "full", comparison._unjoined
    lines = [_missing_lines(side, context) for side in sides]
    sides_with = Counter(name for side, found in zip(sides, lines, strict=True) for name in _module_names(side, found))
    details = []
    for joined, side, found in zip((comparison.before, comparison.after), sides, lines, strict=True):
        on_both = {location: found[location] for location in found if sides_with[_module_name(side, location)] == 2}
        drawn, named = with_lines(joined, on_both, style), with_lines(side, found, style)
        details.append(Detail(counted=joined, drawn=drawn, named=named))
    return details


def _missing_lines(profile: Profile, context: Context) -> Lines:
    was_asked = profile._made_with.get("inline")
    if was_asked or profile.has_lines or profile.grouping != "function":
        return {}
    context = as_it_was_loaded(profile, context)
    return lines_of(profile, replace(context, settings=replace(context.settings, inline=True)))


def _module_names(profile: Profile, locations: Iterable[int]) -> set[str]:
    return {_module_name(profile, location) for location in locations}


def _module_name(profile: Profile, location: int) -> str:
    return profile.modules[profile.locations[location].module or 0].name.lower()
