"""Shares sorted addresses out among stretches of code."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")


def within_each(
    stretches: Iterable[tuple[int, int, T]], addresses: Sequence[int]
) -> Iterator[tuple[int, int, T, Sequence[int]]]:
    """Each start, end and item that has addresses, with those.

    Of functions that were folded into one, the first gets them. So its lines and its inlined calls stay together.
    """
    done = 0
    for start, end, item in sorted(stretches, key=lambda stretch: stretch[0]):
        first, last = bisect_left(addresses, start, done), bisect_left(addresses, end, done)
        if first < last:
            yield start, end, item, addresses[first:last]
            done = last


def covered(
    steps: Iterable[tuple[int, T | None]], addresses: Sequence[int], base: int = 0
) -> Iterator[tuple[T, Sequence[int]]]:
    """Each step's item, with the addresses from `base` plus its offset up to the next step, if there are any."""
    done = 0
    for (start, item), (end, _) in pairwise(steps):
        if item is not None:
            first, last = bisect_left(addresses, base + start, done), bisect_left(addresses, base + end, done)
            if first < last:
                yield item, addresses[first:last]
            done = last
