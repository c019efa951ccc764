"""Drops what people put around a capture when they paste it: a title, a code fence, a closing remark.

The capture starts at its header or at an opening fence, and ends at a closing one. Outside it, lines that are surely
the format's own are kept all the same. A doubtful line is judged by where it stands:

    Run 2          dropped            idle 9             kept, because nothing follows the header
    # 91 samples                      main;f 91
    main;f 91                         # 100 samples
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import Literal

Line = tuple[int, str]
"""A line's number, from 1, and its text."""

LineKind = Literal["header", "comment", "samples", "doubtful", "prose"]
"""A doubtful line could be samples or prose, as `Run 2` could."""

_LONGEST_TITLE = 50
_FENCE = re.compile(r"(?:`{3,}|~{3,}) ?([\w+-]*)")
_EVIDENCE: dict[LineKind, int] = {"prose": 0, "comment": 0, "doubtful": 1, "samples": 2, "header": 2}


def without_framing(
    lines: Iterator[Line], kind_of: Callable[[str], LineKind], on_drop: Callable[[Line], None]
) -> Iterator[Line]:
    """The lines of the capture itself. `on_drop` hears of every other line but a fence."""
    opening = list(islice(lines, 2 * _LONGEST_TITLE))
    is_outside, keeps_doubtful = _judge_opening([text for _, text in opening], kind_of)
    for line in chain(opening, lines):
        text = line[1]
        if text[0] in "`~" and _FENCE.fullmatch(text):
            is_outside, keeps_doubtful = not is_outside, False
        elif not is_outside:
            yield line
        elif (kind := kind_of(text)) == "prose" or (kind == "doubtful" and not keeps_doubtful):
            on_drop(line)
        else:
            is_outside = kind != "header"
            yield line


def _judge_opening(texts: Sequence[str], kind_of: Callable[[str], LineKind]) -> tuple[bool, bool]:
    """Whether the first lines lie outside the capture, and if so whether the doubtful ones among them count."""
    for start, text in enumerate(texts[:_LONGEST_TITLE]):
        fence = _FENCE.fullmatch(text)
        if not fence and kind_of(text) != "header":
            continue
        if start == 0:
            return True, False
        following = list(takewhile(lambda other: not _FENCE.fullmatch(other), texts[start + 1 :]))
        before, after = _evidence(texts[:start], kind_of), _evidence(following, kind_of)
        is_closing_fence = fence and not fence[1] and (before > after or start == len(texts) - 1)
        if is_closing_fence:
            return False, False
        return True, before == _EVIDENCE["samples"] or after == _EVIDENCE["prose"]
    return False, False


def _evidence(texts: Iterable[str], kind_of: Callable[[str], LineKind]) -> int:
    """How sure it is that these lines hold a capture."""
    return max((_EVIDENCE[kind_of(text)] for text in texts), default=0)
