"""When samples were taken. Times are seconds on the capture's own clock, which is the one that `--window` uses."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import compress, repeat
from operator import le
from typing import Literal, NamedTuple, Self, TypeVar

K = TypeVar("K")

Stack = tuple[int, ...]
"""Indexes into a table, root first."""

State = Literal["working", "waiting", "undecided", "returns"]
"""Which of a thread's columns a row belongs to. Rows of `returns` are a flat thread's callers, and no samples."""


class Timed(NamedTuple):
    """Samples of one stack, taken at some time from `start_s` to `end_s`. For an instant the two are equal."""

    start_s: float
    end_s: float
    stack: Stack
    """Empty for samples that a filter dropped. They stay, so that each stretch knows how often the sampler ran."""
    samples: int
    state: State = "working"

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


Kind = tuple[Stack, State]


class Times:
    """A thread's samples with their times, in any order.

    There may be millions, so a single sample at an instant takes twelve bytes: its time, and the index of its stack
    and state. The other columns appear with the first row that needs them.
    """

    def __init__(self, rows: Iterable[Timed] = ()) -> None:
        self._starts, self._kind_ids = array("d"), array("I")
        self._ends: array[float] | None = None
        self._samples: array[int] | None = None
        self._kinds: list[Kind] = []
        self._id_of: dict[Kind, int] = {}
        for row in rows:
            self.append(row)

    def append(self, row: Timed) -> None:
        start_s, end_s, stack, samples, state = row
        if self._ends is None and end_s != start_s:
            self._ends = array("d", self._starts)
        if self._samples is None and samples != 1:
            self._samples = array("q", [1]) * len(self._starts)
        self._starts.append(start_s)
        if self._ends is not None:
            self._ends.append(end_s)
        if self._samples is not None:
            self._samples.append(samples)
        kind_id = self._id_of.setdefault((stack, state), len(self._kinds))
        if kind_id == len(self._kinds):
            self._kinds.append((stack, state))
        self._kind_ids.append(kind_id)

    def __iter__(self) -> Iterator[Timed]:
        stacks, states = [stack for stack, _ in self._kinds], [state for _, state in self._kinds]
        rows = zip(
            self._starts,
            self._ends or self._starts,
            map(stacks.__getitem__, self._kind_ids),
            self._samples or repeat(1),
            map(states.__getitem__, self._kind_ids),
            strict=False,
        )
        return map(tuple.__new__, repeat(Timed), rows)  # Timed's own constructor is written in Python, and slower.

    def converted(self, convert: Callable[[Stack, State], K]) -> Iterator[tuple[float, float, K, int]]:
        """Each row's start, its end, what `convert` makes of its stack and state, and its samples.

        Rows that share those share one call, so the time does not grow with the rows times their depth.
        """
        results = {kind_id: convert(*self._kinds[kind_id]) for kind_id in dict.fromkeys(self._kind_ids)}
        by_row = map(results.__getitem__, self._kind_ids)
        return zip(self._starts, self._ends or self._starts, by_row, self._samples or repeat(1), strict=False)

    # The core's side, which works on whole columns.

    @classmethod
    def _of_columns(
        cls,
        starts: Iterable[float],
        ends: Iterable[float] | None,
        stack_ids: Sequence[int],
        stacks: Sequence[Stack],
        counts: Iterable[int] | None,
    ) -> Self:
        times = cls()
        own_id = {stack_id: index for index, stack_id in enumerate(dict.fromkeys(stack_ids))}
        times._starts, times._kind_ids = array("d", starts), array("I", map(own_id.__getitem__, stack_ids))
        times._kinds = [(stacks[stack_id], "working") for stack_id in own_id]
        times._ends = None if ends is None else array("d", ends)
        times._samples = None if counts is None else array("q", counts)
        columns = (times._starts, times._ends, times._samples)
        if any(column is not None and len(column) != len(stack_ids) for column in columns):
            raise ValueError("there are not as many times as stacks and counts")
        return times

    def _changed(self, change: Callable[[Stack, State], Kind]) -> "Times":
        """The same rows with other stacks or states. The two share their columns, so neither may be added to."""
        changed = copy(self)
        changed._kinds, changed._id_of = [change(stack, state) for stack, state in self._kinds], {}
        return changed

    def _only(self, are_kept: Iterable[bool]) -> "Times":
        kept, only = bytes(are_kept), Times()
        only._starts, only._kind_ids = (
            array("d", compress(self._starts, kept)),
            array("I", compress(self._kind_ids, kept)),
        )
        only._ends = None if self._ends is None else array("d", compress(self._ends, kept))
        only._samples = None if self._samples is None else array("q", compress(self._samples, kept))
        only._kinds = list(self._kinds)
        return only

    @property
    def _are_instants(self) -> bool:
        return self._ends is None or self._ends == self._starts

    def _spans(self) -> Iterator[tuple[float, float]]:
        return zip(self._starts, self._ends or self._starts, strict=True)

    def _extent(self) -> tuple[float, float] | None:
        """From the start of its first row to the end of its last."""
        return (min(self._starts), max(self._ends or self._starts)) if self._starts else None

    def _middles(self) -> Iterable[float]:
        return self._starts if self._ends is None else ((start + end) / 2 for start, end in self._spans())

    def _positions(self, starts: Sequence[float]) -> Iterator[int]:
        """For each row, the last of these stretches that starts by its middle, or else the first."""
        return map(bisect_right, repeat(starts[1:]), self._middles())

    def _totals(self) -> dict[Kind, int]:
        totals: dict[Kind, int] = {}
        for kind_id, samples in self._summed(self._kind_ids).items():
            kind = self._kinds[kind_id]
            totals[kind] = totals.get(kind, 0) + samples
        return totals

    def _waits(self) -> dict[Stack, int]:
        if all(state != "waiting" for _, state in self._kinds):  # This spares most captures a pass over their rows.
            return {}
        return {stack: samples for (stack, state), samples in self._totals().items() if stack and state == "waiting"}

    def _totals_by(self, groups: Iterable[K]) -> Iterator[tuple[K, Kind, int]]:
        """The samples of each kind in each group, given each row's group. A pair may come more than once."""
        for (group, kind_id), samples in self._summed(zip(groups, self._kind_ids, strict=True)).items():
            yield group, self._kinds[kind_id], samples

    def _summed(self, keys: Iterable[K]) -> dict[K, int]:
        if self._samples is None:
            return Counter(keys)
        sums: dict[K, int] = defaultdict(int)
        for key, samples in zip(keys, self._samples, strict=True):
            sums[key] += samples
        return sums

    def _lies_within(self, start_s: float, end_s: float) -> bool:
        starts, ends = self._starts, self._ends or self._starts
        is_in_order = all(map(le, starts, ends))  # Which no NaN is.
        return is_in_order and start_s <= min(starts, default=start_s) and max(ends, default=end_s) <= end_s

    def _has_empty_rows(self) -> bool:
        return min(self._samples or (), default=1) <= 0


class Hitch(NamedTuple):
    """A slow step that the sampler itself noticed, and sampled."""

    start_s: float
    end_s: float
    label: str


@dataclass(frozen=True, kw_only=True)
class Clock:
    """The stretch of time that a timed capture covers."""

    start_s: float
    end_s: float
    sampler_start_s: float = 0.0
    steady_zero_s: float | None = None
    """What the machine's steady clock read at this clock's zero, if the format says."""
    is_continuous: bool = True
    """False if the sampler ran only at chosen moments. A share of the samples is then no share of the time."""
    hitches: tuple[Hitch, ...] = ()
