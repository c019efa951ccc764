"""Drops what people put around a capture when they paste it: a title, a code fence, a closing remark."""

import re
from collections.abc import Iterator
from itertools import chain, islice

Line = tuple[int, str]
"""A line's number, from 1, and its text."""

SAMPLER_HEADER = re.compile(r"#\s*(?:\d+\s+(?:samples|rounds)\b(?! +[a-z]+(?: |$))|(?:samples|rounds)\s*=\s*\d)", re.I)

_LONGEST_TITLE = 50
_FENCE = re.compile(r"(?:`{3,}|~{3,}) ?[\w+-]*")
# Such a line is never taken for prose, wherever it stands: dropping it could lose samples.
_DATA = re.compile(r"^#|\+0x[0-9a-f]+(?:;| +\d+$)| 0x[0-9a-f]+ +\d+ +\d+$|^thread +\d+ +samples|;\S[^;]* \d+$", re.I)


def without_framing(lines: Iterator[Line]) -> Iterator[Line]:
    opening = list(islice(lines, _LONGEST_TITLE))
    in_prose = any(SAMPLER_HEADER.match(text) or _FENCE.fullmatch(text) for _, text in opening)
    for line in chain(opening, lines):
        text = line[1]
        if text[0] in "`~" and _FENCE.fullmatch(text):
            in_prose = not in_prose
        elif not in_prose:
            yield line
        elif _DATA.search(text):
            in_prose = not SAMPLER_HEADER.match(text)
            yield line
