"""The outermost frames in which a recorder names a sample's process and thread by id. They are no functions.

| roots                                   | written by                                 |
|-----------------------------------------|--------------------------------------------|
| `process 7:"app";thread (8): Main`      | py-spy                                     |
| `tid:8`                                 | Python's profiling.sampling                |
| `P7;T0:8`                               | Austin                                     |
| `[main tid=8]`                          | async-profiler                             |
| `app-7`, `app-7/8`                      | stackcollapse-perf.pl's --pid and --tid    |
| `app (7);thread-8`                      | `--to collapsed`, for several processes    |
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from aps5conv.analysis.rewrite import rewrite_stacks, without_unused
from aps5conv.model.capture import Location, Thread
from aps5conv.model.clock import Stack
from aps5conv.model.function import TRUNCATED, Frame
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context

_THREAD = r"""(?x)
    thread\ \((?:0x)?[0-9A-Fa-f]+\)(?::\ .*)?
  | tid:\d+
  | T(?:\d+:\d+|\d[0-9a-f]{2,})
  | \[(?:.*\ )?tid=\d+\]
  | .+-(?:\d+|\?)/\d+
  | thread-\d+
"""
_PROCESS = r'process \d+(?::".*)?|P\d+|.+-\d+|.+ \(\d+\)'


def without_changed_ids(profiles: Sequence[Profile], context: Context) -> list[Profile]:
    """Each run has other ids, so in a diff these roots would be functions that came and went."""
    sides = list(map(_Roots, profiles))
    have_changed = len({side.names() for side in sides}) > 1
    if not (have_changed and any(side.are_beyond_doubt() for side in sides)):
        return list(profiles)
    context.note("the roots that name a process or a thread are left out, because their ids differ between the sides")
    return [side.left_out() for side in sides]


def warn_of_threads_in_roots(profile: Profile, context: Context) -> None:
    """They are one thread to us, so each gets only a share of the frame."""
    roots = _Roots(profile)
    if any(len(roots.threads_in(thread)) > 1 for thread in profile.threads):
        problem = "its threads are read as one, so milliseconds a frame may be too low"
        fix = "give a format that has threads, such as py-spy's speedscope, Python's --gecko or perf.data"
        context.warn(f"{profile.title}: {problem}; {fix}")


class _Roots:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._threads, self._processes = _locations_like(_THREAD, profile), _locations_like(_PROCESS, profile)
        has_any = self._threads or self._processes
        self._stacks = [stack for thread in profile.threads for stack in thread.stacks] if has_any else []

    def names(self) -> frozenset[str]:
        name_at = self._threads | self._processes
        return frozenset(name_at[location] for stack in self._stacks for location in stack[: self._depth(stack)])

    def are_beyond_doubt(self) -> bool:
        """`P1` or `level-2` may be a function, unless every stack has such a root, and some stack more."""
        if any(map(self.threads_in, self._profile.threads)):
            return True
        have_callees = any(self._depth(stack) < len(stack) for stack in self._stacks)
        return have_callees and all(map(self._depth, self._stacks))

    def threads_in(self, thread: Thread) -> set[str]:
        if not self._threads:
            return set()
        roots = {location for stack in thread.stacks for location in stack[: self._depth(stack)]}
        return {self._threads[location] for location in roots if location in self._threads}

    def left_out(self) -> Profile:
        """The profile without them. A sample that has no other frame is `[truncated]`."""
        profile = self._profile
        no_stack = (len(profile.locations),)
        extended = replace(
            profile,
            locations=[*profile.locations, Location(None, None, False)],
            frames=[*profile.frames, (Frame(len(profile.functions)),)],
            functions=[*profile.functions, TRUNCATED],
        )
        return without_unused(rewrite_stacks(extended, lambda stack: stack[self._depth(stack) :] or no_stack))

    def _depth(self, stack: Stack) -> int:
        """How many there are: a process's parents, the process, and at last the thread."""
        for depth, location in enumerate(stack):
            if location in self._threads:
                return depth + 1
            if location not in self._processes:
                return depth
        return len(stack)


def _locations_like(pattern: str, profile: Profile) -> dict[int, str]:
    """Those whose function has no module and such a name, each with the name.

    What follows `thread (8)` is left out, because py-spy may learn it only after the first samples.
    """
    names = {
        index: function.symbol.partition(": ")[0]
        for index, function in enumerate(profile.functions)
        if function.module is None and re.fullmatch(pattern, function.symbol)
    }
    if not names:
        return {}
    return {
        location: names[frames[0].function]
        for location, frames in enumerate(profile.frames)
        if len(frames) == 1 and frames[0].function in names
    }
