"""How far the DWARF of discarded code reaches into an ELF module.

A linker that drops a function keeps its DWARF, at address 0. Where that overlaps live code, llvm-symbolizer and
addr2line both mix the two, and may agree on the wrong one. Neither tells how far it reaches, so the line table is read
here: only its sequences that start at 0, and only their addresses. pyelftools would decode every row.
"""

import operator
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from aps5conv.api import Binary, CacheEntry, Error
from aps5conv_plugins.symbols.dwarf_sections import unpacked

_EXTENDED, _ADVANCE_PC, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 0, 2, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2  # Extended opcodes.
_LAST_OPCODE = 255
_START_AT_ZERO = bytes([_EXTENDED, 9, _SET_ADDRESS]) + bytes(8)
_IS_64_BIT = b"\xff\xff\xff\xff"
_LONGEST_LEB128 = 10


class _Opcodes(NamedTuple):
    """What a unit's header says of them."""

    instruction_bytes: int
    line_range: int
    first_special: int
    operand_counts: bytes
    """Of the standard opcodes, from 1."""


def reach_of_discarded_code(binary: Binary) -> int:
    """No line or inlined frame can be trusted below this address. A PE file's base keeps its code far from 0."""
    section = binary.section_named(".debug_line", ".zdebug_line")
    if binary.format != "elf" or section is None:
        return 0
    stored = binary.contents(section)
    entry = CacheEntry(inputs=[stored], code=[__name__, unpacked.__module__])
    reach = entry.read(operator.index)
    if reach is None:
        reach = reach_in(unpacked(stored))
        entry.write(reach)
    return reach


def reach_in(line_table: bytes) -> int:
    # Most are the copies of inline functions, which many units have alike.
    sequences: defaultdict[_Opcodes, set[bytes]] = defaultdict(set)
    try:
        for unit, offset_bytes in _units(line_table):
            if _START_AT_ZERO in unit:
                opcodes, program = _parts_of(unit, offset_bytes)
                sequences[opcodes].update(program.split(_START_AT_ZERO)[1:])
        return max((_end_of(code, opcodes) for opcodes, codes in sequences.items() for code in codes), default=0)
    except (LookupError, ValueError, ZeroDivisionError, struct.error):
        raise Error("its DWARF line table is damaged", "link it again") from None


def _units(table: bytes) -> Iterator[tuple[bytes, int]]:
    """Each without its length, and with the size of its offsets."""
    at, end = 0, table.rfind(_START_AT_ZERO)
    while at < end:
        offset_bytes = 4
        if table.startswith(_IS_64_BIT, at):
            at, offset_bytes = at + len(_IS_64_BIT), 8
        start = at + offset_bytes
        at = start + int.from_bytes(table[at:start], "little")
        yield table[start:at], offset_bytes


def _parts_of(unit: bytes, offset_bytes: int) -> tuple[_Opcodes, bytes]:
    version = int.from_bytes(unit[:2], "little")
    if not 2 <= version <= 5:
        raise Error(f"its DWARF line table has the unknown version {version}", "compile it with -gdwarf-5")
    length_at = 4 if version == 5 else 2  # After the sizes of an address and of a segment selector.
    header_at = length_at + offset_bytes
    program_at = header_at + int.from_bytes(unit[length_at:header_at], "little")
    fields = struct.Struct("BxxxBB" if version >= 4 else "BxxBB")
    instruction_bytes, line_range, first_special = fields.unpack_from(unit, header_at)
    counts_at = header_at + fields.size
    operand_counts = unit[counts_at : counts_at + first_special - 1]
    return _Opcodes(instruction_bytes, line_range, first_special, operand_counts), unit[program_at:]


def _end_of(code: bytes, opcodes: _Opcodes) -> int:
    """The address at which the first sequence in `code` ends."""
    instruction_bytes, line_range, first_special, operand_counts = opcodes
    address = at = 0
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
