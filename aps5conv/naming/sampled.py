"""Evidence of which build ran: in the right one, samples lie where instructions start.

In a build whose code has moved, most do not. This takes a decoder, which is slow to import. So it is left out where
return addresses are enough, which in a recording they may only seem to be.
"""

import re
from collections.abc import Collection
from itertools import compress

from aps5conv.model.evidence import Evidence, of_captures
from aps5conv.naming import calls
from aps5conv.naming.addresses import shift_of_offsets, to_rva
from aps5conv.naming.binary import Binary
from aps5conv.naming.wanted import Wanted

_ENOUGH_RETURNS = 20
_FEWEST_CHECKED, _MOST_CHECKED = 8, 64
_LONGEST_INSTRUCTION = 15
_LEAD_IN = 32  # Within so many bytes, decoding from a wrong place nearly always falls into step.
# How the instructions of AVX-512, APX, AMX and AVX-VNNI begin: EVEX, REX2, and VEX with its second opcode map.
_NEWER_THAN_CAPSTONE = rb"\x62|\xd5|\xc4[\x02\x22\x42\x62\x82\xa2\xc2\xe2]"


def weigh(binary: Binary, wanted: Wanted) -> Evidence:
    """The strays are the sampled addresses that start no instruction."""
    is_needed = [bool(wanted.loaded_from) or len(each) < _ENOUGH_RETURNS for each in wanted._footprints.returns()]
    if not any(is_needed):
        return Evidence(0, 0)
    needed = compress(wanted._footprints.sampled(), is_needed)
    checked = [_evenly_spread(addresses) for addresses in needed if len(addresses) >= _FEWEST_CHECKED]
    if not checked:
        return Evidence(0, 0)
    try:
        code = _Code(binary, wanted)
    except ImportError:  # Some platforms do without capstone.
        return Evidence(0, 0)
    every = set[int]().union(*checked)
    shift = shift_of_offsets(binary, wanted._code_mapping)
    strays = {address for address in every if not code.could_have_run(address + shift)}
    together = Evidence(len(every), len(strays))
    if together.raises_a_doubt and not wanted.loaded_from:  # They refuse no file, and many choose better than few.
        return together
    return of_captures(checked, strays)


def _evenly_spread(addresses: Collection[int]) -> list[int]:
    in_order, count = sorted(addresses), min(len(addresses), _MOST_CHECKED)
    return [in_order[step * len(in_order) // count] for step in range(count)]


class _Code:
    def __init__(self, binary: Binary, wanted: Wanted) -> None:
        from capstone import CS_ARCH_X86, CS_MODE_64, Cs

        self._binary, self._addresses = binary, wanted._addresses
        self._capstone = Cs(CS_ARCH_X86, CS_MODE_64)

    def could_have_run(self, address: int) -> bool:
        binary = self._binary
        rva = to_rva(binary, self._addresses, address, is_return=False)
        if rva is None or not (section := binary.section_at(rva)) or not section.is_code:
            return False
        first = max(rva - _LEAD_IN, section.rva)
        code = binary.read(first, min(rva + _LONGEST_INSTRUCTION, section.end) - first)
        if any(self._may_lead_to(code[start - first :], rva - start) for start in _possible_starts(first, rva)):
            return True
        return calls.follows_a_call(binary, rva + 1)  # A profile of allocations or locks gives a call's last byte.

    def _may_lead_to(self, code: bytes, offset: int) -> bool:
        """Whether the instructions from the first byte on reach this offset, or one of unknown length before it."""
        reached = 0
        for _, size, _, _ in self._capstone.disasm_lite(code, 0):
            if reached >= offset:
                break
            reached += size
        return reached == offset or (reached < offset and bool(re.match(_NEWER_THAN_CAPSTONE, code[reached:])))


def _possible_starts(first: int, last: int) -> list[int]:
    """One of the first few bytes starts an instruction, unless they are data that lies before a function."""
    addresses = range(first, last + 1)
    return [*addresses[:_LONGEST_INSTRUCTION], *(each for each in addresses if each % calls.FUNCTION_ALIGNMENT == 0)]
