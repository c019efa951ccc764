"""The headers of a PE file.

They are read with struct. pefile needs the whole file, and takes a tenth of a usual run for these few fields.
"""

import re
import struct
from collections.abc import Iterator, Sequence

from aps5conv.base.errors import Error
from aps5conv.model.module import Identity
from aps5conv.naming.binary import Headers, PdbIdentity, Section, name_in_headers
from aps5conv.naming.file_bytes import FileBytes

_EXECUTABLE = 0x20000020  # IMAGE_SCN_MEM_EXECUTE or IMAGE_SCN_CNT_CODE
_DISCARDABLE = 0x02000000
_EXPORTS, _IMPORTS, _EXCEPTIONS, _DEBUG, _DELAYED_IMPORTS = 0, 1, 3, 6, 13
_AMD64 = 0x8664
_SYMBOL_SIZE = 18
_CODEVIEW = 2
_IDENTITY = struct.Struct("<8xI68xI")
_FILE_HEADER = struct.Struct("<4xHH4xIIH2x")  # With the signature before it.
# By its magic number, PE32's and PE32+'s optional header: the base, the alignment and the number of directories.
_OPTIONAL_HEADERS = {b"\x0b\x01": struct.Struct("<28xII56xI"), b"\x0b\x02": struct.Struct("<24xQI72xI")}
_DIRECTORY = struct.Struct("<II")
_SECTION = struct.Struct("<8sIIII12xI")
_DEBUG_ENTRY = struct.Struct("<12xII4xI")


def identity_of(file: FileBytes) -> Identity | None:
    if file[:2] != b"MZ":
        return None
    offset = _header_offset(file)
    header = file[offset : offset + _IDENTITY.size]
    if not header.startswith(b"PE\0\0") or len(header) < _IDENTITY.size:
        return None
    timestamp, size = _IDENTITY.unpack(header)
    return Identity(size, timestamp)


def read_headers(file: FileBytes, identity: Identity) -> Headers:
    optional_start = _header_offset(file) + _FILE_HEADER.size
    machine, section_count, symbols_offset, symbol_count, optional_size = _FILE_HEADER.unpack(
        file[optional_start - _FILE_HEADER.size : optional_start]
    )
    sections_start = optional_start + optional_size
    image_base, alignment, directories = _optional_header(file[optional_start:sections_start])
    tables = _symbol_tables(file, symbols_offset, symbol_count)
    sections = tuple(_sections(file, sections_start, section_count, identity.size, tables.get("strings")))
    _check_placement(sections, alignment)

    if machine != _AMD64:  # Other machines lay their unwind table out differently.
        directories.pop(_EXCEPTIONS, None)
    for index, name in ((_EXPORTS, "exports"), (_EXCEPTIONS, "exceptions"), (_DEBUG, "debug")):
        # A separate debug file keeps the directories, and not what they point to.
        if index in directories and (table := _locate(sections, name, *directories[index])).file_size:
            tables[name] = table
    own_name = None
    if "exports" in tables and (name_rva := _number_at(file, tables["exports"].offset + 12)):
        own_name = name_in_headers(file, _locate(sections, "exports", name_rva, 1).offset)
    pdb_name, pdb_identity = _pdb_reference(file, tables.pop("debug")) if "debug" in tables else (None, None)
    return Headers(
        format="pe",
        identity=identity,
        image_base=image_base,
        sections=sections,
        tables=tables,
        own_name=own_name,
        pdb_name=pdb_name,
        pdb_identity=pdb_identity,
    )


def is_x86_64(file: FileBytes, sections: Sequence[Section]) -> bool:
    """An ARM64EC file calls itself AMD64, and is known by the sections that its ARM code needs."""
    header = _header_offset(file)
    machine, *_ = _FILE_HEADER.unpack(file[header : header + _FILE_HEADER.size])
    return machine == _AMD64 and not any(section.name in (".hexpthk", ".a64xrm") for section in sections)


def imports(data: bytes) -> dict[int, tuple[str, str]]:
    """By the RVA of its slot, each import's library and name. A damaged table gives none."""
    import pefile

    try:
        pe = pefile.PE(data=data, fast_load=True)
        pe.parse_data_directories([_IMPORTS, _DELAYED_IMPORTS])
    except Exception:  # pefile meets damage with every kind of exception.
        return {}
    pe.__data__ = b""  # Its objects form cycles, which would keep the module's bytes until a full collection.
    found = {}
    for library in (*getattr(pe, "DIRECTORY_ENTRY_IMPORT", ()), *getattr(pe, "DIRECTORY_ENTRY_DELAY_IMPORT", ())):
        for each in library.imports:
            name = each.name.decode(errors="replace") if each.name else f"#{each.ordinal}"
            found[each.address - pe.OPTIONAL_HEADER.ImageBase] = library.dll.decode(errors="replace"), name
    return found


