"""When samples were taken. Times are seconds on the capture's own clock, which is the one that `--window` uses."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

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


class Times:
    """A thread's samples with their times, in any order. They are kept as columns, because there may be millions."""

    def __init__(self, rows: Iterable[Timed] = ()) -> None:
        self._starts, self._ends, self._samples = array("d"), array("d"), array("q")
        self._stacks: list[Stack] = []
        self._states: list[State] = []
        for row in rows:
            self.append(row)

    def append(self, row: Timed) -> None:
        self._starts.append(row.start_s)
        self._ends.append(row.end_s)
        self._stacks.append(row.stack)
        self._samples.append(row.samples)
        self._states.append(row.state)

    def __iter__(self) -> Iterator[Timed]:
        return map(Timed, self._starts, self._ends, self._stacks, self._samples, self._states)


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
