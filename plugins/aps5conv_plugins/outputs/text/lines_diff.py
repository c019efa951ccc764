"""`diff --by line`: each side's hottest lines within a function, in words that the text formats share."""

from collections.abc import Callable, Iterator, Sequence

from aps5conv.api import Comparison, Function, HotLine

_MOST_LINES = 3
_LEAST_MS = 0.005


def hottest_lines(
    comparison: Comparison, function: Function, quote: Callable[[str], str] = str
) -> Iterator[tuple[str, str]]:
    """For each side that has any, `before` or `after` and a list such as `driver.cpp:43 (7.16 ms), ...`."""
    for side, lines in zip(("before", "after"), comparison.lines(function), strict=True):
        if busy := [line for line in lines if line.ms_per_frame is None or line.ms_per_frame >= _LEAST_MS]:
            yield side, _listed(busy, quote)


def _listed(lines: Sequence[HotLine], quote: Callable[[str], str]) -> str:
    text = ", ".join(f"{quote(line.label)} ({_cost(line)})" for line in lines[:_MOST_LINES])
    return f"{text} and {len(lines) - _MOST_LINES} more" if lines[_MOST_LINES:] else text


def _cost(line: HotLine) -> str:
    return f"{line.percent:.1f}%" if line.ms_per_frame is None else f"{line.ms_per_frame:.2f} ms"
