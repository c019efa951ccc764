"""`--focus`, `--ignore`, `--hide`, `--root` and `--busy`. The first four mean what they do in pprof."""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from aps5conv.analysis.inlined_names import joined_spellings
from aps5conv.analysis.rewrite import rewrite_stacks, without_unused
from aps5conv.base.errors import Error
from aps5conv.model import samples
from aps5conv.model.clock import Stack
from aps5conv.model.function import Frame, Function, in_one_style, told_apart
from aps5conv.model.names import NameStyle, shorten, without_place
from aps5conv.model.profile import Profile
from aps5conv.model.source_paths import parts_of, shared_ending
from aps5conv.run.context import Context
from aps5conv.run.settings import Settings

_ADDRESS = re.compile(r"(.+?)\+0x([0-9a-fA-F]+)(?: \(.+\))?")  # With the name, it is a row of `--by address`.
_LINE = re.compile(r"(?:([^!]+)!)?([^!]+?):([0-9]{1,10})(?: \((.+)\))?")  # With both, it is a row of `--by line`.
# As a regular expression, each would match nearly every frame of a profile that lacks it.
_BRACKETED_FRAMES = ("[truncated]", "[unlisted]", "[unknown]", "[unnamed]", "[jit]")


def matching(functions: Iterable[Function], patterns: Sequence[str]) -> set[int]:
    """The indexes of the functions whose spelling any of the patterns matches, as the filters match them.

    A pattern is a regular expression. But text that is pasted from the summary, such as `ntdll.dll+0x5aa58` or
    `submit(int)`, would not match itself as one, and is taken literally.
    """
    functions = list(functions) if patterns else []
    spellings = _by_spelling(functions, {})
    found: set[int] = set()
    for pattern in patterns:
        found |= _matches(spellings, pattern) | _by_alias(functions, pattern)
    return found


def as_diff_rows(sides: Sequence[list[Function]], style: NameStyle) -> list[list[Function]]:
    """Each side's functions, spelled as their rows are. A Rust function has its hash on all sides if one needs it."""
    sides = [told_apart(in_one_style(side, style)) for side in sides]
    with_hash = {each.symbol: each.given_name for side in sides for each in side if each.given_name and each._is_styled}

    def as_row(function: Function) -> Function:
        return function._replace(given_name=with_hash[function.symbol]) if function.symbol in with_hash else function

    return [list(map(as_row, side)) for side in sides]


def functions_at(profile: Profile, pattern: str) -> set[Function]:
    """The functions at the address or the source line that a pattern is. Empty for any other pattern."""
    found = set()
    for set_apart in (_set_addresses_apart, _set_lines_apart):
        with_copies, copies = set_apart(profile, [pattern])
        found |= {with_copies.functions[index] for index in copies.get(pattern, ())}
    return found


def apply_filters(profile: Profile, other_sides: Sequence[Profile], context: Context) -> tuple[Profile, list[str]]:
    """The filtered profile, and each flag and pattern that matches nothing.

    A pattern that is pasted from any side of a diff is literal on all.
    """
    settings = context.settings
    if not settings._patterns and not settings.busy:
        return profile, []
    profile, found, unmatched = _find_patterns(profile, other_sides, settings)
    files = {frame.file for frames in set(profile.frames) for frame in frames if frame.file}
    profile = replace(profile, _unfiltered_files=profile._unfiltered_files | files)
    if settings.busy:
        profile = _without_waiting(profile, context)
    if settings.focus:
        focus = _locations(profile, found["--focus"])
        profile = rewrite_stacks(profile, lambda stack: () if focus.isdisjoint(stack) else stack)
    if settings.ignore:
        ignore = _locations(profile, found["--ignore"])
        profile = rewrite_stacks(profile, lambda stack: stack if ignore.isdisjoint(stack) else ())
    if settings.hide:
        profile = _hide(profile, found["--hide"])
    if settings.root:
        profile = _start_at(profile, found["--root"])
    return without_unused(profile), unmatched


