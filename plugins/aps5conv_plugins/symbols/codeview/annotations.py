"""Decodes the "binary annotations" that say where the code of an inlined call lies, and from which lines."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_PADDING = 0
_SET_OFFSET, _SET_PIECE, _ADD_OFFSET, _END_AFTER, _SET_FILE, _ADD_LINES = 1, 2, 3, 4, 5, 6
_ADD_OFFSET_AND_LINES, _ADD_OFFSET_WITH_LENGTH = 11, 12
_LAST_OPERATION = 13  # The others are about columns and kinds of statement.


class Place(NamedTuple):
    file: int | None
    """The offset of its checksum. None is the file in which the inlined function begins."""
    lines_after_first: int


Step = tuple[int, Place | None]
"""An offset, and the place of the code from there to the next step. None if that code is not the call's."""


def steps_by_piece(annotations: bytes) -> dict[int, list[Step]]:
    """Piece 0 is the body of the procedure, and the others were split off it. Offsets count from a piece's start."""
    steps: dict[int, list[Step]] = defaultdict(list)
    piece = offset = lines = 0
    file = None
    numbers = iter(annotations) if annotations.isascii() else _unpacked(annotations)
    for operation in numbers:
        if operation == _PADDING:
            break
        operand = _operand(numbers)
        if operation == _ADD_LINES:
            lines += _signed(operand)
        elif operation == _ADD_OFFSET:
            offset += operand
            steps[piece].append((offset, Place(file, lines)))
        elif operation == _ADD_OFFSET_AND_LINES:
            offset += operand & 0xF
            lines += _signed(operand >> 4)
            steps[piece].append((offset, Place(file, lines)))
        elif operation == _ADD_OFFSET_WITH_LENGTH:  # The next offset counts from this code's start, not its end.
            offset += _operand(numbers)
            steps[piece] += (offset, Place(file, lines)), (offset + operand, None)
        elif operation == _END_AFTER:
            offset += operand
            steps[piece].append((offset, None))
        elif operation == _SET_FILE:
            file = operand
        elif operation == _SET_PIECE:
            piece, offset = operand, 0
        elif operation == _SET_OFFSET:
            offset = operand
        elif operation > _LAST_OPERATION:
            raise ValueError(f"no annotation has the number {operation}")
    return steps


def _unpacked(data: bytes) -> Iterator[int]:
    """A number has one, two or four bytes, the highest first. Its top bits are 0, 10 or 110."""
    position = 0
    while position < len(data):
        first = data[position]
        if first < 0x80:
            yield first
            position += 1
        elif first < 0xC0:
            yield (first & 0x3F) << 8 | data[position + 1]
            position += 2
        elif first < 0xE0:
            yield (first & 0x1F) << 24 | data[position + 1] << 16 | data[position + 2] << 8 | data[position + 3]
            position += 4
        else:
            raise ValueError(f"no number begins with {first:#x}")


def _operand(numbers: Iterator[int]) -> int:
    operand = next(numbers, None)
    if operand is None:
        raise ValueError("an annotation is cut off")
    return operand


def _signed(number: int) -> int:
    return -(number >> 1) if number & 1 else number >> 1
