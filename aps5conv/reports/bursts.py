"""Finds the run of stretches in which a count is high."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from aps5conv.reports import noise

# With totals this much larger than the counts, the test for two shares is one for two rates.
_MANY_TRIALS = 1000
_OTHERS_TO_RECUR, _SHARE_TO_BE_ALIKE = 4, 0.5


class Burst(NamedTuple):
    first: int
    last: int
    """The stretches, by index."""
    ratio: float
    """The rate in them over the rate in the others. It may be infinite."""

    @property
    def inside(self) -> slice:
        return slice(self.first, self.last + 1)


def find_burst(counts: Sequence[int], sizes: Sequence[float], least_ratio: float, tests: float) -> Burst | None:
    """`sizes` are what a steady count would be in proportion to, on about the scale of the samples taken."""
    threshold = sum(counts) / sum(sizes)
    for _ in range(2):  # First above the mean; then above the rate at which both of the rates found are as likely.
        inside = _best_run([count - threshold * size for count, size in zip(counts, sizes, strict=True)])
        outside = [index for index in range(len(counts)) if index not in inside]
        if not outside:
            return None
        high, low = _rate(counts, sizes, inside), max(_rate(counts, sizes, outside), 0.5 / sum(sizes))
        if high <= low:
            return None
        threshold = (high - low) / math.log(high / low)
    if not _stands_out(counts, sizes, inside, outside, least_ratio, tests):
        return None
    # One that begins late in a stretch has few samples there, but more than in the stretches further off.
    first, last = inside[0], inside[-1]
    far = [index for index in outside if index not in (first - 1, last + 1)]
    edges = [
        index for index in outside if index not in far and _stands_out(counts, sizes, [index], far, least_ratio, 1)
    ]
    low = _rate(counts, sizes, [index for index in outside if index not in edges])
    return Burst(min([first, *edges]), max([last, *edges]), high / low if low else math.inf)


def recurs(burst: Burst, counts: Sequence[int], sizes: Sequence[float]) -> bool:
    """Whether several other runs rise about as far above the mean. Then it is one turn of work that comes and goes."""
    mean = sum(counts) / sum(sizes)
    excess = [count - mean * size for count, size in zip(counts, sizes, strict=True)]
    least = _SHARE_TO_BE_ALIKE * sum(excess[burst.inside])
    turn = range(burst.first, burst.last + 1)
    for _ in range(_OTHERS_TO_RECUR):
        for index in turn:
            excess[index] = -math.inf
        turn = _best_run(excess)
        if sum(excess[index] for index in turn) < least:
            return False
    return True


def holds_with(burst: Burst, counts: Sequence[int], sizes: Sequence[float], least_ratio: float) -> bool:
    """Whether its rate is still that much higher if the stretches have these sizes."""
    inside = range(burst.first, burst.last + 1)
    outside = [index for index in range(len(counts)) if index not in inside]
    return not outside or _rate(counts, sizes, inside) > least_ratio * _rate(counts, sizes, outside)


def _rate(counts: Sequence[int], sizes: Sequence[float], stretches: Sequence[int]) -> float:
    return sum(counts[index] for index in stretches) / sum(sizes[index] for index in stretches)


def _stands_out(
    counts: Sequence[int],
    sizes: Sequence[float],
    these: Sequence[int],
    others: Sequence[int],
    least_ratio: float,
    tests: float,
) -> bool:
    if not others or _rate(counts, sizes, these) <= least_ratio * _rate(counts, sizes, others):
        return False
    table = []
    for part in (these, others):
        table += [sum(counts[index] for index in part), math.ceil(_MANY_TRIALS * sum(sizes[index] for index in part))]
    return noise.p_value(*table) * tests < noise.FALSE_ALARM_RATE


def _best_run(scores: Sequence[float]) -> range:
    """The indexes of the consecutive scores with the largest sum."""
    best, best_sum = range(1), -math.inf
    first, running = 0, 0.0
    for index, score in enumerate(scores):
        if running <= 0:
            first, running = index, 0.0
        running += score
        if running > best_sum:
            best, best_sum = range(first, index + 1), running
    return best
