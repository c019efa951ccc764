"""Names from a PDB: procedures within their sizes, and public symbols where there are none."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from purepdb import PDB

from aps5conv.api import Binary, Context, Error, Symbol, nearest_indexes
from aps5conv_plugins.symbols.aliases import best_first

_EXECUTABLE = 0x20000020  # IMAGE_SCN_MEM_EXECUTE or IMAGE_SCN_CNT_CODE
_DATA_IN_CODE = ("??_C@", "__real@", "__xmm@", "__ymm@")  # String literals and constants.
_PLAIN_NAME = re.compile(r"(?:\w+::)*(\w+)")


def names(binary: Binary, addresses: Sequence[int], context: Context) -> list[Symbol]:
    assert binary.pdb
    pdb = PDB.from_bytes(binary.pdb)
    # After the link, `strip` may take sections away and a resource editor add one. Only those with code matter.
    linked = [section.virtual_address for section in pdb.sections if section.characteristics & _EXECUTABLE]
    if pdb.sections and linked != [section.rva for section in binary.sections if section.is_code]:
        raise Error("the PDB's code sections are not the module's")
    functions = {function.rva: function for function in pdb.functions() if function.rva}
    starts = sorted(functions)
    symbols = []
    for index in nearest_indexes(starts, addresses):
        start = starts[index]
        function, section = functions[start], binary.section_at(start)
        if all(name.startswith(_DATA_IN_CODE) for name in function.names):
            continue
        # A procedure's own name has no argument list, so it is the public symbol that tells overloads apart.
        mangled = [name for name in function.names if name.startswith(("?", "_Z", "_R"))]
        aliases = [*best_first(mangled), *_unlike(mangled, function.names)] if mangled else best_first(function.names)
        if function.code_size and not pdb.omap:  # Reordering after the link leaves sizes untrue.
            symbols += [Symbol(start, start + function.code_size, name) for name in aliases]
        elif section and section.is_code:  # Static functions have no public symbol.
            symbols += [Symbol(start, section.end, name, "sparse") for name in aliases]

    # purepdb skips what it cannot read. Asking why takes a second pass, so only when a procedure may be missing.
    sized = {(symbol.start, symbol.end) for symbol in symbols if symbol.evidence == "sized"}
    covered = sum(bisect_left(addresses, end) - bisect_left(addresses, start) for start, end in sized)
    if covered < len(addresses) and (not pdb.dbi.is_stripped or not functions):
        _check_whole(pdb)
    return symbols


def _unlike(mangled: Sequence[str], names: Sequence[str]) -> Iterator[str]:
    """The names that are plainly none of the mangled ones: static and C functions that were folded into them."""
    for name in names:
        if plain := _PLAIN_NAME.fullmatch(name):
            forms = f"{plain[1]}@", f"{len(plain[1])}{plain[1]}"  # Microsoft's, and the Itanium ABI's.
            if not any(form in symbol for form in forms for symbol in mangled):
                yield name


def _check_whole(pdb: PDB) -> None:
    found = pdb.diagnose()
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
