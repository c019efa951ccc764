"""A profile's `drop_frames` and `keep_frames`, which pprof applies before it shows anything.

They are written for Go's matcher, which has a syntax of its own and never backtracks. So Python's gets only the syntax
that both share, and the work is estimated first. RE2 would need neither step, but its wheels are each for one release
of Python, and without one aps5conv would not install.
"""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

_LONGEST_PATTERN = 20_000
_MOST_STEPS = 1_000_000_000
_NUMBER = "(?: 0 | [1-9][0-9]{0,2} )"
_ESCAPE = r"\\ (?: [^0-9A-Za-z] | [dDsSwWfnrt] )"
_SHARED_TOKEN = rf"""(?x)
      {_ESCAPE} | \\ [AbB]
    | \[ \^?+ \]?+ (?: {_ESCAPE} | \[ (?! : ) | [^\[\]\\] )* \]  # A class, without one such as [:alpha:] in it.
    | \( (?: \? [ims]* : | \?P<\w+> | (?! \? ) )  # The start of a group.
    | \( \? [ims]+ (?= \) )  # Flags, which count as an empty group.
    | \) (?! [*+{{] )  # The end of a group. A repeated one could match in any number of ways.
    | \. \* (?= \| | \Z )  # The end of an alternative that takes whatever is left.
    | (?: [*+?] | \{{ {_NUMBER} (?: , {_NUMBER}? )? \}} ) \??+ (?! \+ )  # A repeat.
    | \{{ (?! [0-9,] ) | [^\\\[(){{*+?]  # Any other character."""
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
    compiled = _compiled(pattern)
    tokens = re.findall(_SHARED_TOKEN, pattern)
    if "".join(tokens) != pattern:
        raise UnusablePatternError
    # Rounded up to powers of two, there are few lengths to estimate for.
    lengths = Counter(1 << len(subject).bit_length() for subject in subjects)
    if sum(count * _steps(tokens, length) for length, count in lengths.items()) > _MOST_STEPS:
        raise UnusablePatternError
    matching = set(filter(compiled.fullmatch, subjects))
    if any("\n" in subject for subject in matching):  # Go's `.` and `$` may not have matched it.
        raise UnusablePatternError
    return matching


def _compiled(pattern: str) -> re.Pattern[str]:
    """With re.ASCII `\\w` is Go's, but other letters lose their cases. With re.DOTALL a final `.*` cannot fail."""
    if len(pattern) > _LONGEST_PATTERN or not pattern.isascii():
        raise UnusablePatternError
    try:
        with warnings.catch_warnings(action="error"):  # Python warns of classes whose meaning it may change.
            return re.compile(pattern, re.ASCII | re.DOTALL)
    except (re.error, Warning, ValueError, OverflowError, RecursionError):
        raise UnusablePatternError from None


@dataclass
class _Group:
    ways_in: int
    ways_out: int = 0
    """Of the alternatives that have ended."""


def _steps(tokens: Iterable[str], length: int) -> int:
    """The most that a name of under `length` characters can take: each token is tried once for each way to reach it.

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
        elif token == ".*" and len(groups) == 1:
            pass  # The first way to reach it is a match.
        elif token.startswith("?"):
            ways *= 2
        elif token.startswith(("*", "+", "{", ".*")):
            ways *= length
        steps += ways
        if steps > _MOST_STEPS:
            break
    return steps
