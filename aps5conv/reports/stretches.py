"""Cuts a timed profile into stretches, and counts what ran in each."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from aps5conv.model.clock import Clock, Stack, Timed
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.profile import Profile

_MOST_STRETCHES = 200
_STRETCHES_OF_INSTANTS = 60


@dataclass(eq=False)
class Tally:
    """What was sampled in one stretch. Stacks are of indexes into the profile's `functions`."""

    start_s: float
    end_s: float
    label: str = ""
    frames: FrameTimes | None = None
    stacks: Counter[Stack] = field(default_factory=Counter)
    busy: Counter[Stack] = field(default_factory=Counter)
    waiting: int = 0
    captured: Counter[int] = field(default_factory=Counter)
    """By index into the profile's `threads`, with what the filters dropped."""
    ticks_a_second: float = 0.0
    """Where that is known, and threads are sampled only while they run."""

    @property
    def ticks(self) -> int:
        """How often the sampler ran."""
        return max([round(self.ticks_a_second * (self.end_s - self.start_s)), *self.captured.values()])

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


def stretches(profile: Profile, clock: Clock) -> list[Tally]:
    """As fine as the capture's own, unless there would be too many. Each hitch is one, if the capture has those."""
    if clock.hitches:
        return tallies(profile, [Tally(*hitch) for hitch in sorted(clock.hitches)])
    own = sorted({(row.start_s, row.end_s) for thread in profile.threads for row in thread.times or ()})
    are_instants = all(start == end for start, end in own)
    shortest = 0.0
    if are_instants or (len(own) > _MOST_STRETCHES):
        shortest = (clock.end_s - clock.start_s) / (_STRETCHES_OF_INSTANTS if are_instants else _MOST_STRETCHES)
    found: list[Tally] = []
    for start, end in own:
        # Merged captures have stretches that nearly coincide.
        if found and ((start + end) / 2 < found[-1].end_s or start < found[-1].start_s + shortest):
            found[-1].end_s = max(found[-1].end_s, end)
        else:
            found.append(Tally(start, min(max(end, start + shortest), clock.end_s)))
    return tallies(profile, found)


def tallies(profile: Profile, empty: Sequence[Tally], *, only_whole_rows: bool = False) -> list[Tally]:
    """Fill in stretches that are in order. A row goes to the one that holds its middle."""
    starts, table = [tally.start_s for tally in empty], profile.function_table
    rows_of: dict[Stack, list[tuple[Tally, Timed]]] = defaultdict(list)
    for index, thread in enumerate(profile.threads):
        for row in thread.times or ():
            position = bisect_right(starts, row.middle_s) - 1
            if row.state == "returns" or not empty:
                continue
            tally = empty[max(0, position)]
            if only_whole_rows and not tally.start_s <= row.start_s <= row.end_s <= tally.end_s:
                continue
            tally.captured[index] += row.samples
            if row.stack:
                rows_of[row.stack].append((tally, row))
    for locations, rows in rows_of.items():
        stack = tuple(function for location in locations for function in table[location])
        for tally, row in rows:
            tally.stacks[stack] += row.samples
            if row.state == "working":
                tally.busy[stack] += row.samples
            elif row.state == "waiting":
                tally.waiting += row.samples
    rate = max(thread.ticks_a_second or 0.0 for thread in profile.threads)
    for tally in empty:
        tally.ticks_a_second = rate
    frame_times = profile.frame_times
    if frame_times and frame_times.zero != "unknown":
        for tally in empty:
            tally.frames = frame_times.between(tally.start_s, tally.end_s)
    return list(empty)
