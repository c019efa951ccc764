"""What began when, and whether it is a steady cost or a stall.

A function has an onset if, in some run of stretches, it costs half as much again a frame as in the others, beyond
sampling noise. Without frame times it must have twice the share. It is a stall if hitches, the frames that take over
twice the median, gained about as much time as the function did. Unless it is a stall, one turn of work that keeps
coming back has no onset.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import mul
from statistics import correlation, median
from typing import Literal, NamedTuple

from aps5conv.model.frame_times import HITCH, FrameSpan, FrameTimes
from aps5conv.model.function import UNLISTED, Function
from aps5conv.model.profile import Profile
from aps5conv.reports.bursts import Burst, find_burst, holds_with, recurs
from aps5conv.reports.owners import Owners
from aps5conv.reports.stretches import Tally, growth_by_pauses

_LEAST_RATIO_OF_TIME, _LEAST_RATIO_OF_SHARE = 1.5, 2.0
_LEAST_SHARE = 0.01
_AS_GOOD_AS_NEW = 20
_MOST_MISS = 0.2
_FEWEST_FOR_A_MEDIAN = 5
_LEAST_CORRELATION, _FEWEST_TO_CORRELATE = 0.9, 6


@dataclass(frozen=True, kw_only=True)
class Onset:
    """A function that runs mostly in one part of the capture, or that stalls. Library code counts for its caller."""

    function: Function
    kind: Literal["stall", "steady"] | None
    """None without frame times."""
    earliest_s: float
    latest_s: float
    """It begins between these two. They are equal where a frame's own time tells."""
    is_from_the_start: bool
    end_s: float | None
    """None if it goes on to the end."""
    percent: float
    """Its share of its thread's time while it lasts."""
    ratio: float
    """Its cost while it lasts, over its cost otherwise. Infinite if it has none otherwise."""
    stall_ms: float | None = None
    """For a stall: the usual length of the frames that it holds up."""

    @property
    def is_new(self) -> bool:
        """Whether it hardly runs at other times."""
        return self.ratio >= _AS_GOOD_AS_NEW


class _Series(NamedTuple):
    """A function's busy time in each stretch."""

    samples: list[int]
    ticks: list[float]
    """How many of the stretch's ticks those stand for."""


def onsets(profile: Profile, tallies: Sequence[Tally]) -> list[Onset]:
    """Earliest first."""
    tallies = [tally for tally in tallies if tally.ticks and tally.start_s < tally.end_s]
    if len(tallies) < 2:
        return []
    series = _by_owner(profile, tallies)
    frames = profile.frame_times if any(tally.frames for tally in tallies) else None
    # A steady cost has as many samples as its stretch has frames, however slow other code makes them.
    sizes = [
        tally.ticks * frames.mean_ms / tally.frames.mean_ms if frames and tally.frames else tally.ticks
        for tally in tallies
    ]
    growth = growth_by_pauses(tallies, profile)
    bursts = _bursts(series, sizes, growth, _LEAST_RATIO_OF_TIME if frames else _LEAST_RATIO_OF_SHARE)
    stalls = _stalls(bursts, series, tallies, frames) if frames else {}
    bursts = {each: burst for each, burst in bursts.items() if not recurs(burst, series[each].samples, sizes)}
    ticks_with_pauses = [tally.ticks * times for tally, times in zip(tallies, growth, strict=True)]

    found = []
    for function, burst in (bursts | {function: burst for function, (burst, _) in stalls.items()}).items():
        inside = tallies[burst.inside]
        onset = Onset(
            function=function,
            kind="steady" if any(tally.frames for tally in inside) else None,
            earliest_s=inside[0].start_s,
            latest_s=inside[0].end_s,
            is_from_the_start=burst.first == 0,
            end_s=None if inside[-1] is tallies[-1] else inside[-1].end_s,
            percent=100 * sum(series[function].ticks[burst.inside]) / _ticks_of(burst, tallies, ticks_with_pauses),
            ratio=burst.ratio,
        )
        found.append(_as_stall(onset, stalls[function][1], inside[0]) if function in stalls else onset)
    return sorted(found, key=lambda onset: (onset.earliest_s, -onset.percent, onset.function.spelling))


def _bursts(
    series: Mapping[Function, _Series], sizes: Sequence[float], growth: Sequence[float], least_ratio: float
) -> dict[Function, Burst]:
    """A burst must hold with the pauses counted too. If not, it is only the pauses that came or went."""
    tests = len(series) * len(sizes) ** 2 / 2
    bursts = {}
    for function, (counts, _) in series.items():
        burst = find_burst(counts, sizes, least_ratio, tests)
        if burst and (max(growth) == 1 or holds_with(burst, counts, _with_pauses(sizes, growth, burst), least_ratio)):
            bursts[function] = burst
    return bursts


def _with_pauses(sizes: Sequence[float], growth: Sequence[float], burst: Burst) -> list[float]:
    """The pause that follows a burst is no part of it. But the recording's last stretch gets a usual one."""
    grown = list(map(mul, sizes, growth))
    usual = median(grown)
    grown[burst.last] = sizes[burst.last]
    grown[-1] = max(grown[-1], usual)
    return grown


def _ticks_of(burst: Burst, tallies: Sequence[Tally], ticks_with_pauses: Sequence[float]) -> float:
    """With the pauses within it, but not the one that follows it."""
    return sum(ticks_with_pauses[burst.first : burst.last]) + tallies[burst.last].ticks


