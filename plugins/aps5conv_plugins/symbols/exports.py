"""Names from a PE file's exports.

The table is walked with struct: pefile keeps only 8,192 names, cuts long ones, and is over 20 times slower.
"""

import struct
from collections.abc import Iterator, Sequence

from aps5conv.api import Binary, Context, Error, Symbol, best_alias, c_string, nearest_indexes

_DIRECTORY = struct.Struct("<16x6I")


def names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    table = binary.tables["exports"]
    first_ordinal, count, name_count, rvas_at, names_at, slots_at = _DIRECTORY.unpack(
        binary.read(table.rva, _DIRECTORY.size)
    )
    rvas = struct.unpack(f"<{count}I", binary.read(rvas_at, 4 * count))
    name_rvas = struct.unpack(f"<{name_count}I", binary.read(names_at, 4 * name_count))
    slots = struct.unpack(f"<{name_count}H", binary.read(slots_at, 2 * name_count))
    if slots and max(slots) >= count:
        raise Error("an export's name belongs to no export")

    names_of: dict[int, list[int]] = {}
    for slot, name_rva in zip(slots, name_rvas, strict=True):
        names_of.setdefault(rvas[slot], []).append(name_rva)
    ordinal_of: dict[int, int] = {}
    for ordinal, rva in enumerate(rvas, first_ordinal):
        if not table.rva <= rva < table.end:  # A forwarder's address is its text's, inside this table.
            ordinal_of.setdefault(rva, ordinal)
    starts = sorted(ordinal_of)
    for index in nearest_indexes(starts, addresses):
        start = starts[index]
        section = binary.section_at(start)
        if section and section.is_code:
            aliases = [_text_at(binary, rva) for rva in names_of.get(start, ())]
            yield Symbol(start, section.end, best_alias(aliases or [f"ordinal_{ordinal_of[start]}"]), "sparse")


def _text_at(binary: Binary, rva: int) -> str:
    section = binary.section_at(rva)
    if section is None or rva - section.rva >= section.file_size:
        raise Error(f"an export's name at {rva:#x} lies outside the file")
    return c_string(binary.data, section.offset + rva - section.rva)
