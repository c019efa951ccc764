"""Finds where filters have left, or would leave, different code of profiles that are compared or merged."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from aps5conv.analysis.filters import filters_in
from aps5conv.analysis.patterns import OtherSpellings, find
from aps5conv.analysis.unequal_names import named_unequally
from aps5conv.model import libraries
from aps5conv.model.capture import Capture
from aps5conv.model.function import Function
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context
from aps5conv.run.settings import Settings


class Doubt(NamedTuple):
    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem}; {self.fix}"


def doubt_about_filters(sides: Sequence[Profile], others: OtherSpellings, settings: Settings) -> Doubt | None:
    return (
        saved_with_other_filters(sides, settings)
        or _with_names_on_one_side(sides, others, settings)
        or _with_one_side_in_groups(sides, others, settings)
    )


def saved_with_other_filters(captures: Sequence[Capture], settings: Settings) -> Doubt | None:
    by_filters = {capture.origin.filters: capture for capture in captures}
    for (own, capture), (others, other) in permutations(by_filters.items(), 2):
        if own and others is not None and (lacking := set(own) - {*others, *filters_in(settings)}):
            problem = f"{capture.title} has been through {' '.join(sorted(lacking))}, and {other.title} has not"
            return Doubt(problem, "give the same filters here, or save it without them")
    return None


def warn_of_unknown_filters(sides: Sequence[Profile], context: Context) -> None:
    """For a file that does not say which it had. Whoever gives filters here is taken to know them."""
    if filters_in(context.settings):
        return
    for side, other in permutations(sides):
        is_whole = other.total == other.captured and not other.origin.is_saved
        if side.total < side.captured and not side.origin.filters and is_whole:
            context.warn(
                f"filters left samples out of {side.title} alone, and those show as changes; give them here too"
            )


def _with_names_on_one_side(sides: Sequence[Profile], others: OtherSpellings, settings: Settings) -> Doubt | None:
    if not filters_in(settings):
        return None
    modules, fix = named_unequally(sides), "pass --before-libs and --after-libs"
    if settings.busy and (with_waits := sorted(filter(libraries.enters_the_kernel, modules))):
        return Doubt(f"--busy knows waits by their names in {with_waits[0]}, and only one side has those", fix)
    if modules and (name := _picked_among(modules, sides, others, settings)):
        return Doubt(f"the filters pick among the functions of {name}, and only one side has names", fix)
    return None


def _with_one_side_in_groups(sides: Sequence[Profile], others: OtherSpellings, settings: Settings) -> Doubt | None:
    """A row of `--by address` names its function, but not those into which that is inlined."""
    for side, other in permutations(sides):
        lacks_functions = side.grouping == "module" or (side.grouping == "address" and side.has_lines)
        if not lacks_functions or side.grouping == other.grouping or _may_have_had_them(side, settings):
            continue
        modules = {_module_name(function).lower() for function in side.functions if function.module}
        if name := _picked_among(modules, sides, others, settings):
            problem = f"the filters pick among the functions of {name}, and {side.title} was saved --by {side.grouping}"
            return Doubt(problem, "save it without --by, or with these filters")
    return None


def _may_have_had_them(profile: Profile, settings: Settings) -> bool:
    if profile.origin.filters is None:
        return profile.total < profile.captured
    return filters_in(settings).issubset(profile.origin.filters)


def _picked_among(modules: set[str], sides: Sequence[Profile], others: OtherSpellings, settings: Settings) -> str:
    """One of these modules, given in lower case, of whose functions the patterns find some and not all."""
    picked: set[str] = set()
    left: set[str] = set()
    for side in sides:
        with_copies, found = find(side, settings._patterns, others)
        matched = set().union(*found.values())
        for index, function in enumerate(with_copies.functions):
            if index in matched:
                picked.add(_module_name(function))
            else:
                left.add(_module_name(function))
    in_both = {name.lower() for name in left} & modules
    return min((name for name in picked if name.lower() in in_both), default="")


def _module_name(function: Function) -> str:
    return function.module.name if function.module else ""
