"""The headers of a 64-bit little-endian ELF file. Two tables of fixed records do not justify a dependency."""

import struct
from typing import NamedTuple

from aps5conv.binary.image import Headers, Section, c_string
from aps5conv.errors import Error
from aps5conv.model.module import Identity

_MAGIC = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<32xQQ8xH2xHH")
_SEGMENT = struct.Struct("<IIQQ8xQQ8x")
_SECTION = struct.Struct("<IIQQQQI20x")
_PT_LOAD, _PT_GNU_EH_FRAME, _PF_X = 1, 0x6474E550, 1
_SHT_NOBITS, _SHF_ALLOC, _SHF_EXECINSTR, _SHF_TLS = 8, 2, 4, 0x400
_SYMBOL_TABLES = {2: ("symbols", "strings"), 11: ("dynamic_symbols", "dynamic_strings")}


class _Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int

    def as_section(self) -> Section:
        return Section("", self.address, self.size, self.offset, self.file_size, bool(self.flags & _PF_X))


def identity_of(start: bytes) -> Identity | None:
    if not start.startswith(_MAGIC) or len(start) < _HEADER.size:
        return None
    loads = [segment for segment in _segments(start) if segment.kind == _PT_LOAD]
    if not loads:
        return None
    return Identity(max(s.address + s.size for s in loads) - min(s.address for s in loads), 0)


def read_headers(data: bytes, identity: Identity) -> Headers:
    _, offset, _, count, names_index = _HEADER.unpack_from(data)
    if count and offset + count * _SECTION.size > len(data):
        raise Error("its section table lies beyond the end of the file")
    rows = list(_SECTION.iter_unpack(data[offset : offset + count * _SECTION.size]))
    if rows and max(names_index, *(row[-1] for row in rows if row[1] in _SYMBOL_TABLES), 0) >= count:
        raise Error("a section refers to one that does not exist")
    sections = []
    for name, kind, flags, address, start, size, _ in rows:
        loaded = size if flags & _SHF_ALLOC and not flags & _SHF_TLS else 0
        stored = 0 if kind == _SHT_NOBITS else size
        text = c_string(data, rows[names_index][4] + name, 1024) if names_index else ""
        sections.append(Section(text, address, loaded, start, stored, bool(flags & _SHF_EXECINSTR)))
    tables: dict[str, Section] = {}
    for section, (_, kind, *_, link) in zip(sections, rows, strict=True):
        if kind in _SYMBOL_TABLES:
            tables.update(zip(_SYMBOL_TABLES[kind], (section, sections[link]), strict=True))
    segments = _segments(data)
    tables.update(("eh_frame_hdr", s.as_section()) for s in segments if s.kind == _PT_GNU_EH_FRAME)
    sections = sections or [segment.as_section() for segment in segments if segment.kind == _PT_LOAD]
    return Headers(format="elf", identity=identity, image_base=0, sections=tuple(sections), tables=tables)


def _segments(data: bytes) -> list[_Segment]:
    offset, _, count, _, _ = _HEADER.unpack_from(data)
    table = data[offset : offset + count * _SEGMENT.size]
    return [_Segment(*row) for row in _SEGMENT.iter_unpack(table)] if len(table) == count * _SEGMENT.size else []
