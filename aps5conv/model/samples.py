"""The only code that changes a thread's samples, so that its counts, waits, times and totals always stay in step."""

from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from typing import TypeVar

from aps5conv.model.capture import Thread
from aps5conv.model.clock import Kind, Stack, State, Timed, Times
from aps5conv.model.stacks import add_up

K = TypeVar("K")


class CountFellError(Exception):
    """A count is lower in the later copy of a thread. `location` is None for the thread's total."""

    def __init__(self, location: int | None, old: int, new: int) -> None:
        self.location, self.old, self.new = location, old, new


def remap(thread: Thread, new_stack: Callable[[Stack], Stack]) -> Thread:
    """Replace each stack. Stacks that become equal add up, and an empty replacement drops its samples."""
    stacks = _remapped(thread.stacks, new_stack)
    dropped = sum(thread.stacks.values()) - sum(stacks.values())
    returns = None  # Without stacks, nobody knows who called the samples that were dropped.
    if thread.returns is not None and not dropped:
        callers = _remapped({(location,): count for location, count in thread.returns.items()}, new_stack)
        returns = {location: count for (location,), count in callers.items()}
    times = None
    if thread.times is not None:
        times = thread.times._changed(lambda stack, state: (stack and new_stack(stack), state))
    return replace(
        thread,
        stacks=stacks,
        waiting=None if thread.waiting is None else _remapped(thread.waiting, new_stack),
        undecided=None if thread.undecided is None else _remapped(thread.undecided, new_stack),
        returns=returns,
        times=times,
        total=max(0, thread.total - dropped),
    )


def without_waiting(thread: Thread) -> Thread:
    if not thread.waiting:
        return thread
    times = None
    if thread.times is not None:
        times = thread.times._changed(lambda stack, state: (() if state == "waiting" else stack, state))
    stacks, total = _minus(thread.stacks, thread.waiting), max(0, thread.total - thread.waiting_total)
    return replace(thread, stacks=stacks, waiting={}, returns=None, times=times, total=total)


def busy(thread: Thread) -> dict[Stack, int]:
    """The samples in which a thread surely worked."""
    return _minus(thread.stacks, idle(thread))


def idle(thread: Thread) -> dict[Stack, int]:
    """The samples in which a thread waited, or may have. A plugin may have marked some as both."""
    both = add_up([thread.waiting or {}, thread.undecided or {}])
    return {stack: min(count, thread.stacks.get(stack, 0)) for stack, count in both.items()}


def undecided(thread: Thread) -> dict[Stack, int]:
    """The samples in which a thread may have waited, without those in which it surely did."""
    return _minus(idle(thread), thread.waiting or {}) if thread.undecided else {}


def with_states(
    thread: Thread, state_of: Callable[[Stack], State], leaves_to_ask: Set[int], leaves_to_redo: Set[int]
) -> Thread:
    """Mark each stack as working, waiting or undecided, as far as that did not come with the thread.

    One whose leaf is not among `leaves_to_ask` works. Timed rows that came as waiting stay so.
    """
    if thread.never_waits:
        return replace(thread, waiting={}, undecided={})
    stacks = thread.stacks
    if thread.waiting is not None and thread.undecided is not None:
        if not leaves_to_redo:
            return thread
        stacks = {stack: count for stack, count in stacks.items() if stack[-1] in leaves_to_redo}
    marked: dict[State, dict[Stack, int]] = {"waiting": {}, "undecided": {}}
    for stack, count in stacks.items():
        if stack[-1] in leaves_to_ask and (state := state_of(stack)) != "working":
            marked[state][stack] = count
    waiting = marked["waiting"]
    if thread.waiting is not None:
        waiting = thread.waiting | {stack: count for stack, count in waiting.items() if stack[-1] in leaves_to_redo}
    elif thread.times is not None:
        waiting = thread.times._waits() | waiting
    kept = {stack: count for stack, count in (thread.undecided or {}).items() if stack not in stacks}
    in_doubt = _minus(kept | marked["undecided"], waiting)

    def with_state(stack: Stack, state: State) -> Kind:
        if state in ("waiting", "returns") or stack not in stacks:
            return stack, state
        if stack in in_doubt:
            return stack, "undecided"
        return stack, "waiting" if waiting.get(stack) == stacks[stack] else "working"

    times = None if thread.times is None else thread.times._changed(with_state)
    return replace(thread, waiting=waiting, undecided=in_doubt, times=times)


def only_waiting(thread: Thread) -> Thread:
    times = None if thread.times is None else thread.times._changed(lambda stack, _: (stack, "waiting"))
    return replace(thread, waiting=dict(thread.stacks), undecided={}, times=times)


def unlisted(thread: Thread) -> int:
    """The samples that a flat thread has in its total and in no row."""
    return max(0, thread.total - sum(thread.stacks.values())) if thread.is_flat else 0


def with_unlisted(thread: Thread, location: int) -> Thread:
    """The thread with a row at this location for its unlisted samples."""
    stack = (location,)
    return replace(thread, stacks={**thread.stacks, stack: thread.stacks.get(stack, 0) + unlisted(thread)})


