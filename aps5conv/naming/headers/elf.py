"""The headers of a 64-bit little-endian ELF file. Two tables of fixed records do not justify a dependency."""

import struct
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from aps5conv.base.errors import Error
from aps5conv.model.module import Identity
from aps5conv.naming.binary import Headers, Section, name_in_headers
from aps5conv.naming.file_bytes import FileBytes

_MAGIC = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<32xQQ8xH2xHH")
_SEGMENT = struct.Struct("<IIQQ8xQQ8x")
_SECTION = struct.Struct("<IIQQQQI20x")
_NOTE = struct.Struct("<III")
_SYMBOL_SIZE, _LONGEST_BUILD_ID = 24, 64
_PT_LOAD, _PT_DYNAMIC, _PT_NOTE, _PT_GNU_EH_FRAME, _PF_X = 1, 2, 4, 0x6474E550, 1
_DT_NULL, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_GNU_HASH = 0, 4, 5, 6, 10, 0x6FFFFEF5
_SHT_NULL, _SHT_STRTAB, _SHT_NOTE, _SHT_NOBITS = 0, 3, 7, 8
_NT_GNU_BUILD_ID = 3
_SHF_ALLOC, _SHF_EXECINSTR, _SHF_TLS = 2, 4, 0x400
_EM_X86_64, _ET_EXEC = 62, 2
_CONSOLES_FILE_TYPES = range(0xFE00, 0xFF00)  # From ET_LOOS to ET_HIOS.
_SYMBOL_TABLES = {2: ("symbols", "strings"), 11: ("dynamic_symbols", "dynamic_strings")}
# These are all that AnyPS5's relinker gives a program. They cover only what it adds, and none of the game's code.
_RELINKERS_SECTIONS = {"", ".shstrtab", ".dynstr", ".dynsym", ".dynamic", ".text"}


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


def has_header(file: FileBytes) -> bool:
    return file[: len(_MAGIC)] == _MAGIC and len(file) >= _HEADER.size


def identity_of(file: FileBytes) -> Identity | None:
    """None for a file that cannot be loaded, and so is no module."""
    if not has_header(file):
        return None
    loads = [segment for segment in _segments(file) if segment.kind == _PT_LOAD]
    if not loads:
        return None
    return Identity(max(s.address + s.size for s in loads) - min(s.address for s in loads), 0)


def read_headers(file: FileBytes, identity: Identity) -> Headers:
    _, offset, _, count, names_index = _HEADER.unpack(file[: _HEADER.size])
    if count and offset + count * _SECTION.size > len(file):
        if _file_type(file) not in _CONSOLES_FILE_TYPES:
            raise Error("its section table lies beyond the end of the file")
        count = 0  # The console's files are shipped with their segments alone.
    rows = [_SectionRow(*row) for row in _SECTION.iter_unpack(file[offset : offset + count * _SECTION.size])]
    links = [row.link for row in rows if row.kind in _SYMBOL_TABLES]
    if rows and max([names_index, *links]) >= count:
        raise Error("a section refers to one that does not exist")
    names = [name_in_headers(file, rows[names_index].offset + row.name) if names_index else "" for row in rows]
    if set(names) == _RELINKERS_SECTIONS:
        rows, names = [], []
    sections = []
    for name, row in zip(names, rows, strict=True):
        loaded = row.size if row.flags & _SHF_ALLOC and not row.flags & _SHF_TLS else 0
        stored = 0 if row.kind == _SHT_NOBITS else row.size
        sections.append(Section(name, row.address, loaded, row.offset, stored, bool(row.flags & _SHF_EXECINSTR)))
    tables: dict[str, Section] = {}
    last_of_kind = {row.kind: index for index, row in enumerate(rows)}
    for kind, (symbols, strings) in _SYMBOL_TABLES.items():
        if kind in last_of_kind:
            index = last_of_kind[kind]
            link = rows[index].link
            _check_strings(file, rows[link], rows)
            tables[symbols], tables[strings] = sections[index], sections[link]
    segments = _segments(file)
    for segment in segments:
        if segment.kind == _PT_GNU_EH_FRAME:
            tables["eh_frame_hdr"] = segment.as_section()
    loads = tuple(segment.as_section() for segment in segments if segment.kind == _PT_LOAD)
    if not loads and not any(section.size for section in sections):
        raise Error("it has no segment or section that is loaded")
    _check_code(sections, loads)
    if not sections:
        tables |= _dynamic_tables(file, segments, loads)
    notes = [section for section, row in zip(sections, rows, strict=True) if row.kind == _SHT_NOTE]
    notes = notes or [segment.as_section() for segment in segments if segment.kind == _PT_NOTE]
    return Headers(
        format="elf",
        identity=identity,
        image_base=0,
        sections=tuple(sections or loads),
        tables=tables,
        build_id=next(
            filter(None, (_build_id(file[each.offset : each.offset + each.file_size]) for each in notes)), None
        ),
        segments=loads,
    )


