"""Which module lies where in a process, for recordings that hold absolute addresses. Replay their events in order."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from typing import NamedTuple


class Mapping(NamedTuple):
    start: int
    end: int
    module: int
    """An index from the CaptureBuilder."""
    offset: int = 0
    """The module's own address for `start`."""


class AddressSpace:
    def __init__(self) -> None:
        self._starts: list[int] = []
        self._mappings: list[Mapping] = []
        self._shares_its_lists = False
        self.known: dict[Hashable, int] = {}
        """For the reader to note what it has worked out from the mappings. It is emptied whenever they change."""

    def copy(self) -> "AddressSpace":
        """It costs nothing until either changes, which most forked processes do not before they exec or end."""
        copied = AddressSpace()
        copied._starts, copied._mappings = self._starts, self._mappings
        self._shares_its_lists = copied._shares_its_lists = True
        return copied

    def map(self, mapping: Mapping) -> None:
        """It takes the place of whatever lay there."""
        if mapping.start < mapping.end:
            self._replace(mapping.start, mapping.end, [mapping])

    def unmap(self, start: int, end: int) -> None:
        if start < end:
            self._replace(start, end, [])

    def at(self, address: int) -> Mapping | None:
        index = bisect_right(self._starts, address) - 1
        return self._mappings[index] if index >= 0 and address < self._mappings[index].end else None

    def _replace(self, start: int, end: int, new: list[Mapping]) -> None:
        first, last = bisect_left(self._starts, start), bisect_left(self._starts, end)
        if first and self._mappings[first - 1].end > start:
            first -= 1
        if covered := self._mappings[first:last]:
            head, tail = covered[0], covered[-1]
            if head.start < start:
                new = [head._replace(end=start), *new]
            if tail.end > end:
                new = [*new, tail._replace(start=end, offset=tail.offset + end - tail.start)]
        if self._shares_its_lists:
            self._starts, self._mappings, self._shares_its_lists = list(self._starts), list(self._mappings), False
        self._mappings[first:last] = new
        self._starts[first:last] = [mapping.start for mapping in new]
        self.known.clear()
