"""The two ways in which a profile is changed. Both keep totals, waiting samples and the tables in step."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from aps5conv.model.capture import Stack, Thread
from aps5conv.model.function import Frame, Function
from aps5conv.model.profile import Profile


def rewrite_stacks(profile: Profile, change: Callable[[Stack], Stack]) -> Profile:
    """Replace each stack. An empty replacement drops its samples."""

    def changed(stacks: dict[Stack, int]) -> dict[Stack, int]:
        result: dict[Stack, int] = {}
        for stack, count in stacks.items():
            if new := change(stack):
                result[new] = result.get(new, 0) + count
        return result

    return replace(
        profile, threads=[with_stacks(t, changed(t.stacks), changed(t.waiting or {})) for t in profile.threads]
    )


def with_stacks(thread: Thread, stacks: dict[Stack, int], waiting: dict[Stack, int]) -> Thread:
    dropped = sum(thread.stacks.values()) - sum(stacks.values())
    returns = None if dropped else thread.returns
    return replace(thread, stacks=stacks, waiting=waiting, total=max(0, thread.total - dropped), returns=returns)


def rewrite_frames(profile: Profile, frames_of: Callable[[int], Sequence[tuple[Function, str, int]]]) -> Profile:
    """Give each location that has samples new frames. Functions that are left without samples go."""
    used = profile.used_locations()
    new = {location: frames_of(location) for location in used}
    functions = sorted({function for frames in new.values() for function, _, _ in frames}, key=_canonical)
    index_of = {function: index for index, function in enumerate(functions)}
    frames = [
        tuple(Frame(index_of[function], file, line) for function, file, line in new[location])
        if location in used
        else ()
        for location in range(len(profile.locations))
    ]
    return replace(profile, frames=frames, functions=functions)


def without_unused(profile: Profile) -> Profile:
    functions = profile.functions
    return rewrite_frames(profile, lambda i: [(functions[f], file, line) for f, file, line in profile.frames[i]])


def _canonical(function: Function) -> tuple[object, ...]:
    return str(function.module), function.start or 0, function.symbol, function.kind, function.given_name
