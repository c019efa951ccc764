"""`diff --by line`. Lines move between builds, so they are never matched: each side has its own, within a function."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from aps5conv.analysis.grouping import grouped
from aps5conv.base.text import percent
from aps5conv.model.function import Function
from aps5conv.model.profile import Profile
from aps5conv.reports.costs import costs_of
from aps5conv.reports.owners import Owners

Owner = tuple[Function, Function | None]
"""A function, and the library function that it called, if any."""


@dataclass(frozen=True, kw_only=True)
class HotLine:
    file: str
    line: int
    label: str
    """Such as `driver.cpp:43`, with as many folders as tell the file from others."""
    samples: int
    """Its self samples."""
    percent: float
    ms_per_frame: float | None
    """Its busy time, if the frame time is known."""


class SideLines:
    """One side's lines, by the function that they are in."""

    def __init__(self, profile: Profile, *, has_time: bool) -> None:
        self._profile = grouped(profile, "line")
        self._has_time = has_time
        self._own = dict(zip(self._profile.functions, self._profile.totals().own, strict=True))
        self._rows_in: dict[Function, list[Function]] = defaultdict(list)
        for row, count in self._own.items():
            if row.line and count:
                self._rows_in[row.whole].append(row)
        self._self_ms: dict[Function, float] = defaultdict(float)
        self._owned_ms: dict[Owner, dict[Function, float]] = defaultdict(lambda: defaultdict(float))
        if has_time:
            self._add_up_time()

    def hottest(self, function: Function) -> list[HotLine]:
        lines = [self.line_of(row, self._self_ms[row]) for row in self._rows_in.get(function, ())]
        return sorted(lines, key=lambda line: (-(line.ms_per_frame or 0), -line.samples, line.file, line.line))

    def owned_ms(self, owner: Owner) -> Mapping[Function, float]:
        """Busy time by row of `--by line`. A library's time is at the line that called it."""
        return self._owned_ms.get(owner, {})

    def line_of(self, row: Function, ms: float) -> HotLine:
        return HotLine(
            file=row.file,
            line=row.line,
            label=row._place,
            samples=self._own[row],
            percent=percent(self._own[row], self._profile.total),
            ms_per_frame=ms if self._has_time else None,
        )

    def _add_up_time(self) -> None:
        runs, rows = costs_of(self._profile), self._profile.functions
        owners = Owners(rows)
        for run in runs:
            for stack, ms in run.busy.items():
                row, called = owners.of(stack)
                self._owned_ms[row.whole, called and called.whole][row] += ms / len(runs)
                self._self_ms[rows[stack[-1]]] += ms / len(runs)


def line_to_blame(owner: Owner, change_ms: float, sides: Sequence[SideLines]) -> HotLine | None:
    """The line that holds at least half of a change, whichever line of the other build it was.

    If a function rose by 6 ms, and its hottest line takes 7 where none took more than 1, that line rose by 6 or more.
    For a fall, it is a line of the earlier build.
    """
    cheaper, dearer = sides if change_ms > 0 else sides[::-1]
    costs = dearer.owned_ms(owner)
    row = max(costs, key=costs.__getitem__, default=None)
    if row is None or not row.line:
        return None
    least_change = costs[row] - max(cheaper.owned_ms(owner).values(), default=0)
    return dearer.line_of(row, costs[row]) if least_change >= abs(change_ms) / 2 else None
