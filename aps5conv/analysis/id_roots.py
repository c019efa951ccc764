"""The outermost frames in which a recorder names a sample's process and thread by id. They are no functions."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple

from aps5conv.analysis.rewrite import rewrite_stacks, without_unused
from aps5conv.model.capture import Location
from aps5conv.model.clock import Stack
from aps5conv.model.function import TRUNCATED, Frame
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context

# For the start of a stack, with `;` after each frame. The group is the thread's id.
_ROOTS = r"""(?x)
    tid:(\d+);                                            # Python's profiling.sampling
  | P\d+; T([0-9a-f:]+);                                  # Austin
  | \[(?:[^;]*\ )?tid=(\d+)\];                            # async-profiler
  | [^;]+-(?:\d{3,}|\?)/(\d+);(?=.)                       # stackcollapse-perf.pl --tid, unlike `part-1/4`
  | (?:[^;]+\ \(\d+\);|process\ \d+;)? thread-(\d+);      # Our folded text of several processes
  | (?:process\ \d+:".*?";)*+                             # py-spy. In its text, a command may span frames.
    (?:thread\ \(((?:0x)?[0-9A-Fa-f]+)\)(?::\ [^;]*)?;)?
"""
_MOST_ROOTS = 32
_LEAST_SHARE = 0.01


class _Roots(NamedTuple):
    names: list[str]
    thread_id: str | None


def without_changed_ids(before: Profile, after: Profile, context: Context) -> list[Profile]:
    """Each run has other ids, so in a diff these roots would be functions that came and went."""
    old_roots, new_roots = _roots_in(before), _roots_in(after)
    old, new = ({name for roots in side.values() for name in roots.names} for side in (old_roots, new_roots))
    if not old and not new:
        return [before, after]
    if old and new and (old <= new or new <= old):  # One run, in which threads only started, or only ended.
        return [before, after]
    context.note("the roots that name a process or a thread by id are left out where only one side has them")
    return [_without(old - new, old_roots, before), _without(new - old, new_roots, after)]


def warn_of_threads_in_roots(profile: Profile, context: Context) -> None:
    """They are one thread to us, so each gets only a share of the frame."""
    roots = _roots_in(profile)
    if not roots:
        return
    for thread in profile.threads:
        by_id: Counter[str] = Counter()
        for stack, count in thread.stacks.items():
            if stack in roots and (thread_id := roots[stack].thread_id):
                by_id[thread_id] += count
        in_the_others = by_id.total() - max(by_id.values(), default=0)
        if in_the_others > _LEAST_SHARE * thread.total:
            problem = "its threads are read as one, so milliseconds a frame may be too low"
            fix = "give a format that has threads, such as py-spy's speedscope, Python's --gecko or perf.data"
            context.warn(f"{profile.title}: {problem}; {fix}")
            return


def _roots_in(profile: Profile) -> dict[Stack, _Roots]:
    """For the stacks that have any."""
    names = ["" if function.module else function.symbol.replace(";", ",") for function in profile.functions]
    numbered = {index for index, name in enumerate(names) if name and re.search(r"\d", name)}
    if not numbered:  # As in any sampler's capture.
        return {}
    found = {}
    for stack in (stack for thread in profile.threads for stack in thread.stacks):
        if profile.frames[stack[0]][0].function in numbered:
            start = "".join(f"{names[profile.frames[at][0].function] or '?'};" for at in stack[:_MOST_ROOTS])
            if (match := re.match(_ROOTS, start)) and match[0]:
                thread_id = match[match.lastindex] if match.lastindex else None
                found[stack] = _Roots(match[0].split(";")[:-1], thread_id)
    return found


def _without(unwanted: Set[str], roots: dict[Stack, _Roots], profile: Profile) -> Profile:
    """A sample that is left with no frame is `[truncated]`."""
    no_stack = (len(profile.locations),)

    def shortened(stack: Stack) -> Stack:
        names = roots[stack].names if stack in roots else []
        kept = tuple(at for at, name in zip(stack, names, strict=False) if name not in unwanted)
        return (kept + stack[len(names) :]) or no_stack

    extended = replace(
        profile,
        locations=[*profile.locations, Location(None, None, False)],
        frames=[*profile.frames, (Frame(len(profile.functions)),)],
        functions=[*profile.functions, TRUNCATED],
    )
    return without_unused(rewrite_stacks(extended, shortened))
