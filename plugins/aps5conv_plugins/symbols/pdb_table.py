"""A PDB's functions as a table that can be cached. purepdb is imported only when it has to read the PDB."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from aps5conv.api import Binary, CacheEntry, Error

if TYPE_CHECKING:
    from purepdb import PDB

_EXECUTABLE = 0x20000020  # IMAGE_SCN_MEM_EXECUTE or IMAGE_SCN_CNT_CODE


@dataclass
class Table:
    """A column for each fact about a function, in the order of `starts`."""

    starts: list[int]
    sizes: list[int]
    """0 where it is unknown."""
    names: list[str]
    """The names of one function have a zero byte between them."""
    is_checked: bool
    """Whether it is known that no procedure is missing."""


def cache_inputs(binary: Binary) -> list[bytes]:
    """All that `opened` goes by."""
    assert binary.pdb
    return [binary.pdb, str(_code_sections(binary)).encode()]


def opened(binary: Binary) -> "PDB":
    from purepdb import PDB

    assert binary.pdb
    pdb = PDB.from_bytes(binary.pdb)
    # After the link, `strip` may take sections away and a resource editor add one. Only those with code matter.
    linked = [section.virtual_address for section in pdb.sections if section.characteristics & _EXECUTABLE]
    if pdb.sections and linked != _code_sections(binary):
        raise Error("the PDB's code sections are not the module's")
    return pdb


def _code_sections(binary: Binary) -> list[int]:
    return [section.rva for section in binary.sections if section.is_code]


class Reader:
    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self._entry = CacheEntry(inputs=cache_inputs(binary), code=[__name__, "purepdb"])
        cached = self._entry.read(_parse)
        self._is_stored = cached is not None
        self.table = cached or self._read_table()

    def check_whole(self) -> None:
        """purepdb skips what it cannot read. Asking why takes several times as long as reading the functions."""
        if self.table.is_checked:
            return
        found = self._pdb.diagnose()
        if (
            found.malformed_records
            or found.unrecognised_signatures
            or found.unresolvable_proc_refs
            or found.dbi_overrun
            or found.module_list_stopped_at is not None
            or any(not truncation.ragged_tail for _, truncation in found.truncations)
            or not (found.proc_records or found.public_records)
        ):
            raise Error("the PDB is damaged: some of its records cannot be read")
        self.table.is_checked, self._is_stored = True, False

    def store(self) -> None:
        if not self._is_stored:
            self._entry.write(vars(self.table))

    @cached_property
    def _pdb(self) -> "PDB":
        return opened(self._binary)

    def _read_table(self) -> Table:
        pdb = self._pdb
        by_start = {function.rva: function for function in pdb.functions() if function.rva}
        starts = sorted(by_start)
        functions = [by_start[start] for start in starts]
        is_reordered = bool(pdb.omap)  # Reordering after the link leaves sizes untrue.
        return Table(
            starts=starts,
            sizes=[0 if is_reordered else function.code_size or 0 for function in functions],
            names=["\0".join(function.names) for function in functions],
            is_checked=bool(pdb.dbi.is_stripped and functions),  # Such a PDB has no procedures to miss.
        )


def _parse(value: Any) -> Table:
    table = Table(**value)
    for column, kind in ((table.starts, int), (table.sizes, int), (table.names, str)):
        if type(column) is not list or len(column) != len(table.starts) or set(map(type, column)) - {kind}:
            raise ValueError("not a table")
    if table.starts != sorted(table.starts):
        raise ValueError("not in order")
    return table
