"""A profile's samples by thread, slice of time and call path, for a viewer that adds up whichever the user chooses."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Literal

from aps5conv.model import ticks
from aps5conv.model.capture import Thread
from aps5conv.model.clock import Clock, Stack, Times
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.profile import Profile
from aps5conv.model.samples import busy, undecided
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
    recorded_within: Sequence[tuple[float, float] | None] = ()
    """For each thread with a `ticks_a_second`, the seconds outside which that rate does not hold."""
    has_a_measured_interval: bool = False
    """If so, a window's interval is its own length over the samples of its busiest thread."""


def breakdown(profile: Profile, with_lines: Profile) -> Breakdown:
    """`with_lines` is the profile itself, or the same with more frames for its locations."""
    tree = _Tree(with_lines)
    found = timeline(profile, _SLOWEST) if profile.clock else None
    slices = _slices(profile, profile.clock, found) if profile.clock and found else []
    parts: list[Part] = []
    captured = []
    starts = [each.start_s for each in slices]
    for index, thread in enumerate(profile.threads):
        counts = _ThreadCounts(thread, tree, starts)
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
        recorded_within=list(map(ticks.recorded_within, profile.threads)),
        has_a_measured_interval=ticks.has_a_measured_interval(profile),
    )


class _Tree:
    """An item is twice a function's index, and one more where it is inlined."""

    def __init__(self, profile: Profile) -> None:
        table = [
            tuple(2 * function + (1 if level else 0) for level, function in enumerate(inside))
            for inside in profile.function_table
        ]
        pool = profile._pool
        samples = {(location,): 0 for location in pool.returns} | dict(pool.stacks)

        @cache  # Many stacks differ only in their leaf.
        def path_of(callers: Stack) -> Stack:
            return tuple(chain.from_iterable(map(table.__getitem__, callers)))

        paths = {stack: path_of(stack[:-1]) + table[stack[-1]] for stack in samples}
        widths: dict[Stack, int] = defaultdict(int)
        for stack, count in samples.items():
            widths[paths[stack]] += count
        tree = CallTree(widths)
        order, self.depth = tree.widest_first()
        place = {node: index for index, node in enumerate(order)}
        self.item = [tree.item[node] for node in order]
        self.node_of = {stack: place[tree.node_of[path]] for stack, path in paths.items()}
        """By stack of locations."""


class _ThreadCounts:
    def __init__(self, thread: Thread, tree: _Tree, starts: Sequence[float]) -> None:
        """`starts` are those of the slices."""
        self._thread, self._node_of = thread, tree.node_of
        self._counts: dict[tuple[int, Kind], dict[int, int]] = defaultdict(lambda: defaultdict(int))
        self.captured = [0] * len(starts)
        by_kind: dict[Kind, Mapping[Stack, int]] = {
            "working": busy(thread),
            "waiting": thread.waiting or {},
            "perhaps waiting": undecided(thread),
        }
        for kind, stacks in by_kind.items():
            for stack, count in stacks.items():
                self._counts[_NO_SLICE, kind][self._node_of[stack]] += count
        for location, count in (thread.returns or {}).items():
            self._counts[_NO_SLICE, "returns"][self._node_of[location,]] += count
        if starts and thread.times:
            self._move_into_slices(thread.times, starts)

    def parts(self, thread: int) -> Iterator[Part]:
        for (index, kind), counts in sorted(self._counts.items()):
            if in_order := {node: counts[node] for node in sorted(counts) if counts[node]}:
                yield Part(thread=thread, slice=index, kind=kind, counts=in_order)

    def _move_into_slices(self, times: Times, starts: Sequence[float]) -> None:
        for index, (stack, state), samples in times._totals_by(times._positions(starts)):
            if state != "returns":
                self.captured[index] += samples
            if not stack or (state == "returns" and self._thread.returns is None):
                continue
            kind: Kind = "perhaps waiting" if state == "undecided" else state
            node = self._node_of[stack]
            self._counts[index, kind][node] += samples
            self._counts[_NO_SLICE, kind][node] -= samples


def _slices(profile: Profile, clock: Clock, found: Timeline) -> list[Slice]:
    """The timeline's own stretches, unless each sample has its own time."""
    if found.resolution_s or clock.hitches or clock.end_s <= clock.start_s:
        return [Slice(start_s=s.start_s, end_s=s.end_s, label=s.label, frames=s.frames) for s in found.stretches]
    step = _round_step((clock.end_s - clock.start_s) / _MOST_SLICES_OF_INSTANTS)
    steps = range(math.floor(clock.start_s / step), math.ceil(clock.end_s / step))
    edges = (round(number * step, 9) for number in steps)
    # A sliver at either end would hold too few samples to say anything.
    inner = [edge for edge in edges if clock.start_s + step / 2 < edge < clock.end_s - step / 2]
    frames = profile._placed_frames
    return [
        Slice(start_s=start, end_s=end, label="", frames=frames.between(start, end) if frames else None)
        for start, end in pairwise([clock.start_s, *inner, clock.end_s])
    ]


def _round_step(least_s: float) -> float:
    """A length that a person would type: 1, 2 or 5 times a power of ten, and a microsecond or more."""
    power = 10.0 ** math.floor(math.log10(max(least_s, 1e-6)))
    return next(step for step in (power, 2 * power, 5 * power, 10 * power) if step >= least_s)
