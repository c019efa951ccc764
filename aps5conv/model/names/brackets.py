"""Where a bracket in a C++ name closes."""

import re

_MARKS = {
    "(": re.compile(r"(?P<open>\()|(?P<close>\))"),
    "{": re.compile(r"(?P<open>\{)|(?P<close>\})"),
    # MSVC's quotes nest, and hold plain ones too: `dynamic initializer for 'table''
    "`": re.compile(r"(?P<open>`|(?<= )'(?=\w))|(?P<close>')"),
    # Template arguments may hold operators and expressions, whose angles are no brackets.
    "<": re.compile(
        r"""(?x) (?=[-<>(o\ ]) (?:
            \boperator(?:<=>|<<?=?(?![\w:]|\(anonymous\ namespace)|>>?=?(?=[(<]))
          | -> | \ (?:<<?=?|>=)\ | (?<=\))<<?=?(?=\()
          | (?P<open><) | (?P<close>>) | (?P<round>\()
        )"""
    ),
}


class UnbalancedError(Exception):
    pass


def end_of_group(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    next_mark = _MARKS[text[start]].search
    depth, position = 1, start + 1
    while depth:
        mark = next_mark(text, position)
        if not mark:
            raise UnbalancedError
        position = mark.end()
        if mark.lastgroup == "open":
            depth += 1
        elif mark.lastgroup == "close":
            depth -= 1
        elif mark.lastgroup == "round":
            position = end_of_group(text, mark.start())
    return position
