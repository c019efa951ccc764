"""The little of protobuf's wire format that joins finished pieces into messages.

A profile has a sample and a location for nearly every line of a capture. Making each through the protobuf library
takes three times as long as this, so the library makes only the pieces that they share.
"""

_SHORT = 1 << 14
_VARINT, _LENGTH_DELIMITED = 0, 2
_ONE_BYTE = [bytes([byte]) for byte in range(0x100)]
_TWO_CONTINUED_BYTES = [low + high for high in _ONE_BYTE[0x80:] for low in _ONE_BYTE[0x80:]]


def varint(number: int) -> bytes:
    start = b""
    while number >= _SHORT:
        start += _TWO_CONTINUED_BYTES[number % _SHORT]
        number >>= 14
    return start + (_ONE_BYTE[number] if number < 0x80 else bytes((number & 0x7F | 0x80, number >> 7)))


def number_tag(field: int) -> bytes:
    return varint(field << 3 | _VARINT)


class LengthPrefixes(dict[int, bytes]):
    """By the length of a field's content, the tag and length that go before it."""

    def __init__(self, field: int) -> None:
        self._tag = varint(field << 3 | _LENGTH_DELIMITED)

    def __missing__(self, length: int) -> bytes:
        self[length] = prefix = self._tag + varint(length)
        return prefix
