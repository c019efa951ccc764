"""A frame that came as text: which part is the function, and which only says where in it the sample was.

| text                                  | function         | source line |
|---------------------------------------|------------------|-------------|
| `vfs_read+0x1a`, `vfs_read+26`        | `vfs_read`       |             |
| `f (w.py:5)`, from py-spy             | `f (w.py)`       | w.py, 5     |
| `run - app.rb:9`, from rbspy          | `run - app.rb`   | app.rb, 9   |
| `w.py:f:5`, from Austin               | `w.py:f`         | w.py, 5     |
| `host+0x1a2b4`, `Ctrl+1`, `f (a.js:5)`| all of the text  |             |

The file stays in the name, because the same name in another file is another function.
"""

import re
from typing import NamedTuple

MODULE_FILE = r"[^!]+\.(?:dll|exe|s?prx|sys|drv|elf|dylib|pyd|so(?:\.\d+)*)"

# A module's headers come first, so it has no code this near its start.
_LOWEST_RVA = 0x400
_OFFSET = r"(?:0x(?P<hex>[0-9a-fA-F]{1,16})(?P<size>/0x[0-9a-f]+)?|[0-9]{1,7})(?P<mark>_\[\w\]| \[\w+\])?"
_NO_FUNCTION = rf"(?i){MODULE_FILE}|\?|\[.*\]|.*\+{_OFFSET}|.*[\s!`]|.*(?<!operator)(?<!operator\+)\+"
# JavaScript is missing: its profilers give the line where a function begins, which tells nameless ones apart.
_SOURCE = r"(?:\.(?:py[wx]?|px[di]|rb|rake|erb|c|cc|[ch]pp|cxx|h|rs|go|java|kt|scala|cs|php|jl)|>)"
# These are matched once the line's number is cut out. A row of `--by line` begins with `module!`, and stays whole.
_PY_SPY = rf"[^!]+?\((?P<file>(?:[^()]|\([^()]*\))*{_SOURCE})\)"
_RBSPY = rf"(?>.+? - )(?P<file>.*(?:{_SOURCE}|\(unknown\)|\(eval\)))"
_AUSTIN = r"(?P<file>.*(?:\.py|>)):(?!\d)[\w.<>]+"
_IN_A_LIBRARY = r"(?i)(?:0x[0-9a-f]+|(?P<name>\w+)) \((?P<library>[\w.+-]{1,255}\.(?:dll|pyd|so[.\d]*))\)"
_LONGEST_WITH_A_LINE = 2000


class Label(NamedTuple):
    function: str
    file: str = ""
    line: int = 0


def parse_label(text: str) -> Label:
    if "+" in text:
        text = _without_offset(text)
    return (":" in text and _with_a_line(text)) or Label(text)


def _without_offset(text: str) -> str:
    name, _, rest = text.rpartition("+")
    offset = re.fullmatch(_OFFSET, rest)
    if not offset or not name or re.fullmatch(_NO_FUNCTION, name):
        return text
    is_code = "::" in name or "`" in name or (name.endswith(")") and " (" not in name)
    if offset["hex"]:
        is_offset = is_code or "!" in name or bool(offset["size"]) or int(offset["hex"], 16) < _LOWEST_RVA
    else:  # After a module's name, `AbCdEfGh+10` is a NID.
        is_offset = is_code or ("_" in name and "!" not in name and " " not in name)
    return name + (offset["mark"] or "") if is_offset else text


def _with_a_line(text: str) -> Label | None:
    start, _, end = text.rpartition(":")
    digits = end.removesuffix(")")
    if not (digits.isdigit() and digits.isascii() and len(digits) < 10 and len(text) < _LONGEST_WITH_A_LINE):
        return None
    function = start + end.removeprefix(digits)
    for pattern in [_PY_SPY] if end.endswith(")") else [_RBSPY, _AUSTIN]:
        if match := re.fullmatch(pattern, function):
            return Label(function, match["file"], int(digits))
    return None


def split_native(text: str) -> tuple[str, str] | None:
    """The function and the library in py-spy's `read (libc.so.6)`. The function is empty where it gives an address."""
    match = re.fullmatch(_IN_A_LIBRARY, text) if text.endswith(")") else None
    return (match["name"] or "", match["library"]) if match else None
