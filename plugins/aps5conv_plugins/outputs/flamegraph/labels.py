"""The text in a box, and how it gets shorter. script/labels.js does the same for the window's real width."""

import re

from aps5conv.api import Function

SCOPE_END = "\t"
"""Follows each part that a label can do without. No name holds one."""

_LONGEST = 160
_CHARACTER_PIXELS = 6.5
_FEWEST_CHARACTERS = 2
# Only plain words are scopes. `<T as a::Trait>::f`, `-[View a::]` and `thunk to A::f` would be false without a part.
_SCOPES = re.compile(r"(?:(?:\w++|\(anonymous namespace\))::(?=[^:<{]))*")


def label_of(function: Function) -> str:
    """Its short name, with SCOPE_END after each outer scope."""
    name = function.short_name
    if len(name) > _LONGEST:
        name = name[:_LONGEST] + "…"
    if "::" not in name:
        return name
    scopes = _SCOPES.match(name)
    assert scopes
    return scopes[0].replace("::", f"::{SCOPE_END}") + name[scopes.end() :]


def fit(label: str, pixels: float) -> str:
    """A label that is too long loses its outer scopes first, and then its end, for an ellipsis."""
    room, parts = int(pixels / _CHARACTER_PIXELS), label.split(SCOPE_END)
    for first in range(len(parts)):
        if len(text := "".join(parts[first:])) <= room:
            return text
    return parts[-1][: room - 1] + "…" if room > _FEWEST_CHARACTERS else ""
