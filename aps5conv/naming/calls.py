"""Evidence of which build ran: in the right one, return addresses follow calls.

In the build that ran, about one in four hundred does not: a signal frame, or a stray word in a truncated stack.
In a build whose code has moved, over half do not.

perf follows frame pointers even in code that has none, and then finds pointers to data and to functions, as in a
vtable. So in a recording, an address that looks like one of those is no evidence.
"""

import re

from aps5conv.model.evidence import Evidence, of_captures
from aps5conv.naming.addresses import shift_of_offsets, to_rva
from aps5conv.naming.binary import Binary, Section
from aps5conv.naming.wanted import Wanted

_CALL_RELATIVE, _GROUP_5, _CALL_INDIRECT = 0xE8, 0xFF, 2
_LONGEST_CALL = 7  # Without its prefixes.
FUNCTION_ALIGNMENT = 16
_END_OF_A_FUNCTION = rb"(?s)(?:[\xc3\xcc\x90]|\xeb.|\xff[\xe0-\xe7]|\xe9....)\Z"  # ret, int3, nop, and three jumps.


def weigh(binary: Binary, wanted: Wanted) -> Evidence:
    """The strays are the return addresses that follow no call."""
    returns = wanted._footprints.returns()
    shift = shift_of_offsets(binary, wanted._code_mapping)
    fits = {address: _fits(binary, wanted, address + shift) for address in set[int]().union(*returns)}
    checked = [[address for address in addresses if fits[address] is not None] for addresses in returns]
    return of_captures(checked, {address for address, fit in fits.items() if fit is False})


def _fits(binary: Binary, wanted: Wanted, address: int) -> bool | None:
    """None if the address is no evidence."""
    rva = to_rva(binary, wanted._addresses, address, is_return=True)
    if rva is not None and follows_a_call(binary, rva):
        return True
    return None if wanted.loaded_from and _may_be_pointed_to(binary, address, rva) else False


def _may_be_pointed_to(binary: Binary, address: int, rva: int | None) -> bool:
    """Whether it is in data, or where a function may begin. Without an RVA, it is a file offset outside the code."""
    if rva is None:
        return any(0 <= address - segment.offset < segment.size for segment in binary.segments)
    section = binary.section_at(rva - 1)
    if section is None:
        return False
    if not section.is_code or rva % FUNCTION_ALIGNMENT == 0:
        return True
    return bool(re.search(_END_OF_A_FUNCTION, _code_before(binary, section, rva)))


def _code_before(binary: Binary, section: Section, rva: int) -> bytes:
    size = min(_LONGEST_CALL, rva - section.rva)
    return binary.read(rva - size, size)


def follows_a_call(binary: Binary, rva: int) -> bool:
    section = binary.section_at(rva - 1)
    if section is None or not section.is_code:
        return False
    before = _code_before(binary, section, rva)
    size = len(before)
    if size >= 5 and before[-5] == _CALL_RELATIVE:
        return True
    return any(before[-length] == _GROUP_5 and _is_a_whole_call(before[1 - length :]) for length in range(2, size + 1))


def _is_a_whole_call(operand: bytes) -> bool:
    """Whether these are the ModRM byte of an indirect call and exactly the bytes that it asks for."""
    mode, operation, register = operand[0] >> 6, operand[0] >> 3 & 7, operand[0] & 7
    if operation != _CALL_INDIRECT:
        return False
    if mode == 3:
        return len(operand) == 1
    has_index_byte = register == 4
    base = operand[1] & 7 if has_index_byte and len(operand) > 1 else register
    displacement = 4 if mode == 2 or (mode == 0 and base == 5) else mode
    return len(operand) == (2 if has_index_byte else 1) + displacement
