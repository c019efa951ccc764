"""The records that say where code lies: an object file's procedures, and the linker's public symbols."""

import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

from purepdb import PDB, ModuleInfo

from aps5conv.api import c_string

_SIGNATURE_SIZE = 4
_HEADER = struct.Struct("<HH")  # The size of all that follows the size, and the kind.
_GLOBAL = frozenset([0x1110, 0x1147])  # S_GPROC32, and its form with an id.
_PROCEDURES = _GLOBAL | {0x110F, 0x1146}  # Likewise S_LPROC32.
_PROCEDURE = struct.Struct("<8xI4xI12xIHx")  # Where its last record is; its size, offset and section. Its name follows.
_LAST_RECORDS = (b"\x02\0\x06\0", b"\x02\0\x4f\x11")  # S_END and S_PROC_ID_END, whole.
_THUNK, _THUNK_FIELDS = 0x1102, struct.Struct("<16xIHHx")  # Its offset, section and size. Its name follows.
_SPLIT_OFF = 0x1132  # S_SEPCODE, for the cold code of a profile-guided build.
_SPLIT_OFF_FIELDS = struct.Struct("<12xI4xIIHH")  # Size; its offset and the procedure's; their sections.
_PUBLIC, _PUBLIC_FIELDS = 0x110E, struct.Struct("<4xIIH")  # Flags, offset and section. Its name follows.
_IS_A_FUNCTION = 2


class Procedure(NamedTuple):
    name: str
    kind: Literal["global", "local", "thunk"]
    start: int
    record: int
    last_record: int
    """Its inlined calls lie between the two."""


class Piece(NamedTuple):
    """A procedure's body, which is number 0, or code that was split off it."""

    procedure: Procedure
    number: int
    start: int
    size: int


def records_of(pdb: PDB, unit: ModuleInfo) -> bytes:
    """With room for the signature, which the records' places count."""
    return bytes(_SIGNATURE_SIZE) + pdb.module_symbol_bytes(unit)


def record_at(records: bytes, position: int) -> tuple[int, int]:
    """Its kind, and where the next one is."""
    size, kind = _HEADER.unpack_from(records, position)
    following = position + 2 + size
    if size < 2 or following > len(records):
        raise ValueError("this is no record")
    return kind, following


def pieces_in(pdb: PDB, records: bytes) -> Iterator[Piece]:
    """Nearly all records lie inside a procedure, and are passed over."""
    latest: dict[tuple[int, int], Piece] = {}
    position = _SIGNATURE_SIZE
    while position + _HEADER.size <= len(records):
        kind, following = record_at(records, position)
        if kind in _PROCEDURES:
            record_at(records, following)  # Zeros there may have begun in this one's name.
            last_record, size, offset, section = _PROCEDURE.unpack_from(records, position)
            if start := pdb.to_rva(section, offset):
                name = c_string(records, position + _PROCEDURE.size)
                procedure = Procedure(name, "global" if kind in _GLOBAL else "local", start, position, last_record)
                latest[section, offset] = Piece(procedure, 0, start, size)
                yield latest[section, offset]
            if last_record > following and records.startswith(_LAST_RECORDS, last_record):
                following = last_record
        elif kind == _THUNK:
            offset, section, size = _THUNK_FIELDS.unpack_from(records, position)
            if start := pdb.to_rva(section, offset):
                name = c_string(records, position + _THUNK_FIELDS.size)
                yield Piece(Procedure(name, "thunk", start, position, position), 0, start, size)
        elif kind == _SPLIT_OFF:
            size, offset, own_offset, section, own_section = _SPLIT_OFF_FIELDS.unpack_from(records, position)
            if before := latest.get((own_section, own_offset)):
                piece = Piece(before.procedure, before.number + 1, pdb.to_rva(section, offset) or 0, size)
                latest[own_section, own_offset] = piece
                if piece.start:
                    yield piece
        position = following


def publics_of(pdb: PDB) -> Iterator[tuple[int, str]]:
    """The start and name of each that may be a function. LLD does not mark them all as one."""
    stream = pdb.dbi.symrecord_stream_index
    records = pdb.msf.read_stream(stream) if pdb.msf.is_valid_stream(stream) else b""
    sections = pdb.original_sections or pdb.sections or pdb.derived_sections
    with_code = {number for number, section in enumerate(sections, 1) if section.executable}
    position = 0
    while position + _HEADER.size <= len(records):
        kind, following = record_at(records, position)
        if kind == _PUBLIC:
            flags, offset, section = _PUBLIC_FIELDS.unpack_from(records, position)
            if (flags & _IS_A_FUNCTION or section in with_code) and (start := pdb.to_rva(section, offset)):
                yield start, c_string(records, position + _PUBLIC_FIELDS.size)
        position = following
