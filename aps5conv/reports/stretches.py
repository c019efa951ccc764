"""Cuts a timed profile into stretches, and counts what ran in each."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, pairwise
from statistics import median_high
from typing import Any

from aps5conv.model.capture import Thread
from aps5conv.model.clock import Clock, Stack, Times
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.profile import Profile
from aps5conv.model.ticks import ticks_between

_MOST_STRETCHES = 200
_STRETCHES_OF_INSTANTS = 60
# In stretches. A shorter pause is the time between two samples, and in a longer one the recorder may have been off.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 6
_ROUNDING_OF_HITCHES_S = 0.0002
_OVERLAPPED = " and what overlaps it"
_NEARLY_AS_LONG = 0.8

_Span = tuple[float, float]


def _counts() -> dict[Any, int]:
    """Most keys are new, and for those a Counter runs Python code."""
    return defaultdict(int)


@dataclass(eq=False)
class Part:
    """What one sampler took in one stretch. Stacks are of indexes into the profile's `functions`."""

    run: int
    stacks: dict[Stack, int] = field(default_factory=_counts)
    busy: dict[Stack, int] = field(default_factory=_counts)
    waiting: int = 0
    ticks: int = 0
    """How often it ran."""


@dataclass(eq=False)
class Tally:
    """What was sampled in one stretch."""

    start_s: float
    end_s: float
    label: str = ""
    frames: FrameTimes | None = None
    parts: list[Part] = field(default_factory=list)
    """Of the merged captures whose samplers ran in it."""

    @cached_property
    def ticks(self) -> int:
        """How often the quickest sampler of each run ran, in all. Ask only once it is filled in."""
        return sum(self._ticks_by_run.values())

    def weight_of(self, part: Part) -> float:
        """How many of its `ticks` one sample stands for. Samplers differ in rate, and runs are averaged."""
        return self.ticks / (part.ticks * len(self._ticks_by_run))

    @cached_property
    def _ticks_by_run(self) -> dict[int, int]:
        return {part.run: part.ticks for part in sorted(self.parts, key=lambda part: part.ticks)}


def stretches(profile: Profile, clock: Clock) -> list[Tally]:
    """As fine as the capture's own, unless there would be too many. Hitches, if it has those, are the stretches."""
    if clock.hitches:
        return tallies(profile, _overlaps_joined([Tally(*hitch) for hitch in sorted(clock.hitches)]))
    own = _own_stretches(profile)
    return tallies(profile, _joined(own, clock) if own else _around_instants(profile, clock))


def resolution_s(profile: Profile) -> float:
    """The usual length of its own stretches, in the coarsest of any merged captures. 0 for instants."""
    return max(map(_usual_length, _spans_by_capture(profile)), default=0.0)


def _has_only_instants(profile: Profile) -> bool:
    return all(thread.times._are_instants for thread in profile.threads if thread.times)


def _spans_by_capture(profile: Profile) -> list[set[_Span]]:
    if _has_only_instants(profile):
        return []
    spans: dict[str, set[_Span]] = defaultdict(set)
    for thread in profile.threads:
        if thread.times:
            spans[thread.source].update(thread.times._spans())
    if profile.clock and profile.unit.is_samples:
        start_s, end_s = profile.clock.start_s, profile.clock.end_s  # A window may have been taken since.
        for thread in profile._threads_left_out:
            if thread.times and thread.source in spans:
                spans[thread.source].update(span for span in thread.times._spans() if start_s <= span[0] < end_s)
    return list(spans.values())


def _usual_length(spans: Iterable[_Span]) -> float:
    return median_high(end - start for start, end in spans)


def _own_stretches(profile: Profile) -> list[_Span]:
    """Those of its rows, in order. Where merged captures overlap, the longer stretches take in the shorter."""
    by_capture = _spans_by_capture(profile)
    if len(by_capture) < 2:
        return sorted(chain.from_iterable(by_capture))
    lengths = list(map(_usual_length, by_capture))
    least = max(lengths) * _NEARLY_AS_LONG
    coarse = sorted(
        {span for spans, usual in zip(by_capture, lengths, strict=True) if usual >= least for span in spans}
    )
    fine = set().union(*by_capture).difference(coarse)

    def lies_outside(span: _Span) -> bool:
        middle = (span[0] + span[1]) / 2
        following = bisect_right(coarse, (middle, math.inf))
        return not following or coarse[following - 1][1] < middle

    return sorted([*coarse, *filter(lies_outside, fine)])


