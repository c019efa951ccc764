"""GitHub's Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

_IN_VIEW = 10


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first rows in view, and the rest folded away."""

    def lines(part: Iterable[Sequence[str]]) -> Iterator[str]:
        yield f"\n| {' | '.join(headings)} |\n|{'--:|' * (len(headings) - 1)}:--|\n"
        # A table takes the backslash out again before it reads a cell's code.
        yield from ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in part)

    if rows:
        yield from lines(rows[:_IN_VIEW])
    if rest := rows[_IN_VIEW:]:
        yield f"\n<details><summary>{len(rest)} more</summary>\n"
        yield from lines(rest)
        yield "\n</details>\n"


def code(text: str) -> str:
    """A code span, inside which nothing is markup."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def literal(text: str) -> str:
    """A sentence of ours that may hold a unit, which is a file's own word. An underscore within a word is no markup."""
    return re.sub(r"[\\`*<>\[\]&~|#@$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
