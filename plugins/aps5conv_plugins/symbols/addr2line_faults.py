"""What the releases of GNU addr2line get wrong. docs/symbols.md says which were compared with llvm-symbolizer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from aps5conv.api import Binary, Context
from aps5conv_plugins.symbols.dwarf_sections import dwarf_section, unpacked
from aps5conv_plugins.symbols.programs import version_of
from aps5conv_plugins.symbols.tools import INSTALL_LLVM

_UPGRADE = f"use binutils 2.43 or later, or {INSTALL_LLVM}"
# DW_TAG_inlined_subroutine, whether it has children, DW_AT_abstract_origin and its form, DW_AT_ranges, DW_FORM_rnglistx
_INLINED_WITH_INDEXED_RANGES = re.compile(rb"\x1d[\0\1]\x31.\x55\x23", re.DOTALL)


class _Release(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"addr2line {self.major}.{self.minor}"


def choose(addr2lines: Sequence[str], binary: Binary) -> str:
    """The first that may be asked about this module. Failing that the first, of which `why_not_to_ask` tells."""
    return next((program for program in addr2lines if not why_not_to_ask(program, binary)), addr2lines[0])


def why_not_to_ask(addr2line: str, binary: Binary) -> str | None:
    """A message if its answers cannot be believed."""
    release = _release_of(addr2line)
    if release is None:
        return None
    if release < (2, 33):
        return f"source lines are left out, because {release} misreads too many; {_UPGRADE}"
    if release < (2, 40) and dwarf_section(binary, "str_offsets"):  # GCC refers to strings by index only in .dwo files.
        return f"{binary.name} gets no lines, because {release} misreads Clang's DWARF 5; {INSTALL_LLVM}"
    return None


def tell_what_is_in_doubt(addr2line: str, binary: Binary, context: Context, *, has_all_lines: bool) -> None:
    release = _release_of(addr2line)
    if release is None:
        return
    if release < (2, 39) and not has_all_lines and _is_from_clang_or_rustc(binary):
        context.note(f"{release} misses the inlined frames of code to which Clang or rustc gave no line; {_UPGRADE}")
    has_dwarf_5 = dwarf_section(binary, "line_str") or dwarf_section(binary, "rnglists")
    if not has_dwarf_5:
        return
    if release < (2, 36) and not has_all_lines:
        context.warn(f"{release} cannot read all of DWARF 5, so lines and inlined frames may be missing; {_UPGRADE}")
    if release == (2, 40):
        context.note(f"{release} may give a header's lines a wrong file; {_UPGRADE}")
    if _has_inlined_code_with_indexed_ranges(binary):
        context.warn(
            "in Clang's DWARF 5 addr2line misses inlined functions whose code is in several pieces, "
            f"so their samples may count for the function around them; {INSTALL_LLVM}"
        )


def _release_of(addr2line: str) -> _Release | None:
    """None for another maker's. Red Hat's has the word `version` where others name their package."""
    stated = re.match(r"GNU addr2line (?:\(.*\)|version) (\d+)\.(\d+)", version_of(addr2line))
    return _Release(int(stated[1]), int(stated[2])) if stated else None


def _has_inlined_code_with_indexed_ranges(binary: Binary) -> bool:
    abbreviations = dwarf_section(binary, "abbrev")
    return bool(abbreviations and _INLINED_WITH_INDEXED_RANGES.search(unpacked(binary.contents(abbreviations))))


def _is_from_clang_or_rustc(binary: Binary) -> bool:
    return b"clang version " in binary.data or b"rustc version " in binary.data
