"""The tables that follow an object file's symbols in a PDB: its files and lines, and what it shares with others."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter

from purepdb import PDB, C13Truncation, ModuleInfo, c13

from aps5conv_plugins.symbols.codeview.stretches import covered, within_each

_LINES, _FILES, _FIRST_LINES, _IMPORTS, _EXPORTS = 0xF2, 0xF4, 0xF6, 0xF7, 0xF8
_LINES_HEADER = struct.Struct("<IH2xI")  # The offset, the section and the size of the code.
_FIRST_LINE = struct.Struct("<III")  # An inlined function, its file and its line.
_WITH_MORE_FILES = 1
_PAIR = struct.Struct("<II")


class Tables:
    """A file is known by the offset of its checksum."""

    def __init__(self, pdb: PDB, unit: ModuleInfo) -> None:
        self._pdb = pdb
        self._by_kind: dict[int, list[bytes]] = defaultdict(list)
        faults: list[C13Truncation] = []
        for table in c13.iter_subsections(pdb.module_c13_bytes(unit), truncation=faults):
            if not table.kind:
                raise ValueError("there are zeros in place of a table")
            self._by_kind[table.kind].append(table.payload)
        _refuse(faults)

    def lines_at(self, addresses: Sequence[int]) -> Iterator[tuple[int, int, Sequence[int]]]:
        """A file and a line of a called function, with the addresses that have them."""
        for start, end, table, inside in within_each(self._line_tables(), addresses):
            faults: list[C13Truncation] = []
            rows = sorted(c13.parse_lines(table, truncation=faults), key=attrgetter("offset"))
            _refuse(faults)
            base = start - _LINES_HEADER.unpack_from(table)[0]
            steps = [(base + row.offset, row) for row in rows]
            for row, run in covered([*steps, (end, None)], inside):
                yield row.file_offset, row.line, run

    def path_of(self, file: int) -> str:
        if path := self._paths.get(file):
            return path
        raise ValueError("a line's file is not listed")

    @cached_property
    def first_lines(self) -> dict[int, tuple[int, int]]:
        """By the id of an inlined function, the file and the line where it begins."""
        found: dict[int, tuple[int, int]] = {}
        for table in self._by_kind[_FIRST_LINES]:
            form, position = _number_at(table, 0), 4
            while position < len(table):
                inlinee, file, line = _FIRST_LINE.unpack_from(table, position)
                found.setdefault(inlinee, (file, line))
                position += _FIRST_LINE.size
                if form == _WITH_MORE_FILES:
                    position += 4 + 4 * _number_at(table, position)
        return found

    @cached_property
    def imports(self) -> dict[tuple[int, int], tuple[str, int]]:
        """By the number of an import and a place in it, another object file's name and one of that file's own ids."""
        table = b"".join(self._by_kind[_IMPORTS])
        found = {}
        number = position = 0
        while position < len(table):
            name, count = _PAIR.unpack_from(table, position)
            unit_name = self._string(name)
            for place, own_id in enumerate(struct.unpack_from(f"<{count}I", table, position + _PAIR.size)):
                found[number, place] = unit_name, own_id
            number += 1
            position += _PAIR.size + 4 * count
        return found

    @cached_property
    def exports(self) -> dict[int, int]:
        """For its own ids, those of the whole PDB."""
        return dict(_PAIR.iter_unpack(b"".join(self._by_kind[_EXPORTS])))

    @cached_property
    def _paths(self) -> dict[int, str]:
        checksums = c13.parse_file_checksums(b"".join(self._by_kind[_FILES]))
        return {file: self._string(name) for file, name in checksums.items()}

    def _line_tables(self) -> Iterator[tuple[int, int, bytes]]:
        for table in self._by_kind[_LINES]:
            offset, section, size = _LINES_HEADER.unpack_from(table)
            if start := self._pdb.to_rva(section, offset):
                yield start, start + size, table

    def _string(self, offset: int) -> str:
        strings = self._pdb.string_table()
        return (strings and strings.get(offset)) or ""


def _number_at(table: bytes, position: int) -> int:
    number: int = struct.unpack_from("<I", table, position)[0]
    return number


def _refuse(faults: Sequence[C13Truncation]) -> None:
    """purepdb gives what it has read up to a fault. The last of those lines would seem to reach over the rest."""
    if faults:
        raise ValueError(faults[0].reason)
