"""Which companions a module could have: other files that hold the symbols that it lacks."""

from pathlib import Path

from aps5conv.base import limits
from aps5conv.base.errors import Error
from aps5conv.naming import originals
from aps5conv.naming.binary import Binary, PdbIdentity, c_string
from aps5conv.naming.wanted import BreakpadIdentity, DebugIdentity, OriginalIdentity, Wanted

_GUID_BYTES = 16
_LONGEST_LINK = 1024


def has_dwarf(binary: Binary) -> bool:
    return binary.section_named(".debug_info", ".zdebug_info") is not None


def debug_file_of(binary: Binary, near: tuple[Path, ...]) -> Wanted | None:
    name, crc = _debug_link(binary)
    sizes = () if originals.guest_segments(binary) else code_sizes(binary)  # The relinker makes sections of its own.
    identity = DebugIdentity(build_id_of(binary), crc, is_elf=binary.format == "elf", code_sizes=sizes)
    if identity.crc is None and identity.build_id is None:
        return None
    return Wanted(name=name or f"{binary.name}.debug", identity=None, near=near, _companion=identity)


def code_sizes(binary: Binary) -> tuple[tuple[str, int], ...]:
    return tuple((section.name, section.size) for section in binary.sections if section.is_code)


def build_id_of(binary: Binary) -> bytes | None:
    """MinGW's --build-id writes it as the GUID of a PDB without a name."""
    if binary.pdb_identity and not binary.pdb_name:
        return bytes.fromhex(binary.pdb_identity.guid_hex)
    return binary.build_id


def breakpad_file_of(binary: Binary, near: tuple[Path, ...]) -> Wanted | None:
    """Breakpad's id is a PDB's GUID and age, or the start of a build id taken for a GUID."""
    identity = binary.pdb_identity
    if binary.format == "elf" and binary.build_id:
        identity = PdbIdentity(binary.build_id[:_GUID_BYTES].ljust(_GUID_BYTES, b"\0"), 0)
    if identity is None:
        return None
    debug_name = binary.pdb_name or binary.name
    stem = debug_name[: -len(".pdb")] if debug_name.lower().endswith(".pdb") else debug_name
    companion = BreakpadIdentity(debug_name, f"{identity.guid_hex}{identity.age:X}")
    return Wanted(name=f"{stem}.sym", identity=None, near=near, _companion=companion)


def original_of(binary: Binary, near: tuple[Path, ...]) -> Wanted | None:
    if not originals.guest_segments(binary):
        return None
    return Wanted(name=binary.name, identity=None, near=near, _companion=OriginalIdentity(binary))


def embedded_debug_file(binary: Binary) -> bytes | None:
    """The small ELF file of symbols that some distributions keep in `.gnu_debugdata`, packed with xz."""
    section = binary.section_named(".gnu_debugdata")
    if section is None:
        return None
    import lzma

    unpacker = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=limits.MODULE_BYTES)
    try:
        data = unpacker.decompress(binary.contents(section), limits.MODULE_BYTES)
    except lzma.LZMAError as failure:
        raise Error(str(failure)) from None
    if not unpacker.eof:
        raise Error("it is cut off, or larger than the limit")
    return data


def _debug_link(binary: Binary) -> tuple[str, int | None]:
    """`.gnu_debuglink` holds a file's name, zeros up to a multiple of four bytes, and the file's CRC-32."""
    section = binary.section_named(".gnu_debuglink")
    data = binary.contents(section) if section else b""
    length = data.find(b"\0", 0, _LONGEST_LINK)
    crc = data[length // 4 * 4 + 4 :][:4]
    if length < 1 or len(crc) < 4:
        return "", None
    return c_string(data, 0), int.from_bytes(crc, "little")
