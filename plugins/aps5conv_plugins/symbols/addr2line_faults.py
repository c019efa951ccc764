"""What the releases of GNU addr2line get wrong. docs/symbols.md says which were compared with llvm-symbolizer."""

import re
from typing import NamedTuple

from aps5conv.api import Binary, Context
from aps5conv_plugins.symbols.programs import version_of
from aps5conv_plugins.symbols.tools import INSTALL_LLVM

_UPGRADE = f"use binutils 2.43 or later, or {INSTALL_LLVM}"


class _Release(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"addr2line {self.major}.{self.minor}"


def why_not_to_ask(addr2line: str, binary: Binary) -> str | None:
    """A message if it would give inlined functions the names of others."""
    release = _release_of(addr2line)
    if release is None:
        return None
    if release < (2, 33):
        return f"source lines are left out, because {release} misnames inlined functions; {_UPGRADE}"
    if release < (2, 40) and _has_indexed_strings(binary):
        return f"source lines are left out where {release} would misread Clang's DWARF 5; {INSTALL_LLVM}"
    return None


def tell_what_is_in_doubt(addr2line: str, binary: Binary, context: Context) -> None:
    release = _release_of(addr2line)
    if release is None or not _has_dwarf_5(binary):
        return
    if release < (2, 36):
        context.warn(f"{release} cannot read all of DWARF 5, so lines and inlined frames may be missing; {_UPGRADE}")
    if release == (2, 40):
        context.note(f"{release} may give a header's lines a wrong file; {_UPGRADE}")
    if _has_indexed_ranges(binary):
        context.warn(
            "in Clang's DWARF 5 addr2line misses inlined functions whose code is in several pieces, "
            f"so their samples may count for the function around them; {INSTALL_LLVM}"
        )


def _release_of(addr2line: str) -> _Release | None:
    """None for another maker's. Red Hat's has the word `version` where others name their package."""
    stated = re.match(r"GNU addr2line (?:\(.*\)|version) (\d+)\.(\d+)", version_of(addr2line))
    return _Release(int(stated[1]), int(stated[2])) if stated else None


def _has_dwarf_5(binary: Binary) -> bool:
    return _has(binary, "line_str") or _has(binary, "rnglists")


def _has_indexed_strings(binary: Binary) -> bool:
    """LLVM's compilers refer to strings and ranges by index. GCC does so only in .dwo files."""
    return _has(binary, "str_offsets")


def _has_indexed_ranges(binary: Binary) -> bool:
    return _has_indexed_strings(binary) and _has(binary, "rnglists")


def _has(binary: Binary, section: str) -> bool:
    return binary.section_named(f".debug_{section}", f".zdebug_{section}") is not None
