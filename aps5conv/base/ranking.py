"""The order of a table's rows."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def largest(rows: Sequence[T], top: int, size: Callable[[T], float], name: Callable[[T], str]) -> list[T]:
    """The `top` largest rows, or all for 0, with ties by name. Only those that may be among them are demangled."""
    if 0 < top < len(rows):
        least = sorted(map(size, rows))[-top]
        rows = [row for row in rows if size(row) >= least]
    return sorted(rows, key=lambda row: (-size(row), name(row)))[: top or None]
