"""Lets captures be added, subtracted or compared only if they count the same thing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from aps5conv.base import limits
from aps5conv.base.errors import Error
from aps5conv.model import samples
from aps5conv.model.capture import Capture

C = TypeVar("C", bound=Capture)


def in_one_unit(captures: Sequence[C], verb: str) -> list[C]:
    """The captures with the same decimals. `verb` is what is to be done with them: `merged`."""
    first = captures[0]
    for other in captures:
        if not first.unit.is_like(other.unit):
            counts = f"{first.title} counts {first.unit.label} and {other.title} counts {other.unit.label}"
            raise Error(f"{counts}, which cannot be {verb}", "pick one that both have with --value, or use other files")
    finest = max(captures, key=lambda capture: capture.unit.decimals)
    decimals = finest.unit.decimals
    for other in captures:
        if other.unit.decimals < decimals and other.captured * 10 ** (decimals - other.unit.decimals) > limits.SAMPLES:
            problem = f"{finest.title} has weights with {decimals} decimals, too fine to be {verb} with {other.title}"
            raise Error(problem, "round its weights, or scale them up")
    return [_with_decimals(capture, decimals) for capture in captures]


def _with_decimals(capture: C, decimals: int) -> C:
    factor = 10 ** (decimals - capture.unit.decimals)
    if factor == 1:
        return capture
    interval = capture.sampling.interval_ms
    return replace(
        capture,
        unit=replace(capture.unit, decimals=decimals),
        threads=[samples.scaled(thread, factor) for thread in capture.threads],
        sampling=replace(capture.sampling, attempts=None, interval_ms=interval and interval / factor),
    )
