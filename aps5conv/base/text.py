"""Helpers for text that people read."""

import re
from collections.abc import Sequence

_BREAKS = "[\t\n\r\u2028\u2029]"
# What a terminal acts on, what reorders the text around it, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def printable(text: str) -> str:
    """The text on one line, without control characters. Text that had any characters keeps at least one."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, "", re.sub(_BREAKS, " ", text)) or "\ufffd"


def percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else 0.0


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(items: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def excerpt(line: str) -> str:
    """A line of a file, short enough to quote in a message."""
    return line if len(line) <= 60 else f"{line[:28]}...{line[-28:]}"
