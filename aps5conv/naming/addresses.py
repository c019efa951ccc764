"""Turns the addresses that a recorder gave into RVAs, which takes the module's own table of segments."""

from aps5conv.model.module import Addresses
from aps5conv.naming.binary import Binary
from aps5conv.naming.headers import elf

_PAGE = 0x1000


def to_rva(binary: Binary, addresses: Addresses, address: int, *, is_return: bool) -> int | None:
    """None for a place in the file that is not loaded as code."""
    if addresses == "from first segment":
        return address + min((segment.rva for segment in binary.segments), default=0)
    if addresses == "file offset":
        inside = address - 1 if is_return else address
        for part in binary.segments or binary.sections:
            if part.is_code and 0 <= inside - part.offset < part.file_size:
                return address - part.offset + part.rva
        return None
    return address


def shift_of_offsets(binary: Binary, code_mapping: tuple[int, int] | None) -> int:
    """What to add to an offset in the file that ran, for that in this one.

    To make room for a longer header, patchelf moves all of a fixed-address program within its file. The build id and
    the addresses stay.
    """
    if code_mapping is None or not elf.has_a_fixed_address(binary._file):
        return 0
    address, offset = code_mapping
    on_that_page = [segment for segment in binary.segments if segment.rva - _PAGE < address < segment.end]
    return min((address - segment.rva + segment.offset - offset for segment in on_that_page), key=abs, default=0)
