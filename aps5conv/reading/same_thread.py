"""Finds a thread that two samplers took. The one for all threads has the worker too, whose own file gives no id."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from aps5conv.model.capture import Capture, Thread
from aps5conv.model.libraries import is_runtime, is_system

# In the examples, a thread's two captures have over 90% of their frames in common.
_LEAST_IN_COMMON = 0.8
_LEAST_DEPTH = 2  # An idle thread's one frame may be the entry that all threads share.
_MOST_CAPTURES_TO_PAIR = 8

_Shares = dict[tuple[str, int], float]
"""By a module's name and an RVA, how often that is a frame of a sample."""


class ThreadTwice(NamedTuple):
    in_common: float
    id: int
    path: Path
    other: Path


def thread_in_two_captures(captures: Sequence[Capture], paths: Sequence[Path]) -> ThreadTwice | None:
    shares_of = cache(_frames_in_own_code)
    to_pair = list(zip(captures, paths, strict=True))[:_MOST_CAPTURES_TO_PAIR]
    found = []
    for (capture, path), (other, other_path) in permutations(to_pair, 2):
        for thread_id, thread, candidate in _candidates(capture, other):
            in_common = _in_common(shares_of(thread, capture), shares_of(candidate, other))
            if in_common > _LEAST_IN_COMMON:
                found.append(ThreadTwice(in_common, thread_id, path, other_path))
    return max(found, default=None)


def _candidates(capture: Capture, other: Capture) -> Iterator[tuple[int, Thread, Thread]]:
    """Each thread that has an id, with the other's of that id, or with its only one if that has none."""
    by_id = {thread.id: thread for thread in other.threads}
    anonymous = by_id.get(None) if len(other.threads) == 1 else None
    for thread in capture.threads:
        if thread.id is not None and (candidate := by_id.get(thread.id, anonymous)):
            yield thread.id, thread, candidate


def _frames_in_own_code(thread: Thread, capture: Capture) -> _Shares:
    """Callers count too: a thread file's top addresses are mostly those."""
    by_location = Counter(thread.returns)
    for stack, count in thread.stacks.items():
        for location in stack:
            by_location[location] += count
    shares: _Shares = {}
    for location, count in by_location.items():
        index, rva, _ = capture.locations[location]
        if index is not None and rva is not None:
            module = capture.modules[index].name
            if not (is_system(module) or is_runtime(module)):
                shares[module, rva] = shares.get((module, rva), 0) + count / max(1, thread.total)
    return shares


def _in_common(one: _Shares, other: _Shares) -> float:
    """As a share of the shallower, since a sampler may have listed only some of its frames."""
    shared = sum(min(one[address], other[address]) for address in one.keys() & other.keys())
    return shared / max(_LEAST_DEPTH, min(sum(one.values()), sum(other.values())))
