"""A profile's `drop_frames` and `keep_frames`, which pprof applies before it shows anything."""

import re
import warnings
from collections.abc import Sequence
from functools import cache

_LONGEST_PATTERN, _LONGEST_NAME = 20_000, 500
_MOST_CHOICES = 64
_MOST_WAYS = _MOST_CHOICES * _LONGEST_NAME**2
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?:|\)[*+{]|.", re.S)
_BEFORE_THE_ARGUMENTS = re.compile(r"(?:\(anonymous namespace\)|operator\(\)|[^(])*")


class UnusablePatternError(Exception):
    pass


class Pruning:
    def __init__(self, drop: str, keep: str) -> None:
        self._drop, self._keep = _compiled(drop), _compiled(keep)
        self._is_dropped = cache(self._matches)

    def kept(self, names: Sequence[str]) -> int:
        """How many of a location's functions, outermost first, come before the first that is dropped."""
        if self._drop:
            for depth, name in enumerate(names):
                if self._is_dropped(name):
                    return depth
        return len(names)

    def _matches(self, name: str) -> bool:
        start = _BEFORE_THE_ARGUMENTS.match(name.removeprefix(".")[:_LONGEST_NAME])
        plain = start[0] if start else ""
        if not name or (self._keep and self._keep.fullmatch(plain)):
            return False
        return bool(self._drop and self._drop.fullmatch(plain))


def _compiled(pattern: str) -> re.Pattern[str] | None:
    if not pattern:
        return None
    if len(pattern) > _LONGEST_PATTERN or _may_take_long(pattern):
        raise UnusablePatternError
    try:
        with warnings.catch_warnings(action="error"):  # Python warns of `[[:alpha:]]`, which it would misread.
            return re.compile(pattern)
    except (re.error, Warning, OverflowError, RecursionError):
        raise UnusablePatternError from None


def _may_take_long(pattern: str) -> bool:
    """Go's matcher never backtracks, and Python's does. So a pattern may have only so many ways to match a name."""
    ended = 0  # The ways of the earlier alternatives.
    ways = [1]  # For this alternative, and each group that is open in it.
    lengths = 1  # The ways in which its repeats can share a name.
    for token in _TOKEN.findall(pattern):
        if token in (")*", ")+", "){") or (token[0] == "\\" and token[1:].isdigit()):
            return True
        if token in ("(", "(?:"):
            ways.append(1)
        elif token == ")" and len(ways) > 1:
            ways[-2:] = [ways[-2] * ways[-1]]
        elif token == "|" and len(ways) > 1:
            ways[-1] += 1
        elif token == "|":
            ended += ways[0] * lengths
            ways, lengths = [1], 1
        elif token == "?":
            ways[-1] *= 2
        elif token in ("*", "+", "{"):
            lengths *= _LONGEST_NAME
        if ways[-1] > _MOST_CHOICES or ended + ways[0] * lengths > _MOST_WAYS:
            return True
    return False
