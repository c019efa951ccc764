"""The two ways in which a profile is changed. Both keep totals, waiting samples and the tables in step."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

from aps5conv.model import samples
from aps5conv.model.clock import Stack
from aps5conv.model.function import Frame, Function
from aps5conv.model.profile import Profile

K = TypeVar("K", bound=Hashable)

NewFrames = Sequence[tuple[Function, str, int]]
"""As frames, but with the functions themselves in place of their indexes."""


def rewrite_stacks(profile: Profile, change: Callable[[Stack], Stack]) -> Profile:
    """Replace each stack. An empty replacement drops its samples."""
    return replace(profile, threads=[samples.remap(thread, change) for thread in profile.threads])


def rewrite_locations(profile: Profile, keys: Sequence[K], frames_for: Callable[[K], NewFrames]) -> Profile:
    """Give each location that has samples the frames for its key. Functions that are left without samples go.

    `keys` has one for each location. Locations with equal keys share the work, and their frames.
    """
    used = profile.used_locations()
    new = {key: frames_for(key) for key in dict.fromkeys(keys[location] for location in used)}
    functions = _in_canonical_order({function for frames in new.values() for function, _, _ in frames})
    index_of = {function: index for index, function in enumerate(functions)}
    indexed = {
        key: tuple([Frame(index_of[function], file, line) for function, file, line in inside])
        for key, inside in new.items()
    }
    frames = [indexed[key] if location in used else () for location, key in enumerate(keys)]
    return replace(profile, frames=frames, functions=functions)


def rewrite_frames(profile: Profile, change: Callable[[tuple[Frame, ...]], NewFrames]) -> Profile:
    """Change the frames of each location that has samples. Functions that are left without samples go."""
    return rewrite_locations(profile, profile.frames, change)


def rewrite_functions(profile: Profile, functions: Sequence[Function], levels: int | None = None) -> Profile:
    """Replace each function by the one at its index. Equal ones join, and only `levels` of inlining are kept."""

    def replaced(frames: tuple[Frame, ...]) -> NewFrames:
        return [(functions[index], file, line) for index, file, line in frames[:levels]]

    return rewrite_frames(profile, replaced)


def without_unused(profile: Profile) -> Profile:
    return rewrite_functions(profile, profile.functions)


def _in_canonical_order(functions: Iterable[Function]) -> list[Function]:
    """Every field counts, or the order of a set would show in the output."""
    text_of = cache(str)  # Modules are few, and slow to spell.

    def key(function: Function) -> tuple[object, ...]:
        symbol, module, start, kind, style, given_name = function
        return text_of(module), start or 0, symbol, kind, given_name, style, start is None

    return sorted(functions, key=key)
