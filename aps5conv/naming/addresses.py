"""Turns the addresses that a recorder gave into RVAs, which takes the module's own table of segments."""

from aps5conv.model.module import Addresses
from aps5conv.naming.binary import Binary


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
