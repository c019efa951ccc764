"""Turns calls that have a beginning and an end into the time that each stack was on top."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from aps5conv.api import CaptureBuilder, Stack, Thread, Timed
from aps5conv_plugins.inputs.json_profiles.tree import Budget, Tree

# Long rows are cut at round times, so that a window or a timeline gets the part that lies in it.
_LEAST_PIECES = 200
_MOST_PIECES = 200_000


class Span(NamedTuple):
    start: int
    end: int
    order: int
    """Of two with the same times, the first in the file is the caller."""
    location: int


class Piece(NamedTuple):
    start: int
    end: int
    stack: Stack


class Pairing:
    """Makes spans of one thread's beginnings and ends, which come in order of time."""

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._open: dict[int, tuple[Hashable, int, int]] = {}
        """By order: the key, the start and the location."""
        self._open_with: dict[Hashable, list[int]] = defaultdict(list)
        self._early_ends: dict[tuple[Hashable, int], int] = defaultdict(int)

    def begin(self, key: Hashable, at: int, order: int, location: int) -> None:
        if self._early_ends.get((key, at)):  # It took no time, and its end was written first.
            self._early_ends[key, at] -= 1
            return
        self._open[order] = key, at, location
        self._open_with[key].append(order)

    def end(self, key: Hashable | None, at: int) -> None:
        """Ends the latest with this key, or without a key the latest of all."""
        if key is None and self._open:
            order, (key, start, location) = self._open.popitem()
            self._open_with[key].pop()
        elif self._open_with.get(key):
            order = self._open_with[key].pop()
            _, start, location = self._open.pop(order)
        else:
            self._early_ends[key, at] += 1
            return
        self._spans.append(Span(start, at, order, location))

    @property
    def unended(self) -> int:
        return len(self._open)

    @property
    def unbegun(self) -> int:
        return sum(self._early_ends.values())

    def spans(self, last: int) -> list[Span]:
        """What has not ended lasts until `last`."""
        return self._spans + [Span(start, last, order, location) for order, (_, start, location) in self._open.items()]


class Sweep:
    """A span that outlasts its caller goes on without it, so that each keeps its own length."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._nodes: list[tuple[int | None, int]] = []
        self._child = cache(self._new_node)
        self._tree = Tree(self._nodes.__getitem__, budget)

    def pieces(self, spans: Iterable[Span]) -> Iterator[Piece]:
        """Of one thread, in order of time."""
        calls = sorted((start, -end, order, location) for start, end, order, location in spans if start < end)
        # At one instant ends come first, innermost first.
        moments = [(start, True, index) for index, (start, _, _, _) in enumerate(calls)]
        moments += [(-end, False, -index) for index, (_, end, _, _) in enumerate(calls)]
        moments.sort()
        stack_at = cache(self._tree.stack)  # A thread comes back to its stacks, and is to pay for each once.
        running: list[int] = []
        path: list[int | None] = [None]
        previous = 0
        for at, begins, index in moments:
            if at > previous or not running:
                if (node := path[-1]) is not None:
                    yield Piece(previous, at, stack_at(node))
                previous = at
            entering = [index] if begins else self._leave(-index, running, path)
            for call in entering:
                running.append(call)
                path.append(self._child(path[-1], calls[call][3]))

    def _leave(self, call: int, running: list[int], path: list[int | None]) -> list[int]:
        """Returns the calls that stood above it."""
        above = []
        while (top := running.pop()) != call:
            above.append(top)
        del path[len(running) + 1 :]
        if above:  # A node costs as much memory as this many frames of a stack.
            self._budget.spend(32 * len(above))
        return above[::-1]

    def _new_node(self, parent: int | None, location: int) -> int:
        self._nodes.append((parent, location))
        return len(self._nodes) - 1


def add_pieces(builder: CaptureBuilder, pieces_of: dict[Thread, list[Piece]], duration: int) -> None:
    """For pieces whose times are nanoseconds from the clock's start."""
    covered = sum(end - start for pieces in pieces_of.values() for start, end, _ in pieces)
    step = 10 ** int(math.log10(max(1, duration // _LEAST_PIECES, 10 * covered // _MOST_PIECES)))
    for thread, pieces in pieces_of.items():
        for start, end, stack in pieces:
            while start < end:
                cut = min(end, start - start % step + step)
                builder.add(thread, Timed(start / 1e9, cut / 1e9, stack, cut - start))
                start = cut