def _find_patterns(
    profile: Profile, other_sides: Sequence[Profile], settings: Settings
) -> tuple[Profile, dict[str, set[int]], list[str]]:
    """The profile with copies of functions for single places, the functions that each flag finds, and the misses."""
    profile, at_address = _set_addresses_apart(profile, settings._patterns)
    profile, at_line = _set_lines_apart(profile, settings._patterns)
    at_place = at_address | at_line
    if other_sides:
        spellings = _by_spelling_in_a_diff(profile, other_sides, settings.names or "full")
    else:
        spellings = _by_spelling(profile.functions, {})
    asked = {"--focus": settings.focus, "--ignore": settings.ignore, "--hide": settings.hide, "--root": settings.root}
    found: dict[str, set[int]] = {flag: set() for flag in asked}
    unmatched = []
    for flag, patterns in asked.items():
        if patterns:
            profile.require_stacks(flag)
        for pattern in patterns:
            functions = at_place.get(pattern) or _matches(spellings, pattern) | _by_alias(profile.functions, pattern)
            found[flag] |= functions
            if not functions:
                unmatched.append(f"{flag} {pattern}")
    return profile, found, unmatched


def _set_addresses_apart(profile: Profile, patterns: Sequence[str]) -> tuple[Profile, dict[str, set[int]]]:
    """For each pattern that is an address, the functions there: copies, which stand for that address alone."""
    address_of: dict[str, tuple[str, int | None]] = {}
    for pattern in patterns:
        if match := _ADDRESS.fullmatch(pattern):
            address_of[pattern] = match[1].lower(), int(match[2], 16)
    if not address_of:
        return profile, {}
    copies_at: dict[tuple[str, int | None], set[int]] = {address: set() for address in address_of.values()}
    functions, frames = list(profile.functions), list(profile.frames)
    for location, (module, rva, _) in enumerate(profile.locations):
        if module is None or (address := (profile.modules[module].name.lower(), rva)) not in copies_at:
            continue
        copied = []
        for frame in frames[location]:
            copies_at[address].add(len(functions))
            copied.append(frame._replace(function=len(functions)))
            functions.append(functions[frame.function])
        frames[location] = tuple(copied)
    found = {pattern: copies_at[address] for pattern, address in address_of.items()}
    return replace(profile, functions=functions, frames=frames), found


def _set_lines_apart(profile: Profile, patterns: Sequence[str]) -> tuple[Profile, dict[str, set[int]]]:
    """Likewise for each pattern that is a source line, such as `driver.cpp:43`."""
    lines = {pattern: match for pattern in patterns if (match := _LINE.fullmatch(pattern))}
    if not lines:
        return profile, {}
    functions, every_frame = list(profile.functions), sorted({frame for each in set(profile.frames) for frame in each})
    copies: dict[Frame, Frame] = {}
    found: dict[str, set[int]] = {pattern: set() for pattern in lines}
    for pattern, match in lines.items():
        module, file, line, name = match[1], parts_of(match[2]), int(match[3]), match[4]
        for frame in every_frame:
            if frame.line != line or shared_ending(file, parts_of(frame.file)) < len(file):
                continue
            function = functions[frame.function]
            if name not in (None, function.name) or module not in (None, function.module and function.module.name):
                continue
            if frame not in copies:
                copies[frame] = frame._replace(function=len(functions))
                functions.append(function)
            found[pattern].add(copies[frame].function)
    frames = [tuple(copies.get(frame, frame) for frame in inside) for inside in profile.frames]
    return replace(profile, functions=functions, frames=frames), found


