"""Which of a capture's addresses can show that a file is not the build that ran.

Where perf follows frame pointers in code that has none, it takes any number that lies in code for a caller, and soon
loses its way. So in a recording a return address counts only if the walk went on from it: through two more frames in
modules, or to a root at which many walks end, as they do just beyond `main` if libc has no frame pointers.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import islice
from typing import NamedTuple

from aps5conv.model.capture import Capture
from aps5conv.model.module import NO_MODULE, Module

# Builds share a timestamp only if it was fixed, as SOURCE_DATE_EPOCH does, and every run pays for this check.
_MOST_BESIDE_A_TIMESTAMP = 32
_SHARE_OF_A_TRUE_ROOT = 1 / 4


class Footprints(NamedTuple):
    """Each gives a module's addresses, for each of the captures that were merged. Most build ids need none."""

    returns: Callable[[], Sequence[Collection[int]]] = tuple
    """Beside a timestamp, only a few."""
    sampled: Callable[[], Sequence[Collection[int]]] = tuple


def footprints_in(capture: Capture, locations_of: Mapping[int, Collection[int]]) -> dict[int, Footprints]:
    """By module, the addresses among its locations that are evidence."""
    witness = _Witness(capture)
    return {
        index: Footprints(
            returns=cache(partial(witness.returns, capture.modules[index], locations)),
            sampled=partial(witness.sampled, locations),
        )
        for index, locations in locations_of.items()
    }


class _Witness:
    """What it learns from a capture's stacks serves all the modules."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture

    def returns(self, module: Module, locations: Collection[int]) -> list[set[int]]:
        most = None
        if module.is_identified and not module.build_id:  # These can refuse no file, so they are not worth sifting.
            most = _MOST_BESIDE_A_TIMESTAMP
        elif module.path:
            locations = self._walked_through.intersection(locations)
        return [set(islice(self._addresses(group, is_return=True), most)) for group in self._by_capture(locations)]

    def sampled(self, locations: Collection[int]) -> list[set[int]]:
        """Only leaves: another program's pprof file does not mark its callers as return addresses."""
        groups = self._by_capture(self._leaves.intersection(locations))
        return [set(self._addresses(group, is_return=False)) for group in groups]

    def _by_capture(self, locations: Collection[int]) -> Sequence[Collection[int]]:
        return [used.intersection(locations) for used in self._locations_by_source] or [locations]

    def _addresses(self, locations: Collection[int], *, is_return: bool) -> Iterator[int]:
        capture = self._capture
        sure = (capture.locations[index] for index in locations if index not in capture._guessed)
        return (location.rva for location in sure if location.rva and location.is_return == is_return)

    @cached_property
    def _locations_by_source(self) -> list[set[int]]:
        """Empty unless it is a merge."""
        used: dict[str, set[int]] = defaultdict(set)
        if len({thread.source for thread in self._capture.threads}) > 1:
            for thread in self._capture.threads:
                used[thread.source].update(*thread.stacks, thread.returns or ())
        return list(used.values())

    @cached_property
    def _leaves(self) -> set[int]:
        return {stack[-1] for thread in self._capture.threads for stack in thread.stacks if stack}

    @cached_property
    def _walked_through(self) -> set[int]:
        """The locations beyond which the walk found two frames in modules, or a true root."""
        capture = self._capture
        modules = {index for index, module in enumerate(capture.modules) if module.name != NO_MODULE}
        placed = {index for index, location in enumerate(capture.locations) if location.module in modules}
        stacks = [stack for thread in capture.threads for stack in thread.stacks]
        roots = _frequent_roots(capture) & placed
        next_to_a_root = {stack[1] for stack in stacks if len(stack) > 1 and stack[0] in roots}
        return next_to_a_root | {
            location
            for stack in stacks
            for outer, caller, location in zip(stack, stack[1:], stack[2:], strict=False)
            if outer in placed and caller in placed
        }


def _frequent_roots(capture: Capture) -> set[int]:
    samples: Counter[int] = Counter()
    for thread in capture.threads:
        for stack, count in thread.stacks.items():
            if stack:
                samples[stack[0]] += count
    fewest = _SHARE_OF_A_TRUE_ROOT * samples.total()
    return {root for root, count in samples.items() if count > fewest}
