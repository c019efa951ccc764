"""Guessed bounds for a guest's code, most of which has no unwind data.

Its compiler starts functions at multiples of 16 and fills the gaps with `int3`. Where a function happens to end at such
a multiple there is no gap, but the target of a call that was sampled is a start too.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from aps5conv.api import Binary, Bounds, Context, Section

_INT3, _CALL = b"\xcc", 0xE8
_ALIGNMENT = 16
_LONGEST_FUNCTION = 1 << 16


def bounds(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Bounds]:
    for section in binary.sections:
        is_guest = section.name.startswith(".elf") or not section.name
        inside = [address for address in addresses if 0 <= address - section.rva < section.file_size]
        if not (section.is_code and is_guest and inside) or _is_the_relinkers(section, binary):
            continue
        targets = sorted(_call_targets(binary, section, inside))
        for address in inside:
            starts = [targets[index - 1]] if (index := bisect_right(targets, address)) else []
            if (after_padding := _start_after_padding(binary, section, address)) is not None:
                starts.append(after_padding)
            if starts and address - max(starts) < _LONGEST_FUNCTION:
                yield Bounds(max(starts), address + 1)


def _is_the_relinkers(section: Section, binary: Binary) -> bool:
    """On Linux its stubs lie back to back above the game's code, in the segment that has the new dynamic symbols."""
    symbols = binary.tables.get("dynamic_symbols")
    is_above_other_code = any(other.is_code and other.rva < section.rva for other in binary.sections)
    return is_above_other_code and symbols is not None and 0 <= symbols.offset - section.offset < section.file_size


def _call_targets(binary: Binary, section: Section, addresses: Sequence[int]) -> set[int]:
    """A return address is looked up at the last byte of its call."""
    targets = set()
    for address in addresses:
        if address - section.rva >= 4 and (call := binary.read(address - 4, 5))[0] == _CALL:
            target = address + 1 + int.from_bytes(call[1:], "little", signed=True)
            if section.rva <= target < section.end and target % _ALIGNMENT == 0:
                targets.add(target)
    return targets


def _start_after_padding(binary: Binary, section: Section, address: int) -> int | None:
    """One `int3` may be an operand's byte, so it counts only after another, a `ret` or a `ud2`."""
    data, shift = binary.data, section.offset - section.rva
    earliest, end = max(section.rva, address - _LONGEST_FUNCTION) + shift, address + shift
    while (last := data.rfind(_INT3, earliest, end)) > earliest:
        start = last + 1 - shift
        if start % _ALIGNMENT == 0 and data[last - 1] in b"\xcc\xc3\x0b" and data[last + 1] != _INT3[0]:
            return start
        end = last
    return None
