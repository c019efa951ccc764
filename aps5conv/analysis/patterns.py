"""Which functions a pattern finds, for the filters and for `--function`."""

import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from aps5conv.base.errors import Error
from aps5conv.model.function import Frame, Function
from aps5conv.model.names import shorten, without_place
from aps5conv.model.profile import Profile
from aps5conv.model.source_paths import parts_of, shared_ending

_ADDRESS = re.compile(r"(.+?)\+0x([0-9a-fA-F]+)(?: \(.+\))?")  # With the name, it is a row of `--by address`.
_LINE = re.compile(r"(?:([^!]+)!)?([^!]+?):([0-9]{1,10})(?: \((.+)\))?")  # With both, it is a row of `--by line`.
# An address or a line that is surely not meant as a regular expression.
_PLAIN_PLACE = r"[\w .+-]*\w\+0x[0-9a-fA-F]+|[\w .:/!-]+\.\w+:[0-9]+"
# As a regular expression, each would match nearly every frame of a profile that lacks it.
_BRACKETED_FRAMES = ("[truncated]", "[unlisted]", "[unknown]", "[unnamed]", "[jit]")

OtherSpellings = Mapping[Function, Collection[str]]
"""In a diff, for the functions of every side: the spellings that find it besides its own."""


def matching(functions: Iterable[Function] | Profile, patterns: Sequence[str]) -> set[int]:
    """The indexes of the functions whose spelling any of the patterns matches, as the filters match them.

    A pattern is a regular expression. But text that is pasted from the summary, such as `ntdll.dll+0x5aa58` or
    `submit(int)`, would not match itself as one, and is taken literally. Given a whole profile, an address or a
    source line also finds the functions that hold it.
    """
    if not patterns:
        return set()
    if not isinstance(functions, Profile):
        return set().union(*_by_spelling(list(functions), patterns, {}).values())
    profile = functions
    with_copies, found = find(profile, patterns, {})
    matched = {with_copies.functions[index] for indexes in found.values() for index in indexes}
    return {index for index, function in enumerate(profile.functions) if function in matched}


def find(profile: Profile, patterns: Sequence[str], others: OtherSpellings) -> tuple[Profile, dict[str, set[int]]]:
    """The profile with copies of functions for single places, and the indexes of those that each pattern finds."""
    profile, at_address = _set_addresses_apart(profile, patterns)
    profile, at_line = _set_lines_apart(profile, patterns)
    at_a_place = {pattern: copies for pattern, copies in (at_address | at_line).items() if copies}
    the_rest = [pattern for pattern in patterns if pattern not in at_a_place]
    return profile, at_a_place | _by_spelling(profile.functions, the_rest, others)


def _by_spelling(functions: Sequence[Function], patterns: Sequence[str], others: OtherSpellings) -> dict[str, set[int]]:
    """For each pattern, the indexes of the functions that it finds. One that is pasted from any side is literal."""
    indexes: dict[str, list[int]] = {}
    for function, spellings in others.items():
        indexes |= {spelling: [] for spelling in (function.spelling, *spellings)}
    for index, function in enumerate(functions):
        own = function.spelling
        # Whether a name has a place depends on what else was sampled, so `update$` must find it either way.
        for spelling in {own, without_place(own), *others.get(function, ())}:
            indexes.setdefault(spelling, []).append(index)
    found = {}
    for pattern in patterns:
        spelled = {index for spelling in _matches(indexes, pattern) for index in indexes[spelling]}
        found[pattern] = spelled | _by_alias(functions, pattern)
    return found


def is_an_address(pattern: str) -> bool:
    return bool(_ADDRESS.fullmatch(pattern))


def is_a_source_line(pattern: str) -> bool:
    return bool(_LINE.fullmatch(pattern) and re.fullmatch(_PLAIN_PLACE, pattern))


def _matches(spellings: Collection[str], pattern: str) -> list[str]:
    containing = [spelling for spelling in spellings if pattern in spelling]
    if re.fullmatch(_PLAIN_PLACE, pattern):  # `m.dll+0x12` is no part of `m.dll+0x123`.
        return list(filter(re.compile(rf"{re.escape(pattern)}(?![0-9a-fA-F])").search, containing))
    is_pasted = bool(containing) or pattern.rpartition("!")[2] in _BRACKETED_FRAMES
    try:
        with warnings.catch_warnings(action="ignore"):
            expression = re.compile(_with_empty_arguments(pattern))
    except (re.error, OverflowError, RecursionError) as failure:
        if is_pasted:
            return containing
        problem = f"the pattern {pattern} is no regular expression ({failure}), and no frame contains it"
        raise Error(problem, "put a backslash before special characters") from None
    if is_pasted and not expression.fullmatch(pattern):
        return containing
    return list(filter(expression.search, spellings))


def _with_empty_arguments(pattern: str) -> str:
    """As an empty group, the end of `Draw()` would let it find `DrawText`."""
    return re.sub(r"(?<!\\)\(\)$", r"(?!\\w)", pattern)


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