def add(thread: Thread, row: Timed) -> None:
    """Give a thread that is being made some samples with a time."""
    if not row.samples:
        return
    if thread.times is None:
        thread.times = Times()
    thread.times.append(row)
    _count(thread, row.stack, row.state, row.samples)


def _count(thread: Thread, stack: Stack, state: State, samples: int) -> None:
    if state == "returns":
        if stack and thread.returns is not None:
            _add(thread.returns, stack[0], samples)
        return
    thread.captured += samples
    if not stack:
        return
    thread.total += samples
    _add(thread.stacks, stack, samples)
    if state == "waiting" and thread.waiting is not None:
        _add(thread.waiting, stack, samples)
    if state == "undecided" and thread.undecided is not None:
        _add(thread.undecided, stack, samples)


def add_all(thread: Thread, times: Times) -> None:
    """Give a thread that is being made many samples at once. They are all working ones."""
    if thread.times is not None:
        for row in times:
            add(thread, row)
        return
    thread.times = times
    thread.stacks = {stack: count for (stack, _), count in times._totals().items()}
    thread.total = thread.captured = sum(thread.stacks.values())


def scaled(thread: Thread, factor: int) -> Thread:
    """The thread in a unit that is this many times as fine."""

    def times_factor(counts: Mapping[K, int] | None) -> dict[K, int] | None:
        return None if counts is None else {key: count * factor for key, count in counts.items()}

    times = None
    if thread.times is not None:
        times = Times(row._replace(samples=row.samples * factor) for row in thread.times)
    return replace(
        thread,
        stacks=times_factor(thread.stacks) or {},
        waiting=times_factor(thread.waiting),
        undecided=times_factor(thread.undecided),
        returns=times_factor(thread.returns),
        times=times,
        total=thread.total * factor,
        captured=thread.captured * factor,
        ticks=thread.ticks * factor,
        ticks_a_second=thread.ticks_a_second and thread.ticks_a_second * factor,
    )


def between(thread: Thread, start_s: float, end_s: float) -> Thread:
    """The thread with only the timed rows whose middles lie there. Its ticks are left for the caller to count."""
    every = thread.times or Times()
    times = every._only(start_s <= middle < end_s for middle in every._middles())
    selected = replace(
        thread,
        stacks={},
        waiting=None if thread.waiting is None else {},
        undecided=None if thread.undecided is None else {},
        returns=None if thread.returns is None else {},
        times=times,
        total=0,
        captured=0,
        ticks=0,
    )
    for (stack, state), samples in times._totals().items():
        _count(selected, stack, state, samples)
    return selected


def subtract(late: Thread, early: Thread, unlisted_stack: Stack = ()) -> Thread:
    """What a thread gained between two copies of it, on one table of locations. Raises CountFellError.

    `unlisted_stack` holds the samples of the stacks that a copy leaves out, and so of those that left its list.
    It has no times: which rows are new is for the caller to say, with `between`.
    """
    if late.total < early.total:
        raise CountFellError(None, early.total, late.total)

    def gain(new: Mapping[K, int], old: Mapping[K, int], location_of: Callable[[K], int]) -> dict[K, int]:
        for key, count in old.items():
            may_be_missing = late.is_partial and key not in new
            if new.get(key, 0) < count and not may_be_missing:
                raise CountFellError(location_of(key), count, new.get(key, 0))
        return _minus(new, old)

    def part_gained(new: Mapping[Stack, int] | None, old: Mapping[Stack, int] | None) -> dict[Stack, int] | None:
        if new is None:
            return None
        return {stack: min(count, stacks[stack]) for stack, count in _minus(new, old or {}).items() if stack in stacks}

    stacks = gain(late.stacks, early.stacks, lambda stack: stack[-1])
    if unlisted_stack in stacks and not late.is_flat:
        had_before = sum(count for stack, count in early.stacks.items() if stack not in late.stacks)
        stacks = _minus(stacks, {unlisted_stack: had_before})
    returns = None
    if late.returns is not None and (early.returns is not None or not early.is_flat):
        returns = gain(late.returns, early.returns or {}, lambda location: location)
    total = late.total - early.total if late.is_flat else sum(stacks.values())
    filtered_out = max(0, (late.captured - late.total) - (early.captured - early.total))
    return replace(
        late,
        stacks=stacks,
        waiting=part_gained(late.waiting, early.waiting),
        undecided=part_gained(late.undecided, early.undecided),
        returns=returns,
        times=None,
        total=total,
        captured=total + filtered_out,
    )


def _add(counts: dict[K, int], key: K, count: int) -> None:
    counts[key] = counts.get(key, 0) + count


def _minus(whole: Mapping[K, int], part: Mapping[K, int]) -> dict[K, int]:
    if not part:
        return dict(whole)
    return {key: rest for key, count in whole.items() if (rest := count - part.get(key, 0)) > 0}


def _remapped(stacks: Mapping[Stack, int], new_stack: Callable[[Stack], Stack]) -> dict[Stack, int]:
    result: dict[Stack, int] = {}
    for stack, count in stacks.items():
        if new := new_stack(stack):
            result[new] = result.get(new, 0) + count
    return result
