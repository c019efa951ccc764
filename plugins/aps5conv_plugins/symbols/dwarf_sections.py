"""Finds a section of DWARF, and unpacks one that the linker compressed."""

import io
import struct
import sys
import zlib

from aps5conv.api import MODULE_BYTES, Binary, Error, Section

# Each header holds the size once unpacked. No plain section begins as one does.
_GNU_HEADER, _GNU = struct.Struct(">4xQ"), b"ZLIB"
_ELF_HEADER, _ELF_ZLIB, _ELF_ZSTD = struct.Struct("<8xQ8x"), (1).to_bytes(8, "little"), (2).to_bytes(8, "little")


def dwarf_section(binary: Binary, name: str) -> Section | None:
    """The older form of compression changes a section's name."""
    return binary.section_named(f".debug_{name}", f".zdebug_{name}")


def unpacked(stored: bytes) -> bytes:
    header = _GNU_HEADER if stored.startswith(_GNU) else _ELF_HEADER
    if not stored.startswith((_GNU, _ELF_ZLIB, _ELF_ZSTD)) or len(stored) < header.size:
        return stored
    (size,) = header.unpack_from(stored)
    if size > MODULE_BYTES:
        raise Error(
            f"a section of its DWARF unpacks to over the limit of {MODULE_BYTES:,} bytes", "compile it with -g1"
        )
    unpack = _from_zstd if stored.startswith(_ELF_ZSTD) else _from_zlib
    plain = unpack(stored[header.size :], size + 1)
    if plain is None or len(plain) != size:
        raise Error("its compressed DWARF is damaged", "link it again")
    return plain


def _from_zlib(packed: bytes, most_bytes: int) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(packed, most_bytes)
    except zlib.error:
        return None


def _from_zstd(packed: bytes, most_bytes: int) -> bytes | None:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    try:
        with zstd.ZstdFile(io.BytesIO(packed)) as file:  # Unlike a decompressor, it reads on after the first frame.
            return file.read(most_bytes)
    except (zstd.ZstdError, EOFError):
        return None
