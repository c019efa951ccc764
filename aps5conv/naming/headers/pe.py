"""The headers of a PE file."""

import re
import struct
from collections.abc import Sequence

from aps5conv.base.errors import Error
from aps5conv.model.module import Identity
from aps5conv.naming.binary import Headers, PdbIdentity, Section, c_string

_EXECUTABLE = 0x20000020  # IMAGE_SCN_MEM_EXECUTE or IMAGE_SCN_CNT_CODE
_EXPORTS, _IMPORTS, _EXCEPTIONS, _DEBUG, _DELAYED_IMPORTS = 0, 1, 3, 6, 13
_AMD64 = 0x8664
_SYMBOL_SIZE = 18
_CODEVIEW = 2
_DEBUG_ENTRY = struct.Struct("<12xII4xI")


def identity_of(start: bytes) -> Identity | None:
    """Two fields read directly, because pefile's two milliseconds a file are too many for searching a folder."""
    header = int.from_bytes(start[0x3C:0x40], "little")
    if not start.startswith(b"MZ") or start[header : header + 4] != b"PE\0\0" or len(start) < header + 84:
        return None
    timestamp, size = struct.unpack_from("<8xI68xI", start, header)
    return Identity(size, timestamp)


def read_headers(data: bytes, identity: Identity) -> Headers:
    import pefile

    pe = pefile.PE(data=data, fast_load=True)
    pe.__data__ = b""  # Its objects form cycles, which would keep every module's bytes until a full collection.
    if len(pe.sections) != pe.FILE_HEADER.NumberOfSections:
        raise Error("its section table is incomplete")
    tables = _symbol_tables(data, pe.FILE_HEADER.PointerToSymbolTable, pe.FILE_HEADER.NumberOfSymbols)
    sections = []
    # pefile sorts sections by address, and symbols refer to them by their place in the file.
    for raw in sorted(pe.sections, key=lambda section: section.get_file_offset()):
        name = raw.Name.rstrip(b"\0").decode("ascii", "backslashreplace")
        if re.fullmatch(r"/\d+", name) and "strings" in tables:
            name = c_string(data, tables["strings"].offset + int(name[1:]))
        size = raw.Misc_VirtualSize or raw.SizeOfRawData
        stored = min(size, raw.SizeOfRawData) if raw.PointerToRawData else 0
        is_code = bool(raw.Characteristics & _EXECUTABLE)
        sections.append(Section(name, raw.VirtualAddress, size, raw.PointerToRawData, stored, is_code))

    def locate(name: str, rva: int, size: int) -> Section:
        for section in sections:
            if section.rva <= rva and rva + size <= section.end:
                stored = max(0, min(size, section.rva + section.file_size - rva))
                return Section(name, rva, size, section.offset + rva - section.rva, stored)
        raise Error(f"its {name} table lies outside the image")

    directories = {i: entry for i, entry in enumerate(pe.OPTIONAL_HEADER.DATA_DIRECTORY) if entry.Size}
    if pe.FILE_HEADER.Machine != _AMD64:  # Other machines lay their unwind table out differently.
        directories.pop(_EXCEPTIONS, None)
    for index, name in ((_EXPORTS, "exports"), (_EXCEPTIONS, "exceptions"), (_DEBUG, "debug")):
        if index in directories and directories[index].VirtualAddress:
            tables[name] = locate(name, directories[index].VirtualAddress, directories[index].Size)
    own_name = None
    for name in [name for name, table in tables.items() if table.size and not table.file_size]:
        del tables[name]  # A separate debug file keeps the directories, and not what they point to.
    if "exports" in tables and (name_rva := struct.unpack_from("<12xI", data, tables["exports"].offset)[0]):
        own_name = c_string(data, locate("exports", name_rva, 1).offset)
    pdb_name, pdb_identity = _pdb_reference(data, tables.pop("debug")) if "debug" in tables else (None, None)
    return Headers(
        format="pe",
        identity=identity,
        image_base=pe.OPTIONAL_HEADER.ImageBase,
        sections=tuple(sections),
        tables=tables,
        own_name=own_name,
        pdb_name=pdb_name,
        pdb_identity=pdb_identity,
    )


def is_x86_64(data: bytes, sections: Sequence[Section]) -> bool:
    """An ARM64EC file calls itself AMD64, and is known by the sections that its ARM code needs."""
    machine = struct.unpack_from("<4xH", data, int.from_bytes(data[0x3C:0x40], "little"))[0]
    return machine == _AMD64 and not any(section.name in (".hexpthk", ".a64xrm") for section in sections)


def imports(data: bytes) -> dict[int, tuple[str, str]]:
    """By the RVA of its slot, each import's library and name. A damaged table gives none."""
    import pefile

    try:
        pe = pefile.PE(data=data, fast_load=True)
        pe.parse_data_directories([_IMPORTS, _DELAYED_IMPORTS])
    except Exception:  # pefile meets damage with every kind of exception.
        return {}
    pe.__data__ = b""
    found = {}
    for library in (*getattr(pe, "DIRECTORY_ENTRY_IMPORT", ()), *getattr(pe, "DIRECTORY_ENTRY_DELAY_IMPORT", ())):
        for each in library.imports:
            name = each.name.decode(errors="replace") if each.name else f"#{each.ordinal}"
            found[each.address - pe.OPTIONAL_HEADER.ImageBase] = library.dll.decode(errors="replace"), name
    return found


def _symbol_tables(data: bytes, offset: int, count: int) -> dict[str, Section]:
    if not offset:
        return {}
    end = offset + count * _SYMBOL_SIZE
    strings = Section("strings", 0, 0, end, max(4, int.from_bytes(data[end : end + 4], "little")))
    if count:
        return {"symbols": Section("symbols", 0, 0, offset, end - offset), "strings": strings}
    return {"strings": strings} if end + strings.file_size <= len(data) else {}


def _pdb_reference(data: bytes, debug: Section) -> tuple[str | None, PdbIdentity | None]:
    for entry in range(debug.file_size // _DEBUG_ENTRY.size):
        kind, size, offset = _DEBUG_ENTRY.unpack_from(data, debug.offset + entry * _DEBUG_ENTRY.size)
        if kind == _CODEVIEW and size > 24 and data[offset : offset + 4] == b"RSDS":
            guid, age = struct.unpack_from("<4x16sI", data, offset)
            name = re.split(r"[\\/]", c_string(data, offset + 24))[-1]
            return name or None, PdbIdentity(guid, age)  # With --build-id, MinGW writes an identity and no name.
    return None, None
