"""`diff --by line`. Lines move between builds, so they are never matched: each side has its own, within a function."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aps5conv.base.text import percent
from aps5conv.model import samples
from aps5conv.model.function import Frame, Function
from aps5conv.model.profile import Profile
from aps5conv.model.source_paths import short_names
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


class _Place(NamedTuple):
    file: str
    """Its short name, which is the same however the build spelled its path."""
    line: int


class SideLines:
    """One side's lines, by the function that they are in."""

    def __init__(self, profile: Profile, *, has_time: bool) -> None:
        self._profile, self._has_time = profile, has_time
        self._names = short_names(frame.file for frames in profile.frames for frame in frames if frame.file)
        self._files = {name: file for file, name in sorted(self._names.items())}
        self._own: dict[Function, Counter[_Place]] = defaultdict(Counter)
        for location, count in _leaves_of(profile).items():
            leaf = profile.frames[location][-1]
            self._own[profile.functions[leaf.function]][self._place(leaf)] += count
        self._self_ms: dict[tuple[Function, _Place], float] = defaultdict(float)
        self._owned_ms: dict[Owner, dict[_Place, float]] = defaultdict(lambda: defaultdict(float))
        if has_time:
            self._add_up_time()

    def hottest(self, function: Function) -> list[HotLine]:
        places = [place for place, count in self._own[function].items() if place.line and count]
        lines = [self.line_of(function, place, self._self_ms[function, place]) for place in places]
        return sorted(lines, key=lambda line: (-(line.ms_per_frame or 0), -line.samples, line.file, line.line))

    def owned_ms(self, owner: Owner) -> Mapping[_Place, float]:
        """Busy time. A library's is at the line that called it."""
        return self._owned_ms.get(owner, {})

    def line_of(self, function: Function, place: _Place, ms: float) -> HotLine:
        own = self._own[function][place]
        return HotLine(
            file=self._files[place.file],
            line=place.line,
            label=f"{place.file}:{place.line}",
            samples=own,
            percent=percent(own, self._profile.total),
            ms_per_frame=ms if self._has_time else None,
        )

    def _place(self, frame: Frame) -> _Place:
        return _Place(self._names[frame.file], frame.line) if frame.file else _Place("", 0)

    def _add_up_time(self) -> None:
        profile = self._profile
        owners = Owners(profile.functions)
        for thread in profile.threads:
            ms_a_sample = profile.frame_ms_a_sample(thread) or 0
            for stack, count in samples.busy(thread).items():
                frames = [frame for location in stack for frame in profile.frames[location]]
                functions, ms = tuple([frame.function for frame in frames]), count * ms_a_sample
                self._owned_ms[owners.of(functions)][self._place(frames[owners.depth(functions)])] += ms
                self._self_ms[profile.functions[functions[-1]], self._place(frames[-1])] += ms


def line_to_blame(owner: Owner, change_ms: float, sides: Sequence[SideLines]) -> HotLine | None:
    """The line that holds at least half of a change, whichever line of the other build it was.

    If a function rose by 6 ms, and its hottest line takes 7 where none took more than 1, that line rose by 6 or more.
    For a fall, it is a line of the earlier build.
    """
    cheaper, dearer = sides if change_ms > 0 else sides[::-1]
    costs = dearer.owned_ms(owner)
    place = max(sorted(costs), key=costs.__getitem__, default=None)
    if place is None or not place.line:
        return None
    least_change = costs[place] - max(cheaper.owned_ms(owner).values(), default=0)
    return dearer.line_of(owner[0], place, costs[place]) if least_change >= abs(change_ms) / 2 else None


def _leaves_of(profile: Profile) -> Counter[int]:
    """Self samples by location."""
    leaves: Counter[int] = Counter()
    for thread in profile.threads:
        for stack, count in thread.stacks.items():
            leaves[stack[-1]] += count
    return leaves
