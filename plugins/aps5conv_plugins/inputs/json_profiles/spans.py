"""Turns calls that have a beginning and an end into the time that each stack was on top."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from operator import sub
from typing import NamedTuple

from aps5conv.api import CaptureBuilder, Clock, Stack, Thread
from aps5conv_plugins.inputs.json_profiles.rows import interned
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


class Pieces(NamedTuple):
    """A thread's stretches with one stack on top, in order of time. There may be millions, so they are columns."""

    starts: list[int]
    ends: list[int]
    stack_ids: list[int]
    stacks: list[Stack]

    def lengths(self) -> Iterator[int]:
        return map(sub, self.ends, self.starts)

    def totals(self) -> Iterator[tuple[Stack, int]]:
        """The time of each stack."""
        totals = [0] * len(self.stacks)
        for stack_id, length in zip(self.stack_ids, self.lengths(), strict=True):
            totals[stack_id] += length
        return zip(self.stacks, totals, strict=True)

    def counted_from(self, zero: int) -> "Pieces":
        return self._replace(starts=[start - zero for start in self.starts], ends=[end - zero for end in self.ends])

    def cut_at_multiples_of(self, step: int) -> "Pieces":
        starts, ends, stack_ids = [], [], []
        for start, end, stack_id in zip(self.starts, self.ends, self.stack_ids, strict=True):
            cut = start - start % step + step
            starts.append(start)
            stack_ids.append(stack_id)
            while cut < end:
                ends.append(cut)
                starts.append(cut)
                stack_ids.append(stack_id)
                cut += step
            ends.append(end)
        return Pieces(starts, ends, stack_ids, self.stacks)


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

    def pieces(self, spans: Iterable[Span]) -> Pieces:
        """Of one thread."""
        calls = sorted((start, -end, order, location) for start, end, order, location in spans if start < end)
        # At one instant ends come first, innermost first. The sort is stable, so it keeps the order given here.
        times = [-end for _, end, _, _ in reversed(calls)] + [start for start, _, _, _ in calls]
        starts, ends, nodes = [], [], []
        running: list[int] = []
        path: list[int | None] = [None]
        previous, first_start = 0, len(calls)
        for moment in sorted(range(len(times)), key=times.__getitem__):
            at = times[moment]
            if running and at > previous:
                starts.append(previous)
                ends.append(at)
                nodes.append(path[-1])
            previous = at
            if moment >= first_start:
                entering = [moment - first_start]
            else:
                entering = self._leave(first_start - 1 - moment, running, path)
            for call in entering:
                running.append(call)
                path.append(self._child(path[-1], calls[call][3]))
        stack_ids, different = interned(nodes)
        return Pieces(starts, ends, stack_ids, list(map(self._tree.stack, different)))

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


def add_pieces(builder: CaptureBuilder, pieces_of: dict[Thread, Pieces]) -> Clock:
    """For pieces whose times are nanoseconds from the start of the clock, which is returned."""
    duration = max((pieces.ends[-1] for pieces in pieces_of.values() if pieces.ends), default=0)
    covered = sum(sum(pieces.lengths()) for pieces in pieces_of.values())
    step = 10 ** int(math.log10(max(1, duration // _LEAST_PIECES, 10 * covered // _MOST_PIECES)))
    for thread, whole in pieces_of.items():
        pieces = whole.cut_at_multiples_of(step)
        starts_s, ends_s = (start / 1e9 for start in pieces.starts), (end / 1e9 for end in pieces.ends)
        builder.add_stretches(thread, starts_s, ends_s, pieces.stack_ids, pieces.stacks, pieces.lengths())
    return Clock(start_s=0, end_s=duration / 1e9)
