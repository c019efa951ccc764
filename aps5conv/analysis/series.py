"""Gives times to a capture's samples, from copies of it that were taken while it grew."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from aps5conv.analysis.since import thread_key
from aps5conv.base.errors import Error
from aps5conv.model import samples
from aps5conv.model.capture import Capture, Location, Thread
from aps5conv.model.clock import Clock, Kind, Stack, State, Timed, Times
from aps5conv.model.function import UNLISTED, Frame
from aps5conv.model.module import Identity
from aps5conv.run.context import Context


def with_times(
    window: Capture, clock: Clock, base: Capture | None, copies: Iterable[tuple[float, Capture]], context: Context
) -> Capture:
    """`window` is the last copy less `base`, the copy at the clock's start. The copies come one at a time, in order."""
    location_of = {key: index for index, key in enumerate(_location_keys(window))}
    records = _records_of(base) if base else {}
    series = {thread_key(thread): _Series(thread) for thread in window.threads}
    if base:
        moved = _moved(base, location_of)
        for thread in base.threads:
            if thread_key(thread) in series:
                series[thread_key(thread)].start_from(thread, moved)
    start, total = clock.start_s, base.total if base else 0
    for end, copy in copies:
        place = copy.paths[0] if copy.paths else copy.title
        is_another_build = any(records.setdefault(name, own) != own for name, own in _records_of(copy).items())
        advice = f"the game was started again in between: choose --window :{start:g} or --window {end:g}:"
        if copy.total < total or is_another_build:
            what = "a module's identity changed" if is_another_build else f"the total fell from {total} to {copy.total}"
            raise Error(f"{what} at this snapshot", advice, path=place)
        moved = _moved(copy, location_of)
        for thread in copy.threads:
            if thread_key(thread) in series and not series[thread_key(thread)].advance(start, end, thread, moved):
                raise Error("a count fell at this snapshot", advice, path=place)
        start, total = end, copy.total

    if any(thread.is_partial for thread in window.threads):
        cause = window.origin.omits or "is cut off"
        context.note(f"{window.title} {cause}, so an address may have run earlier than its times say")
    unlisted = len(window.locations)
    return replace(
        window,
        threads=[each.finish(clock, unlisted) for each in series.values()],
        clock=clock,
        locations=[*window.locations, Location(None, None, False)],
        frames=[*window.frames, (Frame(len(window.functions)),)],
        functions=[*window.functions, UNLISTED],
    )


def _records_of(copy: Capture) -> dict[str, tuple[Identity, ...]]:
    return {module.name.lower(): module.records for module in copy.modules if module.records}


def _location_keys(capture: Capture) -> Iterator[Hashable]:
    """What each location is, in terms that hold in any copy."""
    names = [module.name.lower() for module in capture.modules]
    for index, (module, rva, is_return) in enumerate(capture.locations):
        if frames := capture.frames[index]:
            yield tuple(capture.functions[frame.function].spelling for frame in frames), rva
        else:
            yield names[module or 0], rva, is_return, index in capture._guessed


def _moved(copy: Capture, location_of: dict[Hashable, int]) -> list[int]:
    """For each location of a copy, the window's. One that the window lacks is -1."""
    return [location_of.get(key, -1) for key in _location_keys(copy)]


@dataclass(slots=True, eq=False)
class _Row:
    """One row of a thread, through all copies. As a key it stands for itself, which is quicker than its stack."""

    stack: Stack
    state: State
    left: int = 0
    """What the window holds of it that has no time yet."""


class _Rows(dict[Kind, _Row]):
    """Looking a row up adds it. One that the window lacks has nothing left, and only its count is checked."""

    def __missing__(self, kind: Kind) -> _Row:
        self[kind] = row = _Row(*kind)
        return row


class _Series:
    """What one thread gained from each copy to the next."""

    def __init__(self, window: Thread) -> None:
        self._window = window
        self._rows = _Rows()
        for stack, count in window.stacks.items():
            self._rows[stack, "working"].left = count
        for location, count in (window.returns or {}).items():
            self._rows[(location,), "returns"].left = count
        self._known: dict[_Row, int] = {}
        self._total = 0
        self._times = Times()
        self._gains: list[tuple[float, float, int]] = []
        """Each stretch, with what the thread's total gained in it."""

    def start_from(self, thread: Thread, moved: Sequence[int]) -> None:
        self._known, self._total = self._counts(thread, moved), thread.total

    def advance(self, start: float, end: float, thread: Thread, moved: Sequence[int]) -> bool:
        """False if a count fell since the previous copy."""
        counts = self._counts(thread, moved)
        may_lack_rows = thread.is_partial or self._window.is_partial
        if thread.total < self._total or not (may_lack_rows or counts.keys() >= self._known.keys()):
            return False
        for row, count in counts.items():
            gain = count - self._known.get(row, 0)
            if gain < 0 and not may_lack_rows:
                return False
            if (gain := min(gain, row.left)) > 0:
                row.left -= gain
                self._times.append(Timed(start, end, row.stack, gain, row.state))
        self._known.update(counts)
        self._gains.append((start, end, thread.total - self._total))
        self._total = thread.total
        return True

    def finish(self, clock: Clock, unlisted_location: int) -> Thread:
        thread, times = self._window, self._times
        for row in self._rows.values():
            if row.left:  # What no copy accounts for could have been sampled at any time.
                times.append(Timed(clock.start_s, clock.end_s, row.stack, row.left, row.state))
        if unlisted := samples.unlisted(thread):
            thread = samples.with_unlisted(thread, unlisted_location)
            for filling in _spread(unlisted, (unlisted_location,), self._gains, times):
                times.append(filling)
        return replace(thread, times=times)

    def _counts(self, thread: Thread, moved: Sequence[int]) -> dict[_Row, int]:
        counts: dict[_Row, int] = defaultdict(int)
        for stack, count in thread.stacks.items():
            counts[self._rows[tuple([moved[location] for location in stack]), "working"]] += count
        for location, count in (thread.returns or {}).items():
            counts[self._rows[(moved[location],), "returns"]] += count
        return counts


def _spread(unlisted: int, stack: Stack, gains: Sequence[tuple[float, float, int]], rows: Times) -> list[Timed]:
    """Unlisted samples fill the stretches whose rows hold less than they gained.

    An address that enters a list brings its earlier samples along, so it is the earliest stretches that are short.
    """
    listed: dict[float, int] = defaultdict(int)
    for row in rows:
        if row.state != "returns":
            listed[row.end_s] += row.samples
    fillings = []
    for start, end, gain in gains:
        if (count := min(unlisted, gain - listed[end])) > 0:
            fillings.append(Timed(start, end, stack, count))
            unlisted -= count
    return fillings
