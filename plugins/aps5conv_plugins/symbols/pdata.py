"""Function bounds from `.pdata`. The table is walked with struct, because pefile's parser is 500 times slower."""

import struct
from collections.abc import Iterator, Sequence
from operator import le, lt

from aps5conv.api import Binary, Bounds, Context, Error, nearest_indexes

_ENTRY = struct.Struct("<III")
_CHAINED = 0x4 << 3
_LONGEST_CHAIN = 32


def bounds(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Bounds]:
    starts, ends, unwinds = _columns(binary.contents(binary.tables["exceptions"]), binary.identity.size)
    # Nearly all unwind records lie in one section and are not chained, which their first byte shows.
    usual = binary.section_at(unwinds[0]) if unwinds else None
    records, base = (binary.contents(usual), usual.rva) if usual else (b"", 0)
    for index in nearest_indexes(starts, addresses):
        start, end, unwind = starts[index], ends[index], unwinds[index]
        is_plain = not unwind & 1 and 0 <= unwind - base <= len(records) - 4 and not records[unwind - base] & _CHAINED
        function = start if is_plain else _function_start(binary, start, unwind)
        yield Bounds(start, end, None if function == start else function)


def _columns(table: bytes, image_size: int) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
    """The starts, ends and unwind records of the entries that are not empty, in order."""
    numbers = struct.unpack_from(f"<{len(table) // _ENTRY.size * 3}I", table)
    starts, ends, unwinds = numbers[0::3], numbers[1::3], numbers[2::3]
    if all(map(lt, starts, ends)) and all(map(le, ends, (*starts[1:], image_size))):  # As linkers write it.
        return starts, ends, unwinds
    entries = sorted(entry for entry in zip(starts, ends, unwinds, strict=True) if entry[0] != entry[1])
    for start, end, _ in entries:
        if not start < end <= image_size:
            raise Error(f"the unwind entry {start:#x}-{end:#x} is impossible")
    return [entry[0] for entry in entries], [entry[1] for entry in entries], [entry[2] for entry in entries]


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
