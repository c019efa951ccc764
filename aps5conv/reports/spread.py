"""Whether a quantity differs between two sets of runs by more than runs of one build do.

A run's value has two kinds of noise. Sampling noise is known from its count. The other, from clocks, heat and what
else the machine did, is taken to be a share of the value. Repeats measure that share. Until there are many, they are
averaged with a usual one, so that two runs that happen to agree do not make everything significant.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

USUAL_SPREAD = 0.04
"""The standard deviation between runs of one build, as a share of the value."""
FALSE_ALARM_RATE = 0.02
"""For any false rise in a comparison. Falls have the same again."""
_WEIGHT_OF_THE_USUAL = 3  # In degrees of freedom.
_AS_GOOD_AS_NORMAL = 200


class Estimate(NamedTuple):
    """What one run says."""

    value: float
    sampling_variance: float


def chance(before: Sequence[Estimate], after: Sequence[Estimate]) -> float:
    """The one-sided chance of a difference this large, were both sides one build: a t-test."""
    weighted, freedom = _WEIGHT_OF_THE_USUAL * USUAL_SPREAD**2, _WEIGHT_OF_THE_USUAL
    for side in (before, after):
        if len(side) > 1 and (mean := _mean(side)):
            observed = sum((run.value - mean) ** 2 for run in side) / (len(side) - 1)
            weighted += (len(side) - 1) * max(0.0, observed - _sampling(side)) / mean**2
            freedom += len(side) - 1
    between_runs = sum(weighted / freedom * _mean(side) ** 2 / len(side) for side in (before, after))
    variance = between_runs + sum(_sampling(side) / len(side) for side in (before, after))
    if not between_runs:
        return 0.5
    t = abs(_mean(after) - _mean(before)) / math.sqrt(variance)
    if freedom == _WEIGHT_OF_THE_USUAL:  # Nothing was estimated.
        return student_tail(t, _AS_GOOD_AS_NORMAL)
    # Satterthwaite: the more of the variance is sampling's, which is known, the surer the whole is.
    return student_tail(t, int(min(freedom * (variance / between_runs) ** 2, _AS_GOOD_AS_NORMAL)))


def student_tail(t: float, freedom: int) -> float:
    """The chance that Student's t exceeds `t`, by the finite series that whole degrees of freedom have."""
    if freedom >= _AS_GOOD_AS_NORMAL:
        return math.erfc(t / math.sqrt(2)) / 2
    angle = math.atan(t / math.sqrt(freedom))
    sine, cosine = math.sin(angle), math.cos(angle)
    series, term = 0.0, cosine if freedom % 2 else 1.0
    for power in range(freedom % 2, freedom - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    within = 2 / math.pi * (angle + sine * series) if freedom % 2 else sine * series
    return max(0.0, (1 - within) / 2)


def _mean(side: Sequence[Estimate]) -> float:
    return sum(run.value for run in side) / len(side)


def _sampling(side: Sequence[Estimate]) -> float:
    return sum(run.sampling_variance for run in side) / len(side)
