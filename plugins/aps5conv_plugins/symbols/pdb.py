"""Names from a PDB: procedures within their sizes, and public symbols where there are none."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from aps5conv.api import Binary, Bounds, Context, Error, Symbol, nearest_indexes
from aps5conv_plugins.symbols.aliases import MANGLED, best_first, without_stand_ins, without_weak_wrapping
from aps5conv_plugins.symbols.pdb_table import Table, table_of

_DATA_IN_CODE = ("??_C@", "__real@", "__xmm@", "__ymm@")  # String literals and constants.
_HASH = "??@"  # What MSVC writes in place of a symbol of over 4,096 characters.


def bounds(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Bounds]:
    """The cold code that a profile-guided build split off. That of a leaf function has no unwind entry to say so."""
    table = table_of(binary)
    if any(table.parents):
        for index in nearest_indexes(table.starts, addresses):
            if parent := table.parents[index]:
                yield Bounds(table.starts[index], table.starts[index] + table.sizes[index], parent)


def names(binary: Binary, addresses: Sequence[int], context: Context) -> list[Symbol]:
    table = table_of(binary)
    symbols = []
    covered = 0
    for index in nearest_indexes(table.starts, addresses):
        start, size, aliases = table.starts[index], table.sizes[index], _aliases(table, index)
        if size:
            symbols += [Symbol(start, start + size, name) for name in aliases]
            covered += bisect_left(addresses, start + size) - bisect_left(addresses, start)
        elif (section := binary.section_at(start)) and section.is_code:  # Static functions have no public symbol.
            symbols += [Symbol(start, section.end, name, "sparse") for name in aliases]
    if covered < len(addresses) and not table.is_whole:
        raise Error("the PDB is damaged: some of its records cannot be read")
    return symbols


def _aliases(table: Table, index: int) -> list[str]:
    """The name to show for a piece of code, and then those of the functions that were folded into it."""
    public = _distinct(table.public_names[index])
    global_ = _distinct(table.global_names[index])
    local = _distinct(table.local_names[index])
    everything = list({*public, *global_, *local})
    if all(name.startswith(_DATA_IN_CODE) for name in everything):
        return []
    if len(everything) == 1:
        return everything
    readable = [name for name in everything if not name.startswith(_HASH)]
    # A procedure's own name has no argument list, so it is the public symbol that tells overloads apart.
    mangled = [name for name in readable if name.startswith(MANGLED)]
    shown = best_first(mangled or readable or everything)[0]
    # A global procedure has a public symbol too, however that is spelled, and a local one has none.
    functions = [*max(public, global_, key=len), *local]
    if len(functions) == 1:
        return [shown]
    return list(dict.fromkeys([shown, *functions]))


def _distinct(names: str) -> list[str]:
    if "\0" not in names:  # As for nearly all.
        return [without_weak_wrapping(names)] if names else []
    return without_stand_ins(dict.fromkeys(map(without_weak_wrapping, names.split("\0"))))
