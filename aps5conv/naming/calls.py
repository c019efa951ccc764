"""Evidence of which build ran, where there is no timestamp: in the right one, return addresses follow calls.

In the build that ran, about one in four hundred does not: a signal frame, or a stray word in a truncated stack.
In a build whose code has moved, over half do not.
"""

from typing import NamedTuple

from aps5conv.naming.addresses import to_rva
from aps5conv.naming.binary import Binary
from aps5conv.naming.wanted import Wanted

_CALL_RELATIVE, _GROUP_5, _CALL_INDIRECT = 0xE8, 0xFF, 2
_LONGEST_CALL = 7  # Without its prefixes.
_FEWEST_STRAYS_TO_REFUSE, _SHARE_TO_REFUSE = 3, 1 / 3


class CallEvidence(NamedTuple):
    checked: int
    strays: int
    """The return addresses that follow no call."""

    @property
    def refutes(self) -> bool:
        return self.strays >= max(_FEWEST_STRAYS_TO_REFUSE, _SHARE_TO_REFUSE * self.checked)


def weigh(binary: Binary, wanted: Wanted) -> CallEvidence:
    returns = [to_rva(binary, wanted._addresses, address, is_return=True) for address in wanted._returns]
    return CallEvidence(len(returns), sum(rva is None or not _follows_a_call(binary, rva) for rva in returns))


def _follows_a_call(binary: Binary, rva: int) -> bool:
    section = binary.section_at(rva - 1)
    if section is None or not section.is_code:
        return False
    size = min(_LONGEST_CALL, rva - section.rva)
    before = binary.read(rva - size, size)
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
