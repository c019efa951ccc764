"""Names from an ELF file's symtab and dynsym: each within its size, and a label, which has none, as a guess."""

import re
import struct
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import pairwise

from aps5conv.api import Binary, Context, Error, Symbol, best_alias, c_string, nearest_indexes
from aps5conv_plugins.symbols.aliases import best_first
from aps5conv_plugins.symbols.labels import local_labels
from aps5conv_plugins.symbols.stubs import STUB_TABLES

_RECORD = struct.Struct("<IBxHQQ")
_CODE_TYPES = (0, 2, 10)  # STT_NOTYPE, STT_FUNC, STT_GNU_IFUNC
_FIRST_SPECIAL_SECTION = 0xFF00
_VERSION = re.compile(r"(?<=.)@@?[\w.+-]*\Z")  # Zig has other at signs in its names.
# How the linker's marks begin, which are no code. LLD puts those of an empty array on the first code.
_MARKS = (
    "_etext",
    "etext",
    "__etext",
    "__start_",
    "__stop_",
    "__init_array_",
    "__preinit_array_",
    "__fini_array_",
    "$",
)


class _Table:
    """The symbols in code. There may be hundreds of thousands, so a name is decoded only when it is asked for."""

    def __init__(self, binary: Binary, symbols_name: str, strings_name: str) -> None:
        self._strings = b""
        self._rows: list[tuple[int, int, int]] = []
        """Each one's start, size and name, in order."""
        if symbols_name in binary.tables:
            self._strings = binary.contents(binary.tables[strings_name])
            self._rows = sorted(_in_code(binary, binary.contents(binary.tables[symbols_name])))
            self._drop_sizes_of_stubs(binary)
        self.ends = {start: start + size for start, size, _ in self._rows}
        """For each start, the end of its longest symbols."""

    def names_at(self, start: int) -> set[str]:
        size = self.ends[start] - start
        rows = self._rows[bisect_left(self._rows, (start, size)) : bisect_left(self._rows, (start + 1,))]
        return {_without_version(c_string(self._strings, name)) for _, _, name in rows}

    def _drop_sizes_of_stubs(self, binary: Binary) -> None:
        """mold may move an indirect function's symbol to its stub, and leaves it the size of its resolver."""
        for table in filter(None, map(binary.section_named, STUB_TABLES)):
            inside = slice(bisect_left(self._rows, (table.rva,)), bisect_left(self._rows, (table.end,)))
            self._rows[inside] = sorted((start, 0, name) for start, _, name in self._rows[inside])


def names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    # A host library has its true names in symtab and their hashes in dynsym, so symtab's win.
    dynsym, symtab = _Table(binary, "dynamic_symbols", "dynamic_strings"), _Table(binary, "symbols", "strings")
    ends = dynsym.ends | symtab.ends

    def names_at(start: int) -> set[str]:
        return (symtab if start in symtab.ends else dynsym).names_at(start)

    def surely_begins_a_function(start: int) -> bool:
        return ends[start] > start or any("." not in name for name in names_at(start))

    starts = _without_inner_labels(ends)
    near = list(_leading_up_to(addresses, starts, surely_begins_a_function))
    unsized = {start: names_at(start) for start in near if ends[start] == start}
    if local := local_labels(unsized, (start for start in near if start not in unsized), names_at):
        near = [start for start in near if start not in unsized or unsized[start] - local]
    wanted = {near[index] for index in nearest_indexes(near, addresses)}
    for start in sorted(wanted.union(_enclosing(starts, ends, addresses))):
        if start not in unsized:
            yield from (Symbol(start, ends[start], name) for name in best_first(names_at(start)))
            continue
        labels = [name for name in unsized[start] - local if not name.startswith(_MARKS)]
        if labels and (section := binary.section_at(start)):
            yield Symbol(start, section.end, best_alias(labels), "sparse")


def _without_version(symbol: str) -> str:
    return _VERSION.sub("", symbol) if "@" in symbol else symbol


def _in_code(binary: Binary, table: bytes) -> list[tuple[int, int, int]]:
    if len(table) % _RECORD.size:
        raise Error("a symbol table ends in the middle of a symbol")
    records = _RECORD.iter_unpack(table)
    sections: Container[int] = {index for index, section in enumerate(binary.sections) if section.is_code}
    if not _symbols_tell_their_sections(binary):
        code = [(section.rva, section.end) for section in binary.sections if section.is_code]
        first, last = min(code, default=(0, 0))[0], max(code, default=(0, 0))[1]
        records, sections = (
            (record for record in records if first <= record[3] < last),
            range(1, _FIRST_SPECIAL_SECTION),
        )
    return [
        (start, size, name)
        for name, info, section, start, size in records
        if section in sections and name and info & 0xF in _CODE_TYPES
    ]


def _symbols_tell_their_sections(binary: Binary) -> bool:
    """Not without section headers. And mold 2.40 gives a debug file a section `PHDR`, which its symbols don't count."""
    return any(section.name for section in binary.sections) and not binary.section_named("PHDR")


def _without_inner_labels(ends: dict[int, int]) -> list[int]:
    """The starts in order, less those of labels that lie inside a function."""
    starts, reach = [], 0
    for start in sorted(ends):
        end = ends[start]
        if end > start or start >= reach:
            starts.append(start)
        if end > reach:
            reach = end
    return starts


def _leading_up_to(
    addresses: Sequence[int], starts: Sequence[int], begins_a_function: Callable[[int], bool]
) -> Iterator[int]:
    """The starts that decide whose code each address is, in order.

    They reach back two functions, because a function's last label can lie on the first byte of the next.
    """
    done = 0
    for nearest in nearest_indexes(starts, addresses):
        first, functions = nearest + 1, 0
        while first > done and functions < 2:
            first -= 1
            if begins_a_function(starts[first]):
                functions += 1
        done = nearest + 1
        yield from starts[first:done]


def _enclosing(starts: Sequence[int], ends: dict[int, int], addresses: Sequence[int]) -> Iterator[int]:
    """The symbols that have another inside them, and an address."""
    for start, following in pairwise(starts):
        if ends[start] > following and bisect_left(addresses, start) < bisect_left(addresses, ends[start]):
            yield start
