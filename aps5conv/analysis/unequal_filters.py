"""Finds where filters have left, or would leave, different code of profiles that are compared or merged."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from aps5conv.analysis.filters import BUSY, filters_in
from aps5conv.analysis.patterns import OtherSpellings, find, is_an_address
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
    """A flag that is given again is taken to stand for the saved one, since two patterns may mean the same."""
    given = set(map(_flag_of, filters_in(settings)))
    for capture, other, alone in _one_sided_filters(captures):
        if lacking := [each for each in alone if _flag_of(each) not in given]:
            problem = f"{capture.title} has been through {' '.join(lacking)}, and {other.title} has not"
            return Doubt(problem, "give the same filters here, or save it without them")
    return None


def remark_on_saved_filters(sides: Sequence[Profile], context: Context) -> None:
    """For what may be harmless: other patterns than the saved ones, --busy, and filters that a file does not name."""
    given = filters_in(context.settings)
    if given:
        for side, _, alone in _one_sided_filters(sides):
            if unrepeated := [each for each in alone if each not in given]:
                context.note(f"{side.title} was saved with {' '.join(unrepeated)}; the filters here must do as much")
        return
    for side, other in permutations(sides):
        is_whole = other.total == other.captured and not other.origin.is_saved
        if side.total < side.captured and is_whole and side.origin.filters in (None, (), (BUSY,)):
            context.warn(
                f"filters left samples out of {side.title} alone, and those show as changes; give them here too"
            )


def _one_sided_filters(captures: Sequence[Capture]) -> Iterator[tuple[Capture, Capture, list[str]]]:
    """Pairs of captures, each with the patterns that may have changed the first and that the second has not met."""
    by_filters = {capture.origin.filters: capture for capture in captures}
    for (own, capture), (others, other) in permutations(by_filters.items(), 2):
        if own and others is not None:
            flags = {"--hide", "--root"}
            if capture.total < capture.captured:
                flags |= {"--focus", "--ignore"}
            yield capture, other, [each for each in own if _flag_of(each) in flags and each not in others]


def _flag_of(spelled: str) -> str:
    return spelled.partition(" ")[0]


def _with_names_on_one_side(sides: Sequence[Profile], others: OtherSpellings, settings: Settings) -> Doubt | None:
    if not filters_in(settings):
        return None
    modules, fix = named_unequally(sides), "pass --before-libs and --after-libs"
    if settings.busy and (with_waits := sorted(filter(libraries.enters_the_kernel, modules))):
        return Doubt(f"--busy knows waits by their names in {with_waits[0]}, and only one side has those", fix)
    if modules and (name := _picked_among(modules, sides, others, settings._patterns)):
        return Doubt(f"the filters pick among the functions of {name}, and only one side has names", fix)
    return None


def _with_one_side_in_groups(sides: Sequence[Profile], others: OtherSpellings, settings: Settings) -> Doubt | None:
    for side, other in permutations(sides):
        if side.grouping in ("function", other.grouping) or _may_have_had_them(side, settings):
            continue
        functions, patterns = side.functions, settings._patterns
        if side.grouping == "address":  # Such a row names its function, but not those into which that is inlined.
            functions = [functions[frame.function] for frames in set(side.frames) for frame in frames if frame.line]
            patterns = tuple(pattern for pattern in patterns if not is_an_address(pattern))
        modules = {_module_name(function).lower() for function in functions if function.module}
        if name := _picked_among(modules, sides, others, patterns):
            problem = f"the filters pick among the functions of {name}, and {side.title} was saved --by {side.grouping}"
            return Doubt(problem, "save it without --by, or with these filters")
    return None


def _may_have_had_them(profile: Profile, settings: Settings) -> bool:
    if profile.origin.filters is None:
        return profile.total < profile.captured
    return filters_in(settings).issubset(profile.origin.filters)


def _picked_among(modules: set[str], sides: Sequence[Profile], others: OtherSpellings, patterns: Sequence[str]) -> str:
    """One of these modules, given in lower case, of whose functions the patterns find some and not all."""
    picked: set[str] = set()
    left: set[str] = set()
    for side in sides:
        with_copies, found = find(side, patterns, others)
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