def _number_at(file: FileBytes, offset: int) -> int:
    return int.from_bytes(file[offset : offset + 4], "little")


def _header_offset(file: FileBytes) -> int:
    return _number_at(file, 0x3C)


def _optional_header(header: bytes) -> tuple[int, int, dict[int, tuple[int, int]]]:
    """The image's base; its sections' alignment; and by index, the RVA and size of each directory that is there."""
    fields = _OPTIONAL_HEADERS.get(header[:2])
    if fields is None or len(header) < fields.size:
        raise Error("its optional header is incomplete, or of an unknown kind")
    image_base, alignment, count = fields.unpack_from(header)
    count = min(count, (len(header) - fields.size) // _DIRECTORY.size)
    directories = _DIRECTORY.iter_unpack(header[fields.size : fields.size + count * _DIRECTORY.size])
    return image_base, alignment, {index: (rva, size) for index, (rva, size) in enumerate(directories) if rva and size}


def _sections(file: FileBytes, start: int, count: int, image_size: int, strings: Section | None) -> Iterator[Section]:
    table = file[start : start + count * _SECTION.size]
    if len(table) < count * _SECTION.size:
        raise Error("its section table is incomplete")
    previous_end = 0
    for field, size, rva, raw_size, offset, flags in _SECTION.iter_unpack(table):
        name = field.rstrip(b"\0").decode("ascii", "backslashreplace")
        if not (name or size or rva or raw_size):
            raise Error("its section table is incomplete")
        if strings and name.startswith("/") and name[1:].isdigit():
            name = name_in_headers(file, strings.offset + int(name[1:]))
        size = size or raw_size
        if size and not flags & _DISCARDABLE:  # objcopy changes the size of DWARF, and leaves its addresses.
            if not previous_end <= rva < image_size:
                raise Error(f"its section at {rva:#x} overlaps another, or lies outside the image")
            previous_end = rva + size
        yield Section(name, rva, size, offset, min(size, raw_size) if offset else 0, bool(flags & _EXECUTABLE))


def _check_placement(sections: Sequence[Section], alignment: int) -> None:
    """COFF symbols count from their section's start, so code that damage has moved would get wrong names."""
    for section in sections:
        if section.is_code and section.size and (not section.rva or section.rva % (alignment or 1)):
            raise Error(f"its section at {section.rva:#x} is not where a linker would put one")


def _locate(sections: Sequence[Section], name: str, rva: int, size: int) -> Section:
    for section in sections:
        if section.rva <= rva and rva + size <= section.end:
            stored = max(0, min(size, section.rva + section.file_size - rva))
            return Section(name, rva, size, section.offset + rva - section.rva, stored)
    raise Error(f"its {name} table lies outside the image")


def _symbol_tables(file: FileBytes, offset: int, count: int) -> dict[str, Section]:
    if not offset:
        return {}
    end = offset + count * _SYMBOL_SIZE
    strings = Section("strings", 0, 0, end, max(4, _number_at(file, end)))
    if count:
        return {"symbols": Section("symbols", 0, 0, offset, end - offset), "strings": strings}
    return {"strings": strings} if end + strings.file_size <= len(file) else {}


def _pdb_reference(file: FileBytes, debug: Section) -> tuple[str | None, PdbIdentity | None]:
    entries = _debug_bytes(file, debug.offset, debug.file_size // _DEBUG_ENTRY.size * _DEBUG_ENTRY.size)
    for kind, size, offset in _DEBUG_ENTRY.iter_unpack(entries):
        if kind == _CODEVIEW and size > 24 and file[offset : offset + 4] == b"RSDS":
            guid, age = struct.unpack("<4x16sI", _debug_bytes(file, offset, 24))
            name = re.split(r"[\\/]", name_in_headers(file, offset + 24))[-1]
            return name or None, PdbIdentity(guid, age)  # With --build-id, MinGW writes an identity and no name.
    return None, None


def _debug_bytes(file: FileBytes, offset: int, size: int) -> bytes:
    if offset + size > len(file):
        raise Error("the file is truncated before the end of its debug directory")
    return file[offset : offset + size]
