"""Names from an ELF file's symtab and dynsym: each within its size, and a label, which has none, as a guess."""

import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from aps5conv.api import Binary, Context, Error, Symbol, best_alias, c_string, nearest_indexes
from aps5conv_plugins.symbols.aliases import best_first

_RECORD = struct.Struct("<IBxHQQ")
_CODE_TYPES = (0, 2, 10)  # STT_NOTYPE, STT_FUNC, STT_GNU_IFUNC
_FIRST_SPECIAL_SECTION = 0xFF00
# The linker's marks, which are no code.
_MARKS = ("_etext", "etext", "__etext", "__start_", "__stop_", ".L", "$")


class _Entry(NamedTuple):
    size: int
    strings: bytes
    name: int


def names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    # A host library has its true names in symtab and their hashes in dynsym, so symtab's win.
    found = _entries(binary, "dynamic_symbols", "dynamic_strings") | _entries(binary, "symbols", "strings")
    ends = {start: start + max(entry.size for entry in entries) for start, entries in found.items()}
    starts = _without_inner_labels(ends)
    wanted = {starts[index] for index in nearest_indexes(starts, addresses)}
    for start in sorted(wanted.union(_enclosing(starts, ends, addresses))):
        entries = [entry for entry in found[start] if start + entry.size == ends[start]]
        aliases = {c_string(entry.strings, entry.name).partition("@")[0] for entry in entries}
        if ends[start] > start:
            yield from (Symbol(start, ends[start], name) for name in best_first(aliases))
        elif (section := binary.section_at(start)) and (labels := [a for a in aliases if not a.startswith(_MARKS)]):
            yield Symbol(start, section.end, best_alias(labels), "sparse")


def _entries(binary: Binary, symbols_name: str, strings_name: str) -> dict[int, list[_Entry]]:
    """The symbols in code, by address."""
    if symbols_name not in binary.tables:
        return {}
    strings, table = binary.contents(binary.tables[strings_name]), binary.contents(binary.tables[symbols_name])
    if len(table) % _RECORD.size:
        raise Error("a symbol table ends in the middle of a symbol")
    code = [(section.rva, section.end) for section in binary.sections if section.is_code]
    first, last = min(code, default=(0, 0))[0], max(code, default=(0, 0))[1]
    has_headers = any(section.name for section in binary.sections)
    in_code = {index for index, section in enumerate(binary.sections) if section.is_code}
    found: dict[int, list[_Entry]] = {}
    for name, info, section, start, size in _RECORD.iter_unpack(table):
        is_code = section in in_code if has_headers else 0 < section < _FIRST_SPECIAL_SECTION and first <= start < last
        if is_code and name and info & 0xF in _CODE_TYPES:
            found.setdefault(start, []).append(_Entry(size, strings, name))
    return found


def _without_inner_labels(ends: dict[int, int]) -> list[int]:
    """The starts in order, less those of labels that lie inside a function."""
    starts, reach = [], 0
    for start in sorted(ends):
        if ends[start] > start or start >= reach:
            starts.append(start)
        reach = max(reach, ends[start])
    return starts


def _enclosing(starts: Sequence[int], ends: dict[int, int], addresses: Sequence[int]) -> Iterator[int]:
    """The symbols that have another inside them, and an address."""
    for start, following in pairwise(starts):
        if ends[start] > following and bisect_left(addresses, start) < bisect_left(addresses, ends[start]):
            yield start