def _joined(own: Sequence[_Span], clock: Clock) -> list[Tally]:
    shortest = (clock.end_s - clock.start_s) / _MOST_STRETCHES if len(own) > _MOST_STRETCHES else 0.0
    found: list[Tally] = []
    for start, end in own:
        # Merged captures have stretches that nearly coincide.
        if found and ((start + end) / 2 < found[-1].end_s or start < found[-1].start_s + shortest):
            found[-1].end_s = max(found[-1].end_s, end)
        else:
            found.append(Tally(start, min(max(end, start + shortest), clock.end_s)))
    return found


def _overlaps_joined(hitches: Sequence[Tally]) -> list[Tally]:
    """Hitches overlap where a thread waits for a slow one, or in a merge. No sample says which of them it is of."""
    found: list[Tally] = []
    for hitch in hitches:
        if found and hitch.start_s < found[-1].end_s - _ROUNDING_OF_HITCHES_S:
            found[-1].end_s = max(found[-1].end_s, hitch.end_s)
            found[-1].label = found[-1].label.removesuffix(_OVERLAPPED) + _OVERLAPPED
        else:
            found.append(hitch)
    return found


def _around_instants(profile: Profile, clock: Clock) -> list[Tally]:
    """Each begins with the first sample after the one before."""
    length = (clock.end_s - clock.start_s) / _STRETCHES_OF_INSTANTS
    instants = sorted(chain.from_iterable(thread.times._middles() for thread in profile.threads if thread.times))
    found, first = [], 0
    while first < len(instants):
        start = instants[first]
        found.append(Tally(start, min(start + length, clock.end_s)))
        first = max(bisect_left(instants, start + length), bisect_right(instants, start))
    return found


def growth_by_pauses(sampled: Sequence[Tally], profile: Profile) -> list[float]:
    """How many times as long each stretch is with the pause after it. Around instants, idle time has no stretch."""
    growth = [1.0] * len(sampled)
    if _has_only_instants(profile):
        for index, (stretch, following) in enumerate(pairwise(sampled)):
            pause = (following.start_s - stretch.end_s) / (stretch.end_s - stretch.start_s)
            if _SHORTEST_PAUSE < pause < _LONGEST_PAUSE:
                growth[index] += pause
    return growth


def tallies(profile: Profile, empty: Sequence[Tally], *, only_whole_rows: bool = False) -> list[Tally]:
    """Fill in stretches that are in order. A row goes to the one that holds its middle."""
    if not empty:
        return []
    threads_of: dict[str, list[Thread]] = defaultdict(list)
    for thread in profile.threads:
        threads_of[thread.source].append(thread)
    for threads in threads_of.values():
        for tally, part in zip(empty, _parts(threads, profile, empty, only_whole_rows), strict=True):
            if part.ticks:
                tally.parts.append(part)
    if frame_times := profile._placed_frames:
        for tally in empty:
            tally.frames = frame_times.between(tally.start_s, tally.end_s)
    return list(empty)


def _parts(threads: Sequence[Thread], profile: Profile, empty: Sequence[Tally], only_whole_rows: bool) -> list[Part]:
    """For each stretch, what one sampler took of these threads."""
    table, starts = profile.function_table, [tally.start_s for tally in empty]
    functions_of = cache(lambda locations: tuple(function for location in locations for function in table[location]))
    busiest = max(threads, key=lambda thread: (thread.ticks_a_second or 0, thread.captured))
    by_rate = ticks_between(busiest, [(tally.start_s, tally.end_s) for tally in empty])
    parts = [Part(busiest.run, ticks=ticks) for ticks in by_rate]
    for thread in threads:
        times = thread.times or Times()
        if only_whole_rows:
            pairs = zip(times._positions(starts), times._spans(), strict=True)
            times = times._only(empty[at].start_s <= start and end <= empty[at].end_s for at, (start, end) in pairs)
        captured = _counts()
        for position, (locations, state), samples in times._totals_by(times._positions(starts)):
            if state == "returns":
                continue
            captured[position] += samples
            if not locations:
                continue
            part, stack = parts[position], functions_of(locations)
            part.stacks[stack] += samples
            if state == "working":
                part.busy[stack] += samples
            elif state == "waiting":
                part.waiting += samples
        for position, samples in captured.items():
            parts[position].ticks = max(parts[position].ticks, samples)
    return parts
