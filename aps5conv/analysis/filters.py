"""`--focus`, `--ignore`, `--hide`, `--root` and `--busy`. The first four mean what they do in pprof."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

from aps5conv.analysis.rewrite import rewrite_stacks, with_stacks, without_unused
from aps5conv.context import Context
from aps5conv.errors import Error
from aps5conv.model.capture import Stack
from aps5conv.model.function import Function
from aps5conv.model.profile import Profile

_ADDRESS = re.compile(r"(.+?)\+0x([0-9a-fA-F]+)(?: \(.+\))?")  # With the name, it is a row of `--by address`.


def matching(functions: Iterable[Function], patterns: Sequence[str]) -> set[int]:
    """The indexes of the functions whose spelling any of the patterns matches, as the filters match them.

    A pattern is a regular expression. But text that is pasted from the summary, such as `ntdll.dll+0x5aa58` or
    `submit(int)`, would not match itself as one, and is taken literally.
    """
    spellings = [function.spelling for function in functions] if patterns else []
    return {index for pattern in patterns for index in _matches(spellings, pattern)}


def apply_filters(profile: Profile, context: Context, unmatched: list[str]) -> Profile:
    """The filtered profile. Each flag whose pattern matches nothing is added to `unmatched`."""
    settings = context.settings
    asked = {"--focus": settings.focus, "--ignore": settings.ignore, "--hide": settings.hide, "--root": settings.root}
    if not any(asked.values()) and not settings.busy:
        return profile
    profile, at_address = _set_addresses_apart(profile, [each for patterns in asked.values() for each in patterns])
    spellings = [function.spelling for function in profile.functions]
    found: dict[str, set[int]] = {flag: set() for flag in asked}
    for flag, patterns in asked.items():
        for pattern in patterns:
            profile.require_stacks(flag)
            functions = at_address.get(pattern) or _matches(spellings, pattern)
            found[flag] |= functions
            unmatched += [] if functions else [f"{flag} {pattern}"]

    if settings.busy:
        if doubtful := profile.maybe_waiting():
            context.warn(
                f"--busy keeps {doubtful} samples in unnamed system code, which may be waits; see aps5conv doctor"
            )
        profile = _without_waiting(profile)
    if settings.focus or settings.ignore:
        focus, ignore = _locations(profile, found["--focus"]), _locations(profile, found["--ignore"])

        def kept(stack: Stack) -> Stack:
            return stack if ignore.isdisjoint(stack) and not (settings.focus and focus.isdisjoint(stack)) else ()

        profile = rewrite_stacks(profile, kept)
    if settings.hide:
        profile = _hide(profile, found["--hide"])
    if settings.root:
        profile = _start_at(profile, found["--root"])
    return without_unused(profile)


def _set_addresses_apart(profile: Profile, patterns: Sequence[str]) -> tuple[Profile, dict[str, set[int]]]:
    """For each pattern that is an address, the functions there: copies, which stand for that address alone."""
    wanted = {p: (match[1].lower(), int(match[2], 16)) for p in patterns if (match := _ADDRESS.fullmatch(p))}
    found: dict[tuple[str, int | None], set[int]] = {address: set() for address in wanted.values()}
    functions, frames = list(profile.functions), list(profile.frames)
    for location, (module, rva, _) in enumerate(profile.locations if wanted else ()):
        if module is not None and (address := (profile.modules[module].name.lower(), rva)) in found:
            copies = range(len(functions), len(functions) + len(frames[location]))
            functions += [functions[frame.function] for frame in frames[location]]
            frames[location] = tuple(f._replace(function=i) for f, i in zip(frames[location], copies, strict=True))
            found[address].update(copies)
    return replace(profile, functions=functions, frames=frames), {p: found[address] for p, address in wanted.items()}


def _matches(spellings: Sequence[str], pattern: str) -> set[int]:
    literal = {index for index, spelling in enumerate(spellings) if pattern in spelling}
    try:
        with warnings.catch_warnings(action="ignore"):
            expression = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as failure:
        if literal:
            return literal
        problem = f"the pattern {pattern} is no regular expression ({failure}), and no frame contains it"
        raise Error(problem, "put a backslash before special characters") from None
    if (literal or pattern in ("[truncated]", "[unlisted]")) and not expression.fullmatch(pattern):
        return literal
    return {index for index, spelling in enumerate(spellings) if expression.search(spelling)}


def _locations(profile: Profile, functions: set[int]) -> set[int]:
    return {location for location, inside in enumerate(profile.function_table) if not functions.isdisjoint(inside)}


def _without_waiting(profile: Profile) -> Profile:
    threads = []
    for thread in profile.threads:
        waiting = thread.waiting or {}
        working = {stack: rest for stack, count in thread.stacks.items() if (rest := count - waiting.get(stack, 0))}
        threads.append(with_stacks(thread, working, {}))
    return replace(profile, threads=threads)


def _hide(profile: Profile, functions: set[int]) -> Profile:
    frames = [tuple(frame for frame in inside if frame.function not in functions) for inside in profile.frames]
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
        return next(((new_root[at], *stack[depth + 1 :]) for depth, at in enumerate(stack) if at in new_root), ())

    return rewrite_stacks(replace(profile, locations=locations, frames=frames), from_root)
