"""The two ways in which a profile is changed. Both keep totals, waiting samples and the tables in step."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from aps5conv.model import samples
from aps5conv.model.clock import Stack
from aps5conv.model.function import Frame, Function
from aps5conv.model.profile import Profile


def rewrite_stacks(profile: Profile, change: Callable[[Stack], Stack]) -> Profile:
    """Replace each stack. An empty replacement drops its samples."""
    return replace(profile, threads=[samples.remap(thread, change) for thread in profile.threads])


def rewrite_frames(profile: Profile, frames_of: Callable[[int], Sequence[tuple[Function, str, int]]]) -> Profile:
    """Give each location that has samples new frames. Functions that are left without samples go."""
    new = {location: frames_of(location) for location in profile.used_locations()}
    functions = sorted({function for frames in new.values() for function, _, _ in frames}, key=_canonical)
    index_of = {function: index for index, function in enumerate(functions)}
    frames: list[tuple[Frame, ...]] = [()] * len(profile.locations)
    for location, inside in new.items():
        frames[location] = tuple(Frame(index_of[function], file, line) for function, file, line in inside)
    return replace(profile, frames=frames, functions=functions)


def rewrite_functions(profile: Profile, functions: Sequence[Function], levels: int | None = None) -> Profile:
    """Replace each function by the one at its index. Equal ones join, and only `levels` of inlining are kept."""

    def frames_of(location: int) -> list[tuple[Function, str, int]]:
        return [(functions[index], file, line) for index, file, line in profile.frames[location][:levels]]

    return rewrite_frames(profile, frames_of)


def without_unused(profile: Profile) -> Profile:
    return rewrite_functions(profile, profile.functions)


def _canonical(function: Function) -> tuple[object, ...]:
    return str(function.module), function.start or 0, function.symbol, function.kind, function.given_name
