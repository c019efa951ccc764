"""The only code that changes a thread's samples, so that its columns and totals always stay in step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from aps5conv.model.capture import Stack, Thread

K = TypeVar("K")


class CountFellError(Exception):
    """A count is lower in the later copy of a thread. `location` is None for the thread's total."""

    def __init__(self, location: int | None, old: int, new: int) -> None:
        self.location, self.old, self.new = location, old, new


def with_baselines(threads: Sequence[Thread]) -> list[Thread]:
    """Note the size of each thread of one capture, before anything is merged with it or filtered out of it."""
    ticks = max(thread.total for thread in threads)
    return [
        replace(thread, captured=thread.captured or thread.total, ticks=thread.ticks or ticks) for thread in threads
    ]


def remap(thread: Thread, new_stack: Callable[[Stack], Stack], *, keep_waiting: bool = True) -> Thread:
    """Replace each stack. Stacks that become equal add up, and an empty replacement drops its samples."""
    stacks = _remapped(thread.stacks if keep_waiting else _working(thread), new_stack)
    waiting = None
    if thread.waiting is not None:
        waiting = _remapped(thread.waiting, new_stack) if keep_waiting else {}
    dropped = sum(thread.stacks.values()) - sum(stacks.values())
    returns = None  # Without stacks, nobody knows who called the samples that were dropped.
    if thread.returns is not None and not dropped:
        callers = _remapped({(location,): count for location, count in thread.returns.items()}, new_stack)
        returns = {location: count for (location,), count in callers.items()}
    return replace(thread, stacks=stacks, waiting=waiting, returns=returns, total=max(0, thread.total - dropped))


def without_waiting(thread: Thread) -> Thread:
    return remap(thread, lambda stack: stack, keep_waiting=False)


def with_waiting(thread: Thread, waits: Callable[[Stack], bool]) -> Thread:
    """The thread with the samples of these stacks marked as waiting."""
    return replace(thread, waiting={stack: count for stack, count in thread.stacks.items() if waits(stack)})


def unlisted(thread: Thread) -> int:
    """The samples that a flat thread has in its total and in no row."""
    return max(0, thread.total - sum(thread.stacks.values())) if thread.is_flat else 0


def with_unlisted(thread: Thread, location: int) -> Thread:
    """The thread with a row at this location for its unlisted samples."""
    stack = (location,)
    return replace(thread, stacks={**thread.stacks, stack: thread.stacks.get(stack, 0) + unlisted(thread)})


def subtract(late: Thread, early: Thread) -> Thread:
    """What a thread gained between two copies of it, on one table of locations. Raises CountFellError."""
    if late.total < early.total:
        raise CountFellError(None, early.total, late.total)

    def gain(new: Mapping[K, int], old: Mapping[K, int], location_of: Callable[[K], int]) -> dict[K, int]:
        for key, count in old.items():
            may_be_missing = late.is_partial and key not in new
            if new.get(key, 0) < count and not may_be_missing:
                raise CountFellError(location_of(key), count, new.get(key, 0))
        return {key: rest for key, count in new.items() if (rest := count - old.get(key, 0))}

    stacks = gain(late.stacks, early.stacks, lambda stack: stack[-1])
    returns = None
    if late.returns is not None and (early.returns is not None or not early.is_flat):
        returns = gain(late.returns, early.returns or {}, lambda location: location)
    waiting = None
    if late.waiting is not None:
        waited_before = early.waiting or {}
        waiting = {}
        for stack, count in late.waiting.items():
            if (waited := min(count - waited_before.get(stack, 0), stacks.get(stack, 0))) > 0:
                waiting[stack] = waited
    total = late.total - early.total if late.is_flat else sum(stacks.values())
    filtered_out = max(0, (late.captured - late.total) - (early.captured - early.total))
    return replace(late, stacks=stacks, waiting=waiting, returns=returns, total=total, captured=total + filtered_out)


def _working(thread: Thread) -> dict[Stack, int]:
    waiting = thread.waiting or {}
    return {stack: rest for stack, count in thread.stacks.items() if (rest := count - waiting.get(stack, 0))}


def _remapped(stacks: Mapping[Stack, int], new_stack: Callable[[Stack], Stack]) -> dict[Stack, int]:
    result: dict[Stack, int] = {}
    for stack, count in stacks.items():
        if new := new_stack(stack):
            result[new] = result.get(new, 0) + count
    return result
