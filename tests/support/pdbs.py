"""Writes a PDB for a prebuilt module, with records that only Microsoft's compiler makes. Layouts are cvinfo.h's."""

import gzip
import struct
from dataclasses import dataclass, field

from purepdb import PDB

from tests.support.toolchains import PREBUILT

TEXT = 0x1000  # Where section 1 is. Offsets below count from there.
FIRST_ID = 0x1000
FILES = ["a.c", "a.h", "b.h"]
_BLOCK = 4096


def padded(data):
    return data + bytes(-len(data) % 4)


def record(kind, fields):
    fields = padded(fields)
    return struct.pack("<HH", len(fields) + 2, kind) + fields


def function_id(name, scope=0):
    return record(0x1601, struct.pack("<II", scope, 0) + name.encode() + b"\0")


def method_id(name, class_type):
    return record(0x1602, struct.pack("<II", class_type, 0) + name.encode() + b"\0")


def string_id(text, earlier_parts=0):
    return record(0x1605, struct.pack("<I", earlier_parts) + text.encode() + b"\0")


def file_number(name):
    """The offset of its checksum."""
    return 8 * FILES.index(name)


@dataclass
class Call:
    inlinee: int
    annotations: str
    """In hex."""
    calls: list = field(default_factory=list)
    has_a_count: bool = False


@dataclass
class Unit:
    """An object file."""

    name: str = "a.obj"
    code: range = range(0x40)
    symbols: bytes = struct.pack("<I", 4)
    tables: bytes = b""

    def procedure(self, name, code, *calls, is_local=False):
        def fields(last_record):
            return struct.pack("<4xI4xI12xIHx", last_record, len(code), code.start, 1) + name.encode() + b"\0"

        self._scope(0x110F if is_local else 0x1110, fields, calls, closed_by=0x0006)

    def thunk(self, name, code):
        def fields(last_record):
            return struct.pack("<4xI4xIHHx", last_record, code.start, 1, len(code)) + name.encode() + b"\0"

        self._scope(0x1102, fields, (), closed_by=0x0006)

    def split_off(self, code, procedure_start):
        def fields(last_record):
            return struct.pack("<4xII4xIIHH", last_record, len(code), code.start, procedure_start, 1, 1)

        self._scope(0x1132, fields, (), closed_by=0x0006)

    def lines(self, code, rows_by_file):
        """Each row is an offset into the code, and a line."""
        table = struct.pack("<IH2xI", code.start, 1, len(code))
        for file, rows in rows_by_file.items():
            table += struct.pack("<III", file_number(file), len(rows), 12 + 8 * len(rows))
            table += b"".join(struct.pack("<II", offset, line | 1 << 31) for offset, line in rows)
        self.table(0xF2, table)

    def first_lines(self, by_inlinee, *, with_more_files=False):
        more = struct.pack("<II", 1, file_number("b.h")) if with_more_files else b""
        rows = (struct.pack("<III", at, file_number(file), line) + more for at, (file, line) in by_inlinee.items())
        self.table(0xF6, struct.pack("<I", with_more_files) + b"".join(rows))

    def table(self, kind, contents):
        self.tables += struct.pack("<II", kind, len(contents)) + padded(contents)

    def _call(self, call):
        def fields(last_record):
            count = struct.pack("<I", 7) if call.has_a_count else b""
            return struct.pack("<4xII", last_record, call.inlinee) + count + bytes.fromhex(call.annotations)

        self._scope(0x115D if call.has_a_count else 0x114D, fields, call.calls, closed_by=0x114E)

    def _scope(self, kind, fields, calls, closed_by):
        before = self.symbols
        self.symbols += record(kind, fields(0))
        for call in calls:
            self._call(call)
        opening = record(kind, fields(len(self.symbols)))
        self.symbols = before + opening + self.symbols[len(before + opening) :] + record(closed_by, b"")


def string_offset(text, units):
    return _strings(units).index(f"\0{text}\0".encode()) + 1


def pdb_of(*units, ids=(), types=(), publics=(), module="codeview"):
    """`publics` are pairs of a name and an offset."""
    real = PDB.from_bytes(gzip.decompress((PREBUILT / f"{module}.pdb.gz").read_bytes()))
    checksums = b"".join(struct.pack("<I4x", string_offset(file, units)) for file in FILES)
    files = struct.pack("<II", 0xF4, len(checksums)) + checksums
    strings = _strings(units)
    streams = [b"", _info(real, names_stream=5), _records(types), None, _records(ids)]
    streams.append(struct.pack("<III", 0xEFFEEFFE, 1, len(strings)) + strings + bytes(8))
    streams.append(real.msf.read_stream(real.dbi.section_header_stream))
    streams.append(b"".join(_public(name, offset) for name, offset in publics))
    modules = contributions = b""
    for number, unit in enumerate(units):
        contribution = struct.pack("<H2xIIIH10x", 1, unit.code.start, len(unit.code), 0x60000020, number)
        sizes = struct.pack("<2xHI4xI16x", len(streams), len(unit.symbols), len(files + unit.tables))
        modules += padded(bytes(4) + contribution + sizes + 2 * (unit.name.encode() + b"\0"))
        contributions += contribution
        streams.append(unit.symbols + files + unit.tables + bytes(4))
    streams[3] = _dbi(real, modules, struct.pack("<I", 0xF12EBA2D) + contributions, section_stream=6, publics_stream=7)
    return _container(streams)


def _strings(units):
    return "\0".join(["", *FILES, *(unit.name for unit in units), ""]).encode()


def _public(name, offset):
    return record(0x110E, struct.pack("<IIH", 2, offset, 1) + name.encode() + b"\0")


def _info(real, names_stream):
    head = real.msf.read_stream(1)[:28]
    return head + struct.pack("<I7s8I", 7, b"/names", 1, 1, 1, 1, 0, 0, names_stream, 0)


def _records(records):
    body = b"".join(records)
    return struct.pack("<5IHH32x", 20040203, 56, FIRST_ID, FIRST_ID + len(records), len(body), 0xFFFF, 0xFFFF) + body


def _dbi(real, modules, contributions, section_stream, publics_stream):
    optional = struct.pack("<11H", *[0xFFFF] * 5, section_stream, *[0xFFFF] * 5)
    head = struct.pack("<iIIH2xH2xH2x", -1, 19990903, real.dbi.age, 0xFFFF, 0xFFFF, publics_stream)
    sizes = struct.pack("<II16xI4x2xH4x", len(modules), len(contributions), len(optional), 0x8664)
    return head + sizes + modules + contributions + optional


def _container(streams):
    """Three blocks of its own, the streams, their directory, and a block that says where that is."""
    blocks = [b""] * 3

    def store(data):
        first = len(blocks)
        blocks.extend(data[at : at + _BLOCK] for at in range(0, len(data), _BLOCK))
        return b"".join(struct.pack("<I", number) for number in range(first, len(blocks)))

    directory = struct.pack(f"<{len(streams) + 1}I", len(streams), *map(len, streams)) + b"".join(map(store, streams))
    store(store(directory))
    magic = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
    blocks[0] = magic + struct.pack("<6I", _BLOCK, 1, len(blocks), len(directory), 0, len(blocks) - 1)
    return b"".join(block.ljust(_BLOCK, b"\0") for block in blocks)