def is_x86_64(file: FileBytes) -> bool:
    return int.from_bytes(file[18:20], "little") == _EM_X86_64


def has_a_fixed_address(file: FileBytes) -> bool:
    return has_header(file) and _file_type(file) == _ET_EXEC


def _file_type(file: FileBytes) -> int:
    return int.from_bytes(file[16:18], "little")


def _check_strings(file: FileBytes, strings: _SectionRow, rows: Sequence[_SectionRow]) -> None:
    """Damage that moves a string table, or links to another section, would give each symbol a part of another name."""
    start, end = strings.offset, strings.offset + strings.size
    others = (row for row in rows if row is not strings and row.kind not in (_SHT_NULL, _SHT_NOBITS) and row.size)
    overlaps = any(row.offset < end and start < row.offset + row.size for row in others)
    has_zeros_at_its_ends = not any(file[start : start + 1] + file[end - 1 : end])
    if strings.kind != _SHT_STRTAB or (strings.size and (overlaps or not has_zeros_at_its_ends)):
        raise Error("the names of its symbols are not where its section table says")


def _check_code(sections: Sequence[Section], loads: Sequence[Section]) -> None:
    """Import stubs are named by their bytes, so a section of code must lie where the loader puts it."""
    biases = {load.rva - load.offset for load in loads if load.is_code}
    for section in sections:
        if section.is_code and section.size and section.file_size and section.rva - section.offset not in biases:
            raise Error(f"its section at {section.rva:#x} is not where its segments say")


def _build_id(notes: bytes) -> bytes | None:
    """A note is three numbers, then its owner's name and its content, each padded to four bytes."""
    position = 0
    while position + _NOTE.size <= len(notes):
        name_size, size, kind = _NOTE.unpack_from(notes, position)
        name = position + _NOTE.size
        content = name + (name_size + 3) // 4 * 4
        if kind == _NT_GNU_BUILD_ID and notes[name : name + name_size] == b"GNU\0" and 2 <= size <= _LONGEST_BUILD_ID:
            return notes[content : content + size]
        position = content + (size + 3) // 4 * 4
    return None


def _dynamic_tables(file: FileBytes, segments: Sequence[_Segment], loads: Sequence[Section]) -> dict[str, Section]:
    """A file without section headers still tells the dynamic linker where its exports are."""
    dynamic = next((file[s.offset : s.offset + s.file_size] for s in segments if s.kind == _PT_DYNAMIC), b"")
    pairs = struct.iter_unpack("<qQ", dynamic[: len(dynamic) // 16 * 16])
    entries = dict(takewhile(lambda pair: pair[0] != _DT_NULL, pairs))
    offsets = {
        tag: load.offset + address - load.rva
        for tag, address in entries.items()
        for load in loads
        if tag in (_DT_HASH, _DT_GNU_HASH, _DT_STRTAB, _DT_SYMTAB) and 0 <= address - load.rva < load.file_size
    }
    count = _symbol_count(file, offsets)
    if not count or not {_DT_STRTAB, _DT_SYMTAB} <= offsets.keys() or _DT_STRSZ not in entries:
        return {}
    return {
        "dynamic_symbols": Section("", 0, 0, offsets[_DT_SYMTAB], count * _SYMBOL_SIZE),
        "dynamic_strings": Section("", 0, 0, offsets[_DT_STRTAB], entries[_DT_STRSZ]),
    }


def _symbol_count(file: FileBytes, offsets: Mapping[int, int]) -> int:
    """Only the hash tables tell. In GNU's, the symbols end with the chain that starts last, at an odd word."""

    def word(offset: int) -> int:
        return int.from_bytes(file[offset : offset + 4], "little")

    if _DT_HASH in offsets:
        return word(offsets[_DT_HASH] + 4)
    if _DT_GNU_HASH not in offsets:
        return 0
    table = offsets[_DT_GNU_HASH]
    bucket_count, first_hashed, filter_words = word(table), word(table + 4), word(table + 8)
    buckets = table + 16 + 8 * filter_words
    chains = buckets + 4 * bucket_count
    last = max(map(word, range(buckets, min(chains, len(file)), 4)), default=0)
    if last < first_hashed:
        return 0
    while (link := chains + 4 * (last - first_hashed)) < len(file) and not word(link) & 1:
        last += 1
    return last + 1


def _segments(file: FileBytes) -> list[_Segment]:
    offset, _, count, _, _ = _HEADER.unpack(file[: _HEADER.size])
    table = file[offset : offset + count * _SEGMENT.size]
    return [_Segment(*row) for row in _SEGMENT.iter_unpack(table)] if len(table) == count * _SEGMENT.size else []
