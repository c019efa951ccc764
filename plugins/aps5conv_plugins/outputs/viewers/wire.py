"""The little of protobuf's wire format that joins finished pieces into messages.

A profile has a sample and a location for nearly every line of a capture. Making each through the protobuf library
takes three times as long as this, so the library makes only the pieces that they share.
"""

from functools import lru_cache

_SHORT_BITS = 14  # With these a varint has two bytes at most, and comes from a table.
_SHORT, _SHORT_MASK = 1 << _SHORT_BITS, (1 << _SHORT_BITS) - 1
_VARINT, _LENGTH_DELIMITED = 0, 2
_LAST = [bytes([byte]) for byte in range(0x80)]
_CONTINUED = [bytes([byte]) for byte in range(0x80, 0x100)]
_SHORT_VARINTS = _LAST + [low + high for high in _LAST[1:] for low in _CONTINUED]
_TWO_CONTINUED = [low + high for high in _CONTINUED for low in _CONTINUED]


def varint(number: int) -> bytes:
    if number < _SHORT:
        return _SHORT_VARINTS[number]
    return _TWO_CONTINUED[number & _SHORT_MASK] + _high_bits(number >> _SHORT_BITS)


_high_bits = lru_cache(1 << 16)(varint)  # Addresses and ids lie close together.


def varints(count: int) -> list[bytes]:
    """Those of 1, 2, ... `count`."""
    highs = map(varint, range(1, count // _SHORT + 1))
    return (_SHORT_VARINTS + [low + high for high in highs for low in _TWO_CONTINUED])[1 : count + 1]


def number_tag(field: int) -> bytes:
    return varint(field << 3 | _VARINT)


class LengthPrefixes(dict[int, bytes]):
    """By the length of a field's content, the tag and length that go before it."""

    def __init__(self, field: int) -> None:
        self._tag = varint(field << 3 | _LENGTH_DELIMITED)

    def __missing__(self, length: int) -> bytes:
        self[length] = prefix = self._tag + varint(length)
        return prefix