def _by_owner(profile: Profile, tallies: Sequence[Tally]) -> dict[Function, _Series]:
    """For the functions that matter in any stretch."""
    owners = Owners(profile.functions)
    series: dict[int, _Series] = defaultdict(lambda: _Series([0] * len(tallies), [0.0] * len(tallies)))
    for index, tally in enumerate(tallies):
        for part in tally.parts:
            weight = tally.weight_of(part)
            for stack, count in part.busy.items():
                samples, ticks = series[stack[owners.depth(stack)]]
                samples[index] += count
                ticks[index] += count * weight
    return {
        profile.functions[owner]: each
        for owner, each in series.items()
        if profile.functions[owner] != UNLISTED
        and any(ticks >= _LEAST_SHARE * tally.ticks for ticks, tally in zip(each.ticks, tallies, strict=True))
    }


def _stalls(
    bursts: Mapping[Function, Burst], series: Mapping[Function, _Series], tallies: Sequence[Tally], frames: FrameTimes
) -> dict[Function, tuple[Burst, list[FrameSpan]]]:
    """The functions that stall, each with when it does and its hitches. A hitch's time explains only one of them."""
    lengths = [1000 * (tally.end_s - tally.start_s) for tally in tallies]
    found = [_hitches(tally.frames, frames.median_ms) for tally in tallies]
    hitches, lost = [spans for spans, _ in found], [ms for _, ms in found]
    spent = {
        function: [length * own / tally.ticks for length, own, tally in zip(lengths, ticks, tallies, strict=True)]
        for function, (_, ticks) in series.items()
    }
    candidates = dict(bursts)
    the_like = _the_one_like(lost, spent)
    for function, times in spent.items():
        if function == the_like or _follows(times, lost):  # It stalls all through the run, or comes and goes.
            active = [index for index, ms in enumerate(times) if ms]
            burst = bursts.get(function)
            is_more_than_its_burst = burst is None or sum(lost[burst.inside]) < 0.75 * sum(lost)
            if is_more_than_its_burst:
                candidates[function] = Burst(active[0], active[-1], math.inf)

    def explained(function: Function) -> float:
        """The time that hitches gained, over the time that the function gained."""
        inside, ratio = candidates[function].inside, candidates[function].ratio
        other_length = sum(lengths[: inside.start]) + sum(lengths[inside.stop :])
        usual = (sum(lost) - sum(lost[inside])) * sum(lengths[inside]) / other_length if other_length else 0.0
        return (sum(lost[inside]) - usual) / (sum(spent[function][inside]) * (1 - 1 / ratio))

    stalls = {}
    for function in sorted(candidates, key=lambda function: abs(explained(function) - 1)):
        burst, ratio = candidates[function], explained(function)
        spans = [span for spans in hitches[burst.inside] for span in spans]
        if ratio >= 0.5 and spans:
            stalls[function] = burst, spans
            lost[burst.inside] = [ms * max(0.0, 1 - 1 / ratio) for ms in lost[burst.inside]]
    return stalls


def _the_one_like(lost: Sequence[float], spent: Mapping[Function, Sequence[float]]) -> Function | None:
    """The function that takes in each stretch about the time that hitches do, if no other comes near."""
    misses = {function: sum(abs(a - b) for a, b in zip(times, lost, strict=True)) for function, times in spent.items()}
    ranked = sorted(misses, key=misses.__getitem__)
    if not ranked or misses[ranked[0]] >= _MOST_MISS * sum(lost):
        return None
    has_a_rival = len(ranked) > 1 and misses[ranked[1]] <= 2 * misses[ranked[0]]
    return None if has_a_rival else ranked[0]


def _follows(spent: Sequence[float], lost: Sequence[float]) -> bool:
    both_vary = max(spent) - min(spent) > 1 and max(lost) - min(lost) > 1
    return len(spent) >= _FEWEST_TO_CORRELATE and both_vary and correlation(spent, lost) >= _LEAST_CORRELATION


def _hitches(frames: FrameTimes | None, median_of_the_run: float) -> tuple[list[FrameSpan], float]:
    """The spans that hold a hitch, and the milliseconds that they take beyond usual frames.

    A stretch that is slow throughout has none, unless it is so slow that it has only a few frames.
    """
    if frames is None:
        return [], 0.0
    usual = frames.median_ms if frames.frames >= _FEWEST_FOR_A_MEDIAN else median_of_the_run
    spans = [span for span in frames.spans if span.longest_ms > HITCH * usual]
    return spans, sum(max(0.0, 1000 * span.seconds - span.frames * usual) for span in spans)


def _as_stall(onset: Onset, hitches: Sequence[FrameSpan], first: Tally) -> Onset:
    """Its usual length is that in which half of the hitches' time is spent, which small ones hardly move."""
    lengths = sorted(span.longest_ms for span in hitches)
    remaining = sum(lengths) / 2
    for usual in lengths:
        remaining -= usual
        if remaining <= 0:
            break
    onset = replace(onset, kind="stall", stall_ms=usual)
    if first.frames and first.frames.has_each_frame:
        start = next(span.start_s for span in hitches if span.longest_ms >= usual / 2)
        if start <= first.end_s:
            return replace(onset, earliest_s=start, latest_s=start)
    return onset
