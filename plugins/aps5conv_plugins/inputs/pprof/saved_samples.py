"""The samples of a pprof profile that we wrote, as threads."""

from typing import Any, NamedTuple

from aps5conv.api import Stack, Thread
from aps5conv_plugins.inputs.pprof.message import what_is_left
from aps5conv_plugins.pprof_format import Extras


class _Counts(NamedTuple):
    """What a sample says, but for its stack."""

    thread: Thread
    own: int
    returns: int
    state: dict[Stack, int] | None
    """The thread's `waiting` or `undecided`, if it counts in one."""


def threads_and_stacks(
    message: Any, strings: list[str], extras: Extras, locations: dict[int, int]
) -> tuple[list[Thread], list[Stack]]:
    """`locations` has our index for each id. The stacks are by sample, and are taken out of the message."""
    threads = {label: _empty_thread(fields, extras) for label, fields in extras["threads"].items()}
    unlisted = _unlisted(message, extras) if any(thread.is_flat for thread in threads.values()) else set()
    stacks = []
    counts_of: dict[bytes, _Counts] = {}
    for sample in message.sample:
        ids = sample.location_id[::-1]
        stack = tuple(map(locations.__getitem__, ids))
        stacks.append(stack)
        rest = what_is_left(sample, "location_id")
        if rest not in counts_of:
            counts_of[rest] = _counts(sample, strings, threads)
        thread, own, returns, state = counts_of[rest]
        if thread.is_flat and ids[-1] in unlisted:
            continue
        if own < 0 or not stack:
            raise ValueError("a sample has a negative count, or no stack")
        if own:
            thread.stacks[stack] = thread.stacks.get(stack, 0) + own
        if own and state is not None:
            state[stack] = state.get(stack, 0) + own
        if returns and thread.returns is not None:
            thread.returns[stack[0]] = thread.returns.get(stack[0], 0) + returns
    if any(not thread.is_flat and thread.total != sum(thread.stacks.values()) for thread in threads.values()):
        raise ValueError("a thread's samples do not add up")
    return list(threads.values()), stacks


def _empty_thread(fields: dict[str, Any], extras: Extras) -> Thread:
    thread = Thread(**fields, waiting={})
    thread.returns = {} if thread.is_flat and extras["has_inclusive"] else None
    thread.undecided = {} if "time" in extras else None  # Version 1 leaves it for the core to work out.
    return thread


def _unlisted(message: Any, extras: Extras) -> set[int]:
    """The ids of the locations whose samples the core works out from a flat thread's total, unless they have times."""
    if "time" in extras and extras["time"]["clock"]:
        return set()
    return {entry.id for entry in message.location if not entry.mapping_id}  # All else that is flat has a module.


def _counts(sample: Any, strings: list[str], threads: dict[str, Thread]) -> _Counts:
    labels = {strings[label.key]: strings[label.str] for label in sample.label}
    thread, own = threads[labels["thread"]], sample.value[0]
    returns = 0 if thread.returns is None else sample.value[1] - own
    states = {"waiting": thread.waiting, "undecided": thread.undecided}
    return _Counts(thread, own, returns, states.get(labels.get("state", "")))
