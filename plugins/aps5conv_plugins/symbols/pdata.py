"""Function bounds from `.pdata`. The table is walked with struct, because pefile's parser is 500 times slower."""

import struct
from collections.abc import Iterator, Sequence

from aps5conv.api import Binary, Bounds, Context, Error, nearest_indexes

_ENTRY = struct.Struct("<III")
_CHAINED = 0x4 << 3
_LONGEST_CHAIN = 32


def bounds(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Bounds]:
    table = binary.contents(binary.tables["exceptions"])
    rows = _ENTRY.iter_unpack(table[: len(table) - len(table) % _ENTRY.size])
    entries = sorted(entry for entry in rows if entry[0] != entry[1])
    image_size = binary.identity.size
    if impossible := next((entry for entry in entries if not entry[0] < entry[1] <= image_size), None):
        raise Error(f"the unwind entry {impossible[0]:#x}-{impossible[1]:#x} is impossible")
    # Nearly all unwind records lie in one section and are not chained, which their first byte shows.
    usual = binary.section_at(entries[0][2]) if entries else None
    records, base = (binary.contents(usual), usual.rva) if usual else (b"", 0)
    for index in nearest_indexes([entry[0] for entry in entries], addresses):
        start, end, unwind = entries[index]
        is_plain = not unwind & 1 and 0 <= unwind - base <= len(records) - 4 and not records[unwind - base] & _CHAINED
        function = start if is_plain else _function_start(binary, start, unwind)
        yield Bounds(start, end, None if function == start else function)


def _function_start(binary: Binary, start: int, unwind: int) -> int:
    """Follow an entry's chain to the entry of the function that it is a part of."""
    for _ in range(_LONGEST_CHAIN):
        if unwind & 1:  # It points straight at another entry.
            parent = unwind - 1
        else:
            flags, _, codes, _ = binary.read(unwind, 4)
            if not flags & _CHAINED:
                return start
            parent = unwind + 4 + 2 * (codes + codes % 2)
        start, _, unwind = _ENTRY.unpack(binary.read(parent, _ENTRY.size))
    raise Error(f"the chain of unwind entries at {start:#x} has no end")
