"""The little of protobuf's wire format that writing a profile takes.

A profile has a sample and a location for nearly every line of a capture, and they share most of their bytes. The
protobuf library cannot join finished pieces, and making each message through it takes three times as long.
"""

from collections.abc import Iterable
from functools import lru_cache

_VARINT, _LENGTH_DELIMITED = 0, 2
_LAST = [bytes([byte]) for byte in range(0x80)]
_CONTINUED = [bytes([byte]) for byte in range(0x80, 0x100)]
_TWO_CONTINUED = [low + high for high in _CONTINUED for low in _CONTINUED]


def varint(number: int) -> bytes:
    """Seven bits a byte, lowest first. The top bit of a byte says that another follows."""
    if number >= 1 << 14:
        return _TWO_CONTINUED[number & 0x3FFF] + _high_bits(number >> 14)
    if number >= 1 << 7:
        return _CONTINUED[number & 0x7F] + _LAST[number >> 7]
    return _LAST[number]


_high_bits = lru_cache(1 << 16)(varint)  # Addresses lie close together.


def varints(count: int) -> list[bytes]:
    """Those of 0, 1, ... `count`."""
    highs = map(varint, range(1, (count >> 7) + 1))
    return (_LAST + [low + high for high in highs for low in _CONTINUED])[: count + 1]


def number_tag(field: int) -> bytes:
    return varint(field << 3 | _VARINT)


def numbers(*values: int) -> bytes:
    """A message whose fields 1, 2, ... have these values. A zero is left out, as the library leaves it out."""
    return b"".join([number_tag(field) + varint(value) for field, value in enumerate(values, 1) if value])


class LengthPrefixes(dict[int, bytes]):
    """By the length of a field's content, the tag and length that go before it."""

    def __init__(self, field: int) -> None:
        self._tag = varint(field << 3 | _LENGTH_DELIMITED)

    def __missing__(self, length: int) -> bytes:
        self[length] = prefix = self._tag + varint(length)
        return prefix

    def holding(self, content: bytes) -> bytes:
        return self[len(content)] + content

    def packed(self, values: Iterable[int]) -> bytes:
        return self.holding(b"".join(map(varint, values)))
