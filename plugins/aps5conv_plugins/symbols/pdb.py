"""Names from a PDB: procedures within their sizes, and public symbols where there are none."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from aps5conv.api import Binary, Context, Symbol, nearest_indexes
from aps5conv_plugins.symbols.aliases import MANGLED, best_first, without_weak_wrapping
from aps5conv_plugins.symbols.pdb_table import Reader

_DATA_IN_CODE = ("??_C@", "__real@", "__xmm@", "__ymm@")  # String literals and constants.
_PLAIN_NAME = re.compile(r"(?:\w+::)*\w+")
_INNERMOST_TEMPLATE = re.compile(r"(?<=\w)<[^<>]*>")
_USUAL_NESTING = 10


def names(binary: Binary, addresses: Sequence[int], context: Context) -> list[Symbol]:
    reader = Reader(binary)
    table = reader.table
    symbols = []
    for index in nearest_indexes(table.starts, addresses):
        start, size, aliases = table.starts[index], table.sizes[index], _aliases(table.names[index].split("\0"))
        if size:
            symbols += [Symbol(start, start + size, name) for name in aliases]
        elif (section := binary.section_at(start)) and section.is_code:  # Static functions have no public symbol.
            symbols += [Symbol(start, section.end, name, "sparse") for name in aliases]

    sized = {(symbol.start, symbol.end) for symbol in symbols if symbol.evidence == "sized"}
    covered = sum(bisect_left(addresses, end) - bisect_left(addresses, start) for start, end in sized)
    if covered < len(addresses):  # A procedure may be missing.
        reader.check_whole()
    reader.store()
    return symbols


def _aliases(symbols: Sequence[str]) -> list[str]:
    """The names of one function that are worth giving, the best first."""
    names = list(dict.fromkeys(map(without_weak_wrapping, symbols)))
    if all(name.startswith(_DATA_IN_CODE) for name in names):
        return []
    # A procedure's own name has no argument list, so it is the public symbol that tells overloads apart.
    mangled = [name for name in names if name.startswith(MANGLED)]
    return [*best_first(mangled), *_unlike(mangled, names)] if mangled else best_first(names)


def _unlike(mangled: Sequence[str], names: Sequence[str]) -> Iterator[str]:
    """The names that are plainly none of the mangled ones: static and C functions that were folded into them."""
    for name in names:
        if (
            name not in mangled
            and (parts := _identifiers(name))
            and not any(_could_be(symbol, parts) for symbol in mangled)
        ):
            yield name


def _identifiers(name: str) -> list[str]:
    """Its scopes and its own name. Empty for one that a mangled symbol spells in another way."""
    name = name.replace("`anonymous namespace'::", "")
    if name.startswith("std::"):  # The Itanium ABI abbreviates some of these.
        return name.split("::")[-1:] if _PLAIN_NAME.fullmatch(name) else []
    for _ in range(_USUAL_NESTING):
        name = _INNERMOST_TEMPLATE.sub("", name)
    return name.split("::") if _PLAIN_NAME.fullmatch(name) else []


def _could_be(symbol: str, identifiers: Sequence[str]) -> bool:
    *scopes, own = identifiers
    forms = f"{own}@", f"{len(own)}{own}"  # Microsoft's, and the Itanium ABI's.
    return any(form in symbol for form in forms) and all(scope in symbol for scope in scopes)
