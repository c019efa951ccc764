"""A profile's samples by thread, slice of time and call path, for a viewer that adds up whichever the user chooses."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Literal

from aps5conv.model.capture import Thread
from aps5conv.model.clock import Clock, Stack
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.profile import Profile
from aps5conv.model.stacks import CallTree
from aps5conv.reports.timeline import Timeline, timeline

_MOST_SLICES_OF_INSTANTS = 300
_SLOWEST = 3
_NO_SLICE = -1

Kind = Literal["working", "waiting", "perhaps waiting", "returns"]
"""The returns are a flat thread's callers. They are no samples, and add only to inclusive counts."""


@dataclass(frozen=True, kw_only=True)
class Slice:
    """The finest piece of time that can be chosen. Choosing some is the same as `--window` from first to last."""

    start_s: float
    end_s: float
    label: str
    """A hitch's own words."""
    frames: FrameTimes | None


@dataclass(frozen=True, kw_only=True)
class Part:
    """One thread's samples of one kind in one slice."""

    thread: int
    slice: int
    """-1 for what has no time. That part makes up the thread's totals, and so may have negative counts."""
    kind: Kind
    counts: dict[int, int]
    """By the node in which their stack ends, ascending."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Breakdown:
    """The call tree is columns with a row for each node, depth first and with the widest sibling first."""

    function: list[int]
    """An index into the functions of the profile that has the lines."""
    depth: list[int]
    is_inlined: list[bool]
    parts: list[Part]
    slices: list[Slice]
    captured: list[list[int]]
    """For each thread and slice, its samples with those that the filters dropped."""
    timeline: Timeline | None


def breakdown(profile: Profile, with_lines: Profile) -> Breakdown:
    """`with_lines` is the profile itself, or the same with more frames for its locations."""
    tree = _Tree(with_lines)
    found = timeline(profile, _SLOWEST) if profile.clock else None
    slices = _slices(profile, profile.clock, found) if profile.clock and found else []
    parts: list[Part] = []
    captured = []
    for index, thread in enumerate(profile.threads):
        counts = _ThreadCounts(profile, thread, tree, slices)
        captured.append(counts.captured)
        parts += counts.parts(index)
    return Breakdown(
        function=[item // 2 for item in tree.item],
        depth=tree.depth,
        is_inlined=[item % 2 == 1 for item in tree.item],
        parts=parts,
        slices=slices,
        captured=captured,
        timeline=found,
    )


class _Tree:
    """An item is twice a function's index, and one more where it is inlined."""

    def __init__(self, profile: Profile) -> None:
        table = [
            tuple(2 * function + (1 if level else 0) for level, function in enumerate(inside))
            for inside in profile.function_table
        ]
        samples: Counter[Stack] = Counter()
        for thread in profile.threads:
            samples.update(thread.stacks)
            samples.update({(location,): 0 for location in thread.returns or ()})

        @cache  # Many stacks differ only in their leaf.
        def path_of(callers: Stack) -> Stack:
            return tuple(chain.from_iterable(map(table.__getitem__, callers)))

        paths = {stack: path_of(stack[:-1]) + table[stack[-1]] for stack in samples}
        widths: Counter[Stack] = Counter()
        for stack, count in samples.items():
            widths[paths[stack]] += count
        tree = CallTree(widths)
        order, self.depth = tree.widest_first()
        place = {node: index for index, node in enumerate(order)}
        self.item = [tree.item[node] for node in order]
        self.node_of = {stack: place[tree.node_of[path]] for stack, path in paths.items()}
        """By stack of locations."""


class _ThreadCounts:
    def __init__(self, profile: Profile, thread: Thread, tree: _Tree, slices: Sequence[Slice]) -> None:
        self._profile, self._thread, self._node_of = profile, thread, tree.node_of
        self._counts: dict[tuple[int, Kind], Counter[int]] = defaultdict(Counter)
        self.captured = [0] * len(slices)
        for stack, count in thread.stacks.items():
            waited = (thread.waiting or {}).get(stack, 0)
            self._counts[_NO_SLICE, self._kind_unless_waiting(stack)][self._node_of[stack]] += count - waited
            if waited:
                self._counts[_NO_SLICE, "waiting"][self._node_of[stack]] += waited
        for location, count in (thread.returns or {}).items():
            self._counts[_NO_SLICE, "returns"][self._node_of[location,]] += count
        if slices:
            self._move_into(slices)

    def parts(self, thread: int) -> Iterator[Part]:
        for (index, kind), counts in sorted(self._counts.items()):
            if in_order := {node: count for node, count in sorted(counts.items()) if count}:
                yield Part(thread=thread, slice=index, kind=kind, counts=in_order)

    def _move_into(self, slices: Sequence[Slice]) -> None:
        """A row goes to the slice that holds its middle."""
        starts = [each.start_s for each in slices]
        for row in self._thread.times or ():
            index = max(0, bisect_right(starts, row.middle_s) - 1)
            if row.state != "returns":
                self.captured[index] += row.samples
            if not row.stack or (row.state == "returns" and self._thread.returns is None):
                continue
            kind = row.state if row.state in ("waiting", "returns") else self._kind_unless_waiting(row.stack)
            node = self._node_of[row.stack]
            self._counts[index, kind][node] += row.samples
            self._counts[_NO_SLICE, kind][node] -= row.samples

    def _kind_unless_waiting(self, stack: Stack) -> Kind:
        """As `Profile.maybe_waiting` has it."""
        leaf = self._profile.frames[stack[-1]][0].function
        is_in_doubt = leaf in self._profile._unnamed_system_code and not self._thread.never_waits
        return "perhaps waiting" if is_in_doubt else "working"


def _slices(profile: Profile, clock: Clock, found: Timeline) -> list[Slice]:
    """The timeline's own stretches, unless each sample has its own time."""
    if found.resolution_s or clock.hitches or clock.end_s <= clock.start_s:
        return [Slice(start_s=s.start_s, end_s=s.end_s, label=s.label, frames=s.frames) for s in found.stretches]
    step = _round_step((clock.end_s - clock.start_s) / _MOST_SLICES_OF_INSTANTS)
    steps = range(math.floor(clock.start_s / step), math.ceil(clock.end_s / step))
    edges = (round(number * step, 9) for number in steps)
    # A sliver at either end would hold too few samples to say anything.
    inner = [edge for edge in edges if clock.start_s + step / 2 < edge < clock.end_s - step / 2]
    frames = profile.frame_times
    if frames and frames.zero == "unknown":
        frames = None
    return [
        Slice(start_s=start, end_s=end, label="", frames=frames.between(start, end) if frames else None)
        for start, end in pairwise([clock.start_s, *inner, clock.end_s])
    ]


def _round_step(least_s: float) -> float:
    """A length that a person would type: 1, 2 or 5 times a power of ten, and a microsecond or more."""
    power = 10.0 ** math.floor(math.log10(max(least_s, 1e-6)))
    return next(step for step in (power, 2 * power, 5 * power, 10 * power) if step >= least_s)
