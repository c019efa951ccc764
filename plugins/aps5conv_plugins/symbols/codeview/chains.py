"""Joins a PDB's procedures, inlined calls and line tables into a chain for each address."""

import struct
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from purepdb import PDB, ModuleInfo, PdbError

from aps5conv.api import Error
from aps5conv_plugins.symbols.codeview.inlinees import Inlinees
from aps5conv_plugins.symbols.codeview.procedures import InlinedCode, Procedures
from aps5conv_plugins.symbols.codeview.tables import Tables
from aps5conv_plugins.symbols.replies import Chain, Level, as_line

# The id of a function from another object file has this bit, 11 for that file's import and 20 for its place there.
_IMPORTED = 1 << 31
_PLACES_IN_AN_IMPORT = 1 << 20


def chains_in(pdb: PDB, addresses: Sequence[int]) -> dict[int, Chain]:
    """For those of the sorted addresses that have a line or inlined code. A level that lacks a name has ""."""
    if pdb.omap:  # The code was reordered after the link, which leaves offsets within a function untrue.
        return {}
    reader = _Reader(pdb)
    found: dict[int, Chain] = {}
    try:
        for unit, inside in _by_unit(pdb, addresses).items():
            found |= reader.chains(unit, inside)
    except (PdbError, struct.error, ValueError, IndexError):
        raise Error("it is damaged", "link the module again") from None
    return found


def _by_unit(pdb: PDB, addresses: Sequence[int]) -> dict[int, list[int]]:
    """By the number of the object file that their code came from."""
    starts = [section.virtual_address for section in pdb.sections or pdb.derived_sections]
    by_unit = defaultdict(list)
    for address in addresses:
        section = bisect_right(starts, address)
        if section and (unit := pdb.module_of(section, address - starts[section - 1])):
            by_unit[unit.index].append(address)
    return by_unit


class _Reader:
    def __init__(self, pdb: PDB) -> None:
        self._pdb = pdb
        self._inlinees = Inlinees(pdb)
        self._exports: dict[str, dict[int, int]] = {}

    def chains(self, unit_number: int, addresses: Sequence[int]) -> dict[int, Chain]:
        unit = self._pdb.dbi.modules[unit_number]
        tables = Tables(self._pdb, unit)
        names: dict[int, str] = {}
        inlined: dict[int, list[Level]] = defaultdict(list)
        for name, inside, calls in Procedures(self._pdb, unit).at(addresses):
            names |= dict.fromkeys(inside, name)
            for code in calls:
                level = self._inlined_level(code, tables)
                for address in code.addresses:
                    inlined[address].append(level)

        outermost = {address: Level(names[address], "", 0) for address in inlined}
        for file, number, run in tables.lines_at(addresses):
            path, line = tables.path_of(file), as_line(number)
            for address in run:
                if line or address in inlined:
                    outermost[address] = Level(names.get(address, ""), path, line)
        return {address: (level, *inlined.get(address, ())) for address, level in outermost.items()}

    def _inlined_level(self, code: InlinedCode, tables: Tables) -> Level:
        name = self._inlinees.name_of(self._in_the_whole_pdb(code.inlinee, tables))
        if code.inlinee not in tables.first_lines:
            return Level(name, "", 0)
        first_file, first_line = tables.first_lines[code.inlinee]
        file = first_file if code.place.file is None else code.place.file
        line = as_line(first_line + code.place.lines_after_first)
        # A called function's first line is not known, so that of its copies would only keep them apart from it.
        return Level(name, tables.path_of(file), line, first_file=tables.path_of(first_file))

    def _in_the_whole_pdb(self, inlinee: int, tables: Tables) -> int:
        """Incremental link-time code generation refers to another object file's functions by way of that file.

        0, which is no function's id, if the way is lost.
        """
        if inlinee < _IMPORTED:
            return inlinee
        imported = tables.imports.get(divmod(inlinee - _IMPORTED, _PLACES_IN_AN_IMPORT))
        if imported is None:
            return 0
        unit_name, own_id = imported
        if unit_name not in self._exports:
            unit = self._units_by_name.get(unit_name.lower())
            self._exports[unit_name] = Tables(self._pdb, unit).exports if unit else {}
        return self._exports[unit_name].get(own_id, 0)

    @cached_property
    def _units_by_name(self) -> dict[str, ModuleInfo]:
        """Without a name that two have, as members of different libraries may."""
        units = self._pdb.dbi.modules
        count = Counter(unit.module_name.lower() for unit in units)
        return {unit.module_name.lower(): unit for unit in units if count[unit.module_name.lower()] == 1}
