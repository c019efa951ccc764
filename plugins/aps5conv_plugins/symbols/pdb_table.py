"""A PDB's functions as a table that can be cached. purepdb is imported only when it has to read the PDB."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from aps5conv.api import Binary, CacheEntry, Error

if TYPE_CHECKING:
    from purepdb import PDB

_READING_CODE = (
    __name__,
    "purepdb",
    "aps5conv_plugins.symbols.codeview.functions",
    "aps5conv_plugins.symbols.codeview.records",
)


@dataclass
class Table:
    """A column for each fact about a function, or a part of one, in the order of `starts`.

    The names of one piece of code have a zero byte between them.
    """

    starts: list[int]
    sizes: list[int]
    """0 where it is unknown."""
    parents: list[int]
    """Where the function starts that it was split off, or 0."""
    public_names: list[str]
    global_names: list[str]
    local_names: list[str]
    is_whole: bool
    """Whether there is no sign that a procedure is missing."""


_tables: WeakKeyDictionary[Binary, Table] = WeakKeyDictionary()


def table_of(binary: Binary) -> Table:
    """Bounds and names share it, for as long as the module is held."""
    if binary not in _tables:
        entry = cache_entry(binary)
        table = entry.read(_parse)
        if table is None:
            table = _read_table(opened(binary))
            entry.write(vars(table))
        _tables[binary] = table
    return _tables[binary]


def cache_entry(binary: Binary) -> CacheEntry:
    return CacheEntry(inputs=cache_inputs(binary), code=_READING_CODE)


def cache_inputs(binary: Binary) -> list[bytes]:
    """All that `opened` goes by."""
    assert binary.pdb
    return [binary.pdb, str(_code_sections(binary)).encode()]


def opened(binary: Binary) -> "PDB":
    from purepdb import PDB

    assert binary.pdb
    pdb = PDB.from_bytes(binary.pdb)
    # After the link, `strip` may take sections away and a resource editor add one. Only those with code matter.
    linked = [section.virtual_address for section in pdb.sections if section.executable]
    if pdb.sections and linked != _code_sections(binary):
        raise Error("the PDB's code sections are not the module's")
    return pdb


def _code_sections(binary: Binary) -> list[int]:
    return [section.rva for section in binary.sections if section.is_code]


def _read_table(pdb: "PDB") -> Table:
    from aps5conv_plugins.symbols.codeview.functions import Functions

    found = Functions(pdb)
    starts = sorted({*found.sizes, *found.public_names})
    sizes = {} if pdb.omap else found.sizes  # Reordering after the link leaves sizes untrue.

    def column(names: dict[int, list[str]]) -> list[str]:
        return ["\0".join(names.get(start, ())) for start in starts]

    return Table(
        starts=starts,
        sizes=[sizes.get(start, 0) for start in starts],
        parents=[found.parents.get(start, 0) for start in starts],
        public_names=column(found.public_names),
        global_names=column(found.global_names),
        local_names=column(found.local_names),
        is_whole=bool(starts) and (found.is_whole or pdb.dbi.is_stripped),  # Such a PDB has no procedures to miss.
    )


def _parse(value: Any) -> Table:
    table = Table(**value)
    numbers = table.starts, table.sizes, table.parents
    names = table.public_names, table.global_names, table.local_names
    for columns, kind in ((numbers, int), (names, str)):
        for column in columns:
            if type(column) is not list or len(column) != len(table.starts) or set(map(type, column)) - {kind}:
                raise ValueError("not a table")
    if table.starts != sorted(table.starts):
        raise ValueError("not in order")
    return table