def _by_alias(functions: Sequence[Function], pattern: str) -> set[int]:
    """A name that is not shown counts only in full, so that a part of one does not catch a function by surprise."""
    found = set()
    for index, function in enumerate(functions):
        for twin in function.twins:
            names = (twin.spelling, twin.name, shorten(twin.name))
            with suppress(re.error, OverflowError, RecursionError), warnings.catch_warnings(action="ignore"):
                if pattern in names or any(re.fullmatch(pattern, name) for name in names):
                    found.add(index)
    return found


def _by_spelling(functions: Sequence[Function], joined: Mapping[str, Collection[str]]) -> dict[str, list[int]]:
    """Whether a name has a place depends on what else was sampled, so `update$` must find it either way."""
    indexes: dict[str, list[int]] = defaultdict(list)
    for index, function in enumerate(functions):
        own = function.spelling
        for spelling in {own, without_place(own), *joined.get(own, ())}:
            indexes[spelling].append(index)
    return indexes


def _by_spelling_in_a_diff(profile: Profile, other_sides: Sequence[Profile], style: NameStyle) -> dict[str, list[int]]:
    """A pattern may have been pasted from a side as it was saved, or from the diff's rows, which are in `style`."""
    indexes = _by_spelling(profile.functions, joined_spellings([profile, *other_sides]))
    others = [side.functions for side in other_sides]
    own_rows, *other_rows = as_diff_rows([profile.functions, *others], style)
    for spelling, found in _by_spelling(own_rows, {}).items():
        indexes.setdefault(spelling, []).extend(found)
    for function in chain(*others, *other_rows):
        indexes.setdefault(function.spelling, [])
    return indexes


def _matches(spellings: Mapping[str, Sequence[int]], pattern: str) -> set[int]:
    """`spellings` has all that the pattern may have been pasted from, each with its functions here."""
    containing = [spelling for spelling in spellings if pattern in spelling]
    literal = {index for spelling in containing for index in spellings[spelling]}
    is_pasted = bool(containing) or pattern in _BRACKETED_FRAMES
    try:
        with warnings.catch_warnings(action="ignore"):
            expression = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as failure:
        if is_pasted:
            return literal
        problem = f"the pattern {pattern} is no regular expression ({failure}), and no frame contains it"
        raise Error(problem, "put a backslash before special characters") from None
    if is_pasted and not expression.fullmatch(pattern):
        return literal
    return {index for spelling in filter(expression.search, spellings) for index in spellings[spelling]}


def _locations(profile: Profile, functions: set[int]) -> set[int]:
    return {location for location, inside in enumerate(profile.function_table) if not functions.isdisjoint(inside)}


def _without_waiting(profile: Profile, context: Context) -> Profile:
    if doubtful := profile.maybe_waiting():
        kept = profile.unit.amount(doubtful)
        context.warn(f"--busy keeps {kept} in unnamed system code, which may be waits; see aps5conv doctor")
    return replace(profile, threads=[samples.without_waiting(thread) for thread in profile.threads])


def _hide(profile: Profile, functions: set[int]) -> Profile:
    left = {old: tuple(frame for frame in old if frame.function not in functions) for old in set(profile.frames)}
    frames = [left[old] for old in profile.frames]
    return rewrite_stacks(replace(profile, frames=frames), lambda stack: tuple(filter(frames.__getitem__, stack)))


def _start_at(profile: Profile, functions: set[int]) -> Profile:
    locations, frames = list(profile.locations), list(profile.frames)
    new_root = {}
    for location in sorted(_locations(profile, functions)):
        depth = next(depth for depth, frame in enumerate(frames[location]) if frame.function in functions)
        new_root[location] = len(frames) if depth else location
        if depth:  # The function is inlined here. Its hosts go from the root, and stay where they are called again.
            locations.append(locations[location])
            frames.append(frames[location][depth:])

    def from_root(stack: Stack) -> Stack:
        for depth, location in enumerate(stack):
            if location in new_root:
                return (new_root[location], *stack[depth + 1 :])
        return ()

    return rewrite_stacks(replace(profile, locations=locations, frames=frames), from_root)
