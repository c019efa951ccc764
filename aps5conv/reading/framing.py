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
from typing import Literal, NamedTuple

Line = tuple[int, str]
"""A line's number, from 1, and its text."""

LineKind = Literal["header", "comment", "samples", "doubtful", "prose"]
"""A doubtful line could be samples or prose, as `Run 2` could."""

_LONGEST_TITLE = 50
_FENCE = re.compile(r"(?:`{3,}|~{3,}) ?([\w+-]*)")
_EVIDENCE: dict[LineKind, int] = {"prose": 0, "comment": 0, "doubtful": 1, "samples": 2, "header": 2}


def without_framing(
    lines: Iterator[Line], kind_of: Callable[[str], LineKind], on_doubt: Callable[[Line, bool], None]
) -> Iterator[Line]:
    """The lines of the capture itself. `on_doubt` hears of each that had to be judged, and whether it was kept."""
    opening = list(islice(lines, 2 * _LONGEST_TITLE))
    is_outside, keeps_doubtful, lacks_opening_fence = _judge_opening([text for _, text in opening], kind_of)
    for line in chain(opening, lines):
        text = line[1]
        if text[0] in "`~" and _FENCE.fullmatch(text):
            is_outside = lacks_opening_fence or not is_outside
            keeps_doubtful = lacks_opening_fence = False
        elif not is_outside:
            yield line
        elif (kind := kind_of(text)) in ("prose", "doubtful"):
            is_kept = kind == "doubtful" and keeps_doubtful
            on_doubt(line, is_kept)
            if is_kept:
                yield line
        else:
            if kind == "header":
                is_outside = lacks_opening_fence = False
            yield line


class _Opening(NamedTuple):
    is_outside: bool = False
    """Whether a header or a fence is still to come."""
    keeps_doubtful: bool = False
    lacks_opening_fence: bool = False


def _judge_opening(texts: Sequence[str], kind_of: Callable[[str], LineKind]) -> _Opening:
    for start, text in enumerate(texts[:_LONGEST_TITLE]):
        fence = _FENCE.fullmatch(text)
        if not fence and kind_of(text) != "header":
            continue
        if start == 0:
            return _Opening(is_outside=True)
        following = list(takewhile(lambda other: not _FENCE.fullmatch(other), texts[start + 1 :]))
        before, after = _evidence(texts[:start], kind_of), _evidence(following, kind_of)
        if fence and not fence[1] and (before > after or start == len(texts) - 1):
            return _Opening(is_outside=True, keeps_doubtful=True, lacks_opening_fence=True)
        return _Opening(is_outside=True, keeps_doubtful=before == _EVIDENCE["samples"] or after == _EVIDENCE["prose"])
    return _Opening()


def _evidence(texts: Iterable[str], kind_of: Callable[[str], LineKind]) -> int:
    """How sure it is that these lines hold a capture."""
    return max((_EVIDENCE[kind_of(text)] for text in texts), default=0)
