"""Plain LZ77, as section 2.4 of Microsoft's MS-XCA defines it.

dissect.util's is slower, and lets fifteen bytes expand to four gigabytes. libfwnt's is much quicker, but refuses long
matches, and needs a new wheel for each Python.
"""

import struct
from contextlib import suppress

_U16, _U32 = struct.Struct("<H").unpack_from, struct.Struct("<I").unpack_from


def expand(data: bytes, size: int) -> bytes:
    """The first `size` bytes that the data stands for. There are fewer if it stops short or makes no sense."""
    plain = bytearray()
    with suppress(IndexError, struct.error):
        _expand_into(plain, data, size)
    return bytes(plain[:size])


def _expand_into(plain: bytearray, data: bytes, size: int) -> None:
    at, spare_nibble = 0, -1
    while len(plain) < size:
        # Each bit stands for an item: 0 for a literal byte, and 1 for a match. Runs of literals are copied at once.
        *runs, last_run = map(len, f"{_U32(data, at)[0]:032b}".split("1"))
        at += 4
        for literals in runs:
            if literals == 1:  # As most runs are, and a slice would take longer.
                plain.append(data[at])
                at += 1
            elif literals:
                plain += data[at : at + literals]
                at += literals
            match = data[at] | data[at + 1] << 8
            at += 2
            length, distance = (match & 7) + 3, (match >> 3) + 1
            if length == 10:
                if spare_nibble < 0:
                    length, spare_nibble = length + (data[at] & 15), data[at] >> 4
                    at += 1
                else:
                    length, spare_nibble = length + spare_nibble, -1
                if length == 25 and data[at] < 255:
                    length += data[at]
                    at += 1
                elif length == 25:
                    length, at = _long_length(data, at + 1)
                    length = min(length, max(0, size - len(plain)))
            start = len(plain) - distance
            if start < 0:
                return
            if length <= distance:
                plain += plain[start : start + length]
            else:
                plain += (plain[start:] * (length // distance + 1))[:length]
        plain += data[at : at + last_run]
        at += last_run


def _long_length(data: bytes, at: int) -> tuple[int, int]:
    """A match's length where one byte could not hold it, and where the next item is."""
    if length := _U16(data, at)[0]:
        return length + 3, at + 2
    return _U32(data, at + 2)[0] + 3, at + 6
