"""`--focus`, `--ignore`, `--hide`, `--root` and `--busy`. The first four mean what they do in pprof."""

from collections.abc import Sequence
from dataclasses import replace

from aps5conv.analysis.patterns import OtherSpellings, find, is_a_source_line
from aps5conv.analysis.rewrite import rewrite_stacks, without_unused
from aps5conv.base.text import printable
from aps5conv.model import samples
from aps5conv.model.clock import Stack
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context
from aps5conv.run.settings import Settings

BUSY = "--busy"


def filtered(profiles: Sequence[Profile], others: OtherSpellings, context: Context) -> list[Profile]:
    """A pattern need match in only one of the profiles, which have functions and no rows of `--by line`."""
    results = [_apply_filters(profile, others, context) for profile in profiles]
    for flag, patterns in _patterns_by_flag(context.settings).items():
        for pattern in patterns:
            if all(pattern in unmatched for _, unmatched in results):
                advice = "patterns are matched against frames as the summary spells them"
                if is_a_source_line(pattern) and not any(profile.has_lines for profile in profiles):
                    advice = "frames have source lines only with --inline"
                context.warn(f"{flag} {pattern} matches no frame; {advice}")
    return [profile for profile, _ in results]


def filters_in(settings: Settings) -> set[str]:
    """As `Origin.filters` has them. A second pattern widens --focus and --root, so each of those is one filter."""
    filters = {_spelled("--focus", settings.focus), _spelled("--root", settings.root)} - {""}
    filters |= {_spelled("--ignore", [pattern]) for pattern in settings.ignore}
    filters |= {_spelled("--hide", [pattern]) for pattern in settings.hide}
    return filters | {BUSY} if settings.busy else filters


def _spelled(flag: str, patterns: Sequence[str]) -> str:
    return " ".join(f"{flag} {printable(pattern)}" for pattern in sorted(set(patterns)))


def _apply_filters(profile: Profile, others: OtherSpellings, context: Context) -> tuple[Profile, set[str]]:
    """The filtered profile, and the patterns that match nothing."""
    filters, earlier = filters_in(context.settings), profile.origin.filters
    if not filters:
        return profile, set()
    settings = _without_repeats(context.settings, earlier or ())
    if earlier is not None:
        profile = replace(profile, origin=replace(profile.origin, filters=tuple(sorted(filters.union(earlier)))))
    for flag, patterns in _patterns_by_flag(settings).items():
        if patterns:
            profile.require_stacks(flag)
    profile, found = find(profile, settings._patterns, others)

    def found_by(patterns: Sequence[str]) -> set[int]:
        return {index for pattern in patterns for index in found[pattern]}

    files = {frame.file for frames in set(profile.frames) for frame in frames if frame.file}
    profile = replace(profile, _unfiltered_files=profile._unfiltered_files | files)
    if settings.busy:
        profile = _without_waiting(profile, context)
    if settings.focus:
        focus = _locations(profile, found_by(settings.focus))
        profile = rewrite_stacks(profile, lambda stack: () if focus.isdisjoint(stack) else stack)
    if settings.ignore:
        ignore = _locations(profile, found_by(settings.ignore))
        profile = rewrite_stacks(profile, lambda stack: stack if ignore.isdisjoint(stack) else ())
    if settings.hide:
        profile = _hide(profile, found_by(settings.hide))
    if settings.root:
        profile = _start_at(profile, found_by(settings.root))
    return without_unused(profile), {pattern for pattern, indexes in found.items() if not indexes}


def _without_repeats(settings: Settings, earlier: Sequence[str]) -> Settings:
    """What --focus or --root kept a stack for may be gone since, by --hide or --by module."""
    if _spelled("--focus", settings.focus) in earlier:
        settings = replace(settings, focus=())
    if _spelled("--root", settings.root) in earlier:
        settings = replace(settings, root=())
    return settings


def _patterns_by_flag(settings: Settings) -> dict[str, Sequence[str]]:
    return {"--focus": settings.focus, "--ignore": settings.ignore, "--hide": settings.hide, "--root": settings.root}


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
