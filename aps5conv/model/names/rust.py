"""Rust's names. Its legacy mangling looks like C++'s, and a C++ demangler leaves its escapes and its hash."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

HASH = r"::h[0-9a-f]{16}\b"
LEGACY_STARTS = ("_ZN", "__ZN")

_HASH_LENGTH = len("::h") + 16
_LEGACY = r"_?_ZN([\w$.]+?)17h([0-9a-f]{16})E(\.[\w.]+)?"
_ESCAPE = r"\$(?:SP|BP|RF|LT|GT|LP|RP|C|u[2-7][0-9a-f]|u[0-9a-f]{3,5})\$|\.\.|(?<![^:])_(?=\$)"
_MEANINGS = {"..": "::", "_": ""} | {
    f"${code}$": sign for code, sign in zip(("SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"), "@*&<>(),", strict=True)
}
# What C++ has not: parameters that were never filled in, `&` before a type, and these names of types.
_DEMANGLED = rf"""(?x) {HASH} | ^core::ptr::drop_in_place< | <[A-Z](?:,[A-Z]\w?)*>::
    | [<,]\ ?(?: &(?:mut\ |str\b|\[) | dyn\ | (?:[ui](?:8|16|32|64|128|size)|f32|f64)[,>] )"""


class Legacy(NamedTuple):
    path: str
    hash: str
    """It tells a generic function's copies apart, and changes from build to build."""
    suffix: str
    """Such as `.llvm.123`."""


def legacy(symbol: str) -> Legacy | None:
    """The parts of a symbol such as `_ZN4shop3sum17h0123456789abcdefE`."""
    match = re.fullmatch(_LEGACY, symbol) if "17h" in symbol else None
    if not match:
        return None
    body, position, words = match[1], 0, []
    length_at = re.compile(r"[1-9][0-9]{0,5}").match
    while length := length_at(body, position):
        position = length.end() + int(length[0])
        words.append(body[length.end() : position])
    return Legacy(_decoded("::".join(words)), match[2], match[3] or "") if position == len(body) else None


def is_symbol(symbol: str) -> bool:
    """Whether it is mangled in either of Rust's ways."""
    if symbol.startswith("_R"):
        return bool(re.match("_R[NIMXY][A-Za-z]", symbol))
    return "17h" in symbol and legacy(symbol) is not None


def unescaped(name: str) -> str:
    """Finishes the work of a C++ demangler: `_$LT$A$u20$as$u20$B$GT$::f`. Any other name stays as it is."""
    return _decoded(name) if "::" in name and re.search(r"\$(?:LT|u7b)\$", name) else name


def without_needless_hashes(names: Iterable[str]) -> dict[str, str]:
    """The path for each `path::hHASH` that no other name shares it with."""
    names = set(names)
    paths = {name: name[:-_HASH_LENGTH] for name in names if "::h" in name and re.fullmatch(HASH, name[-_HASH_LENGTH:])}
    copies = Counter(paths.values())
    return {name: path for name, path in paths.items() if path and copies[path] == 1 and path not in names}


def looks_demangled(name: str) -> bool:
    """Whether a name that may read as C++ is Rust's, in which the types in angles tell functions apart."""
    return not name.endswith((")", "const")) and bool(re.search(_DEMANGLED, name))


def _decoded(path: str) -> str:
    return re.sub(_ESCAPE, _meaning, path)


def _meaning(escape: re.Match[str]) -> str:
    text = escape[0]
    if text in _MEANINGS:
        return _MEANINGS[text]
    character = chr(int(text[2:-1], 16))
    return character if character.isprintable() else text
