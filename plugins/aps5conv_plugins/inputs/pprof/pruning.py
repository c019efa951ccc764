"""A profile's `drop_frames` and `keep_frames`, which pprof applies before it shows anything.

They are written for Go's matcher, which never backtracks. Python's does, so the work is estimated first. RE2 would
need no estimate, but its wheels are each for one release of Python, and without one aps5conv would not install.
"""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

_LONGEST_PATTERN = 20_000
_MOST_STEPS = 1_000_000_000
_TOKEN = re.compile(
    r"""(?sx)
        \\.
      | \[ \^? \]? (?: \\. | [^\]\\] )* \]  # A class.
      | \(\? (?: [ims-]* : | P<\w+> )       # The start of a group.
      | \(\? [ims]+ (?= \) )                # Flags, which count as an empty group.
      | \(\? | \)[*+{] | \{,                # The unusable tokens.
      | ."""
)
# Extensions that Go lacks, repeated groups, and what is text to Go and a repeat to Python.
_UNUSABLE_TOKENS = {"(?", ")*", ")+", "){", "{,"}
_BRACKET = re.compile(r"\(anonymous namespace\)|operator\(\)|\(")


class UnusablePatternError(Exception):
    pass


def dropped_names(drop: str, keep: str, names: Iterable[str]) -> set[str]:
    if not drop:
        return set()
    subjects = {name: _without_arguments(name) for name in names if name}
    dropped = _matching(drop, set(subjects.values()))
    if keep:
        dropped -= _matching(keep, dropped)
    return {name for name, subject in subjects.items() if subject in dropped}


def _without_arguments(name: str) -> str:
    name = name.removeprefix(".")  # PowerPC's entry points have one.
    for bracket in _BRACKET.finditer(name):
        if bracket[0] == "(":
            return name[: bracket.start()]
    return name


def _matching(pattern: str, subjects: Collection[str]) -> set[str]:
    if len(pattern) > _LONGEST_PATTERN:
        raise UnusablePatternError
    try:
        with warnings.catch_warnings(action="error"):  # Python warns of `[[:alpha:]]`, which it would misread.
            compiled = re.compile(pattern, re.ASCII)  # As `\w` is in Go.
    except (re.error, Warning, ValueError, OverflowError, RecursionError):
        raise UnusablePatternError from None
    tokens = _TOKEN.findall(pattern)
    if any(token in _UNUSABLE_TOKENS or re.fullmatch(r"\\[0-9]", token) for token in tokens):
        raise UnusablePatternError
    rounded_lengths = Counter(1 << len(subject).bit_length() for subject in subjects)
    if sum(count * _steps(tokens, length) for length, count in rounded_lengths.items()) > _MOST_STEPS:
        raise UnusablePatternError
    return set(filter(compiled.fullmatch, subjects))


@dataclass
class _Group:
    ways_in: int
    ways_out: int = 0
    """Of the alternatives that have ended."""


def _steps(tokens: Iterable[str], length: int) -> int:
    """The most that matching a shorter name can take: each token is tried once for each way to reach it.

    In `(a|b).*c`, there is one way to reach `a` or `b`, two to reach `.`, and twice `length` to reach `c`.
    """
    groups = [_Group(1)]
    steps, ways = 0, 1
    for token in tokens:
        if token.startswith("("):
            groups.append(_Group(ways))
        elif token == ")":
            ways += groups.pop().ways_out
        elif token == "|":
            groups[-1].ways_out += ways
            ways = groups[-1].ways_in
        elif token == "?":
            ways *= 2
        elif token in ("*", "+", "{"):
            ways *= length
        steps += ways
        if steps > _MOST_STEPS:
            break
    return steps
