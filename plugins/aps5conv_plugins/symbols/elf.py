"""Names from an ELF file's symtab and dynsym, each within its size."""

import struct
from collections.abc import Iterator, Sequence

from aps5conv.api import Binary, Context, Error, Symbol, best_alias, c_string, nearest_indexes

_RECORD = struct.Struct("<IBxHQQ")
_CODE_TYPES = (0, 2, 10)  # STT_NOTYPE, STT_FUNC, STT_GNU_IFUNC


def names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    code = {index for index, section in enumerate(binary.sections) if section.is_code}
    found: dict[int, list[tuple[int, bytes, int]]] = {}
    for symbols_name, strings_name in (("symbols", "strings"), ("dynamic_symbols", "dynamic_strings")):
        if symbols_name in binary.tables:
            strings = binary.contents(binary.tables[strings_name])
            table = binary.contents(binary.tables[symbols_name])
            if len(table) % _RECORD.size:
                raise Error("a symbol table ends in the middle of a symbol")
            for name, info, section, start, size in _RECORD.iter_unpack(table):
                if size and name and section in code and info & 0xF in _CODE_TYPES:
                    found.setdefault(start, []).append((size, strings, name))
    starts = sorted(found)
    for index in nearest_indexes(starts, addresses):
        start = starts[index]
        longest = max(size for size, _, _ in found[start])
        aliases = [c_string(strings, name).partition("@")[0] for size, strings, name in found[start] if size == longest]
        yield Symbol(start, start + longest, best_alias(aliases))
