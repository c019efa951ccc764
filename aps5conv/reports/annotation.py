"""What source listings and disassemblies share: which functions are shown, and where their samples are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from aps5conv.analysis.grouping import without_line_rows
from aps5conv.analysis.patterns import matching
from aps5conv.model.clock import Stack
from aps5conv.model.function import TRUNCATED, Function
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context

K = TypeVar("K", bound=Hashable)


class Visit(NamedTuple):
    """The locations that one stack has in one function."""

    callers: frozenset[int]
    leaf: int | None


class Visits(Counter[Visit]):
    """One function's samples, with those of what is inlined in it."""

    @property
    def own(self) -> int:
        return sum(count for visit, count in self.items() if visit.leaf is not None)

    @property
    def leaves(self) -> set[int]:
        return {visit.leaf for visit in self if visit.leaf is not None}

    @property
    def callers(self) -> set[int]:
        return {location for visit in self for location in visit.callers}

    def by(self, places_of: Callable[[int, bool], Sequence[K]]) -> tuple[Counter[K], Counter[K]]:
        """Self and inclusive samples by place. A place counts once in a stack, however deep the recursion.

        `places_of` is given a location and whether it is the leaf. It returns its places, innermost last.
        """
        own: Counter[K] = Counter()
        inclusive: Counter[K] = Counter()
        for (callers, leaf), count in self.items():
            places = {place for location in callers for place in places_of(location, False)}
            if leaf is not None:
                at_the_leaf = places_of(leaf, True)
                own[at_the_leaf[-1]] += count
                places.update(at_the_leaf)
            for place in places:
                inclusive[place] += count
        return own, inclusive


def visits_of(profile: Profile, groups: Sequence[Collection[Function]]) -> list[Visits]:
    """For each group of functions, in one pass over the stacks."""
    groups_with: dict[Function, list[int]] = defaultdict(list)
    for group, functions in enumerate(groups):
        for function in functions:
            groups_with[function].append(group)
    groups_of = [groups_with.get(function, ()) for function in profile.functions]
    in_a_group = {index for index, found in enumerate(groups_of) if found}
    groups_at = {
        location: {group for index in inside for group in groups_of[index]}
        for location, inside in enumerate(profile.function_table)
        if not in_a_group.isdisjoint(inside)
    }

    relevant = frozenset(groups_at)
    narrowed: Counter[tuple[frozenset[int], int | None]] = Counter()
    for stack, count in profile._pool.stacks.items():
        if not relevant.isdisjoint(stack):
            narrowed[relevant.intersection(stack[:-1]), stack[-1] if stack[-1] in relevant else None] += count
    for location, count in profile._pool.returns.items():
        narrowed[relevant & {location}, None] += count

    visits = [Visits() for _ in groups]
    for (callers, leaf), count in narrowed.items():
        callers_in: dict[int, list[int]] = defaultdict(list)
        for location in callers:
            for group in groups_at[location]:
                callers_in[group].append(location)
        with_the_leaf = set() if leaf is None else groups_at[leaf]
        for group in with_the_leaf.union(callers_in):
            visits[group][Visit(frozenset(callers_in[group]), leaf if group in with_the_leaf else None)] += count
    return visits


def chosen_functions(profile: Profile, context: Context, most: int = 5) -> list[Function]:
    """The functions that `--function` matches, or else the `most` hottest by self. The hottest come first.

    Inlined code counts for the function that holds it. A profile grouped by module or address has no functions.
    """
    if profile.grouping in ("module", "address"):
        return []
    profile = without_line_rows(profile)
    functions, table = profile.functions, profile.function_table
    by_inlining: Counter[Stack] = Counter()
    for stack, count in profile._pool.stacks.items():
        by_inlining[table[stack[-1]]] += count
    as_host = {inside[0] for inside in by_inlining}
    own: Counter[int] = Counter()
    for inside, count in by_inlining.items():
        for index in set(inside):
            own[index] += count

    def with_code(indexes: Iterable[int]) -> list[int]:
        return [index for index in indexes if functions[index].kind != "group" and functions[index] != TRUNCATED]

    if not context.settings.function:
        ranked = sorted(with_code(as_host), key=lambda index: (-own[index], index))
        chosen = _without_more_blind_addresses((functions[index] for index in ranked), profile)
        return list(islice(chosen, min(most, len(ranked))))
    matched: set[int] = set()
    for pattern in context.settings.function:
        found = with_code(matching(profile, [pattern]))
        if not found:
            context.warn(f"--function {pattern} matches no function that has samples, as the summary spells them")
        matched.update(found)
    inclusive = profile.totals().inclusive
    ranked = sorted(matched, key=lambda index: (-own[index], -inclusive[index], index))
    if 0 < (top := context.settings.top) < len(ranked):
        context.note(f"--function matches {len(ranked)} functions, and the hottest {top} are shown; --top 0 shows all")
    return [functions[index] for index in ranked[: top or None]]


def near(marked: Iterable[int], around: int, first: int, last: int) -> list[int]:
    """The numbers from `first` to `last` that are within `around` of a marked one, ascending."""
    found: list[int] = []
    for number in sorted(marked):
        start = max(number - around, found[-1] + 1 if found else first)
        if found and start == found[-1] + 2:  # The mark for a gap would take as much room as what it hides.
            start -= 1
        found += range(start, min(number + around, last) + 1)
    return found


def _without_more_blind_addresses(functions: Iterable[Function], profile: Profile) -> Iterator[Function]:
    """Of a module that has no file, one address says all that can be said."""
    seen = set()
    for function in functions:
        report = profile.reports.get(function.module) if function.module else None
        if function.kind != "address" or (report and report.accepted):
            yield function
        elif function.module not in seen:
            seen.add(function.module)
            yield function
