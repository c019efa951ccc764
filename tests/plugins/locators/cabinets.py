"""Cabinets for tests: two made from examples/libs by `gcab -cz` 1.5, and any other built by Microsoft's format."""

import struct
import zlib
from pathlib import Path

PACKED_DLL = (Path(__file__).parent / "data" / "msvc style.dl_").read_bytes()
PACKED_PDB = (Path(__file__).parent / "data" / "msvc style.pd_").read_bytes()
STORED, MSZIP, LZX = 0, 1, 0x1503
HAS_NEXT, HAS_RESERVE = 2, 4
BLOCK = 32768


def cabinet(content, method=MSZIP, flags=0):
    """Each MSZIP block refers back into the one before. LZX gets one block of its "uncompressed" type."""
    reserve = struct.pack("<HBB", 20, 2, 3) + bytes(20) if flags & HAS_RESERVE else b""
    spare_in_folder, spare_in_block = (bytes(2), bytes(3)) if reserve else (b"", b"")
    blocks = []
    for start in range(0, len(content), BLOCK):
        packed = plain = content[start : start + BLOCK]
        if method == MSZIP:
            deflate = zlib.compressobj(wbits=-15, zdict=content[max(0, start - BLOCK) : start])
            packed = b"CK" + deflate.compress(plain) + deflate.flush()
        if method == LZX and start == 0:
            # A zero bit, type 3 and 24 bits of length, in 16-bit words; then the three recent offsets.
            bits = 3 << 28 | len(content) << 4
            packed = struct.pack("<HHIII", bits >> 16, bits & 0xFFFF, 1, 1, 1) + plain
        blocks.append(struct.pack("<IHH", 0, len(packed), len(plain)) + spare_in_block + packed)
    file = struct.pack("<IIHHHH", len(content), 0, 0, 0x5A21, 0, 0x20) + b"file\0"
    file_offset = 36 + len(reserve) + 8 + len(spare_in_folder)
    folder = struct.pack("<IHH", file_offset + len(file), len(blocks), method) + spare_in_folder
    rest = reserve + folder + file + b"".join(blocks)
    return struct.pack("<4s4xI4xI4xBBHHH4x", b"MSCF", 36 + len(rest), file_offset, 3, 1, 1, 1, flags) + rest
