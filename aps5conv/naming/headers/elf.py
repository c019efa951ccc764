"""The headers of a 64-bit little-endian ELF file. Two tables of fixed records do not justify a dependency."""

import struct
from typing import NamedTuple

from aps5conv.base.errors import Error
from aps5conv.model.module import Identity
from aps5conv.naming.binary import Headers, Section, c_string

_MAGIC = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<32xQQ8xH2xHH")
_SEGMENT = struct.Struct("<IIQQ8xQQ8x")
_SECTION = struct.Struct("<IIQQQQI20x")
_PT_LOAD, _PT_GNU_EH_FRAME, _PF_X = 1, 0x6474E550, 1
_SHT_NOBITS, _SHF_ALLOC, _SHF_EXECINSTR, _SHF_TLS = 8, 2, 4, 0x400
_SYMBOL_TABLES = {2: ("symbols", "strings"), 11: ("dynamic_symbols", "dynamic_strings")}


class _SectionRow(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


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
    rows = [_SectionRow(*row) for row in _SECTION.iter_unpack(data[offset : offset + count * _SECTION.size])]
    links = [row.link for row in rows if row.kind in _SYMBOL_TABLES]
    if rows and max([names_index, *links]) >= count:
        raise Error("a section refers to one that does not exist")
    sections = []
    for row in rows:
        name = c_string(data, rows[names_index].offset + row.name, 1024) if names_index else ""
        loaded = row.size if row.flags & _SHF_ALLOC and not row.flags & _SHF_TLS else 0
        stored = 0 if row.kind == _SHT_NOBITS else row.size
        sections.append(Section(name, row.address, loaded, row.offset, stored, bool(row.flags & _SHF_EXECINSTR)))
    tables: dict[str, Section] = {}
    for section, row in zip(sections, rows, strict=True):
        if row.kind in _SYMBOL_TABLES:
            symbols, strings = _SYMBOL_TABLES[row.kind]
            tables[symbols], tables[strings] = section, sections[row.link]
    segments = _segments(data)
    for segment in segments:
        if segment.kind == _PT_GNU_EH_FRAME:
            tables["eh_frame_hdr"] = segment.as_section()
    sections = sections or [segment.as_section() for segment in segments if segment.kind == _PT_LOAD]
    return Headers(format="elf", identity=identity, image_base=0, sections=tuple(sections), tables=tables)


def _segments(data: bytes) -> list[_Segment]:
    offset, _, count, _, _ = _HEADER.unpack_from(data)
    table = data[offset : offset + count * _SEGMENT.size]
    return [_Segment(*row) for row in _SEGMENT.iter_unpack(table)] if len(table) == count * _SEGMENT.size else []
