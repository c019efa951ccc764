"""The addresses that the sequences of a DWARF line table cover, in a 64-bit module.

A sequence is decoded only when its end is asked for. pyelftools would decode every row of every one.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from aps5conv.api import Error

_EXTENDED, _ADVANCE_PC, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 0, 2, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2  # Extended opcodes.
_LAST_OPCODE = 255
_START, _END = bytes([_EXTENDED, 9, _SET_ADDRESS]), bytes([_EXTENDED, 1, _END_SEQUENCE])
_ADDRESS_BYTES = 8
_IS_64_BIT = b"\xff\xff\xff\xff"
_LONGEST_LEB128 = 10


class _Opcodes(NamedTuple):
    """What a unit's header says of them."""

    instruction_bytes: int
    line_range: int
    first_special: int
    operand_counts: bytes
    """Of the standard opcodes, from 1."""


class LineSequence(NamedTuple):
    start: int
    code: bytes
    """What follows its first address, up to the next sequence's."""
    opcodes: _Opcodes

    def end(self) -> int:
        try:
            return _end_of(*self)
        except (LookupError, ValueError, ZeroDivisionError, struct.error):
            raise _damaged() from None


def sequences_in(table: bytes) -> Iterator[LineSequence]:
    for unit, offset_bytes in _units(table):
        opcodes, program = _parts_of(unit, offset_bytes)
        found_at = program.find(_START)
        while found_at >= 0:
            address_at = found_at + len(_START)
            code_at = address_at + _ADDRESS_BYTES
            # An operand can look like an end. That does no harm, since the code is kept up to the next start.
            end_at = program.find(_END, code_at)
            found_at = program.find(_START, end_at) if end_at >= 0 else -1
            code = program[code_at:found_at] if found_at >= 0 else program[code_at:]
            yield LineSequence(int.from_bytes(program[address_at:code_at], "little"), code, opcodes)


def _units(table: bytes) -> Iterator[tuple[bytes, int]]:
    """Each without its length, and with the size of its offsets."""
    at = 0
    while at < len(table):
        offset_bytes = 4
        if table.startswith(_IS_64_BIT, at):
            at, offset_bytes = at + len(_IS_64_BIT), 8
        start = at + offset_bytes
        at = start + int.from_bytes(table[at:start], "little")
        if at == start:  # Padding.
            continue
        if at > len(table):
            raise _damaged()
        yield table[start:at], offset_bytes


def _parts_of(unit: bytes, offset_bytes: int) -> tuple[_Opcodes, bytes]:
    version = int.from_bytes(unit[:2], "little")
    if not 2 <= version <= 5:
        raise Error(f"its DWARF line table has the unknown version {version}", "compile it with -gdwarf-5")
    length_at = 4 if version == 5 else 2  # After the sizes of an address and of a segment selector.
    header_at = length_at + offset_bytes
    program_at = header_at + int.from_bytes(unit[length_at:header_at], "little")
    fields = struct.Struct("BxxxBB" if version >= 4 else "BxxBB")
    counts_at = header_at + fields.size
    if not counts_at <= program_at <= len(unit):
        raise _damaged()
    instruction_bytes, line_range, first_special = fields.unpack_from(unit, header_at)
    operand_counts = unit[counts_at : counts_at + first_special - 1]
    return _Opcodes(instruction_bytes, line_range, first_special, operand_counts), unit[program_at:]


def _end_of(address: int, code: bytes, opcodes: _Opcodes) -> int:
    instruction_bytes, line_range, first_special, operand_counts = opcodes
    at = 0
    while at < len(code):
        opcode, at = code[at], at + 1
        if opcode >= first_special:
            address += (opcode - first_special) // line_range * instruction_bytes
        elif opcode == _CONST_ADD_PC:
            address += (_LAST_OPCODE - first_special) // line_range * instruction_bytes
        elif opcode == _ADVANCE_PC:
            instructions, at = _leb128(code, at)
            address += instructions * instruction_bytes
        elif opcode == _FIXED_ADVANCE_PC:
            address += int.from_bytes(code[at : at + 2], "little")
            at += 2
        elif opcode == _EXTENDED:
            size, at = _leb128(code, at)
            if code[at] == _END_SEQUENCE:
                break
            if code[at] == _SET_ADDRESS:
                address = max(address, struct.unpack_from("<Q", code, at + 1)[0])
            at += size
        else:
            for _ in range(operand_counts[opcode - 1]):
                _, at = _leb128(code, at)
    return address


def _leb128(code: bytes, at: int) -> tuple[int, int]:
    """The number, and the place after it."""
    if code[at] < 0x80:
        return code[at], at + 1
    number = 0
    for index, byte in enumerate(code[at : at + _LONGEST_LEB128]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    raise ValueError("a number has no end")


def _damaged() -> Error:
    return Error("its DWARF line table is damaged", "link it again")
