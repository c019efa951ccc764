"""A binary that has passed the gate, as symbol sources see it."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from aps5conv.base.errors import Error
from aps5conv.model.module import Identity
from aps5conv.naming.file_bytes import FileBytes

LONGEST_NAME_IN_HEADERS = 4096


class Section(NamedTuple):
    """A part of the image: `size` bytes at `rva`, of which the first `file_size` are in the file at `offset`."""

    name: str
    rva: int
    size: int
    offset: int
    file_size: int
    is_code: bool = False

    @property
    def end(self) -> int:
        return self.rva + self.size


class PdbIdentity(NamedTuple):
    guid: bytes
    age: int

    def __str__(self) -> str:
        return f"GUID {self.guid_hex}, age {self.age}"

    @property
    def guid_hex(self) -> str:
        """As Windows prints it: the first three fields are little-endian numbers."""
        first, second, third, rest = struct.unpack("<IHH8s", self.guid)
        return f"{first:08X}{second:04X}{third:04X}{rest.hex().upper()}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Headers:
    """What a PE or ELF file says of itself."""

    format: Literal["pe", "elf"]
    identity: Identity
    image_base: int
    """Add it to an RVA for the address that debug information uses."""
    sections: tuple[Section, ...]
    """In the file's order. Those that are not loaded have size 0."""
    tables: Mapping[str, Section]
    """Those that the file has of: exports, exceptions, eh_frame_hdr, symbols, strings, dynamic_symbols and
    dynamic_strings."""
    own_name: str | None = None
    """The name that the linker gave it."""
    pdb_name: str | None = None
    pdb_identity: PdbIdentity | None = None
    build_id: bytes | None = None
    """An ELF file's GNU build id."""
    segments: tuple[Section, ...] = ()
    """An ELF file's loaded segments."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Binary(Headers):
    """The bytes of the build that ran. Only the gate makes one. Read `data`, not `path`, which may have changed."""

    name: str
    """The module's name in the capture."""
    path: Path
    data: bytes = field(repr=False)
    """The whole file. `contents` and `read` are quicker for a module that has DWARF."""
    pdb: bytes | None = field(default=None, repr=False)
    """Its PDB, checked by GUID and age."""
    breakpad: bytes | None = field(default=None, repr=False)
    """Its Breakpad symbol file, checked by its id."""
    debug: "Binary | None" = field(default=None, repr=False)
    """Its separate debug file, or a guest's original. See `SymbolSource.reads_debug_files`."""
    debug_bias: int = 0
    """What to add to that file's addresses for this one's."""

    def section_at(self, rva: int) -> Section | None:
        for section in self.sections:
            if 0 <= rva - section.rva < section.size:
                return section
        return None

    def section_named(self, *names: str) -> Section | None:
        return next((section for section in self.sections if section.name in names), None)

    def contents(self, section: Section) -> bytes:
        """What the file holds of a section or table."""
        return self._file[section.offset : section.offset + section.file_size]

    def view(self, section: Section) -> memoryview:
        """As `contents`, but without a copy if the whole file is at hand. A guest's section may be 100 MB."""
        if isinstance(self._file, bytes):
            return memoryview(self._file)[section.offset : section.offset + section.file_size]
        return memoryview(self.contents(section))

    def read(self, rva: int, size: int) -> bytes:
        """Bytes as they are once loaded, zeros that the file leaves out included. They must lie in one section."""
        if not size:
            return b""
        section = self.section_at(rva)
        if section is None or rva + size > section.end or not 0 <= size <= len(self._file):
            raise Error(f"{size} bytes at {rva:#x} lie outside the image")
        stored = max(0, min(size, section.rva + section.file_size - rva))
        start = section.offset + rva - section.rva
        return self._file[start : start + stored].ljust(size, b"\0")

    @property
    def _file(self) -> FileBytes:
        return self.data


class _PartlyRead(Binary):
    """It is made with a `FileWithGap` for its `data`, which fills the gap only when it is asked for."""

    @property
    def data(self) -> bytes:
        return self._file[:]

    @data.setter
    def data(self, file: FileBytes) -> None:
        vars(self)["data"] = file

    @property
    def _file(self) -> FileBytes:
        file: FileBytes = vars(self)["data"]
        return file


def new_binary(like: Headers, **fields: Any) -> Binary:
    """As `dataclasses.replace`, but `data` may be any `FileBytes`, and what is unread of it stays so."""
    fields = vars(like) | fields
    return Binary(**fields) if isinstance(fields["data"], bytes) else _PartlyRead(**fields)


def c_string(data: bytes, start: int, longest: int = 1 << 16) -> str:
    """The zero-terminated text at `start`."""
    end = data.find(b"\0", start, start + longest) if start < len(data) else -1
    if end < 0:
        raise Error(f"the name at {start:#x} has no end")
    return data[start:end].decode("utf-8", "backslashreplace")


def name_in_headers(file: FileBytes, start: int) -> str:
    """The same for the name of a section or a file, which is short."""
    name, zero, _ = file[start : start + LONGEST_NAME_IN_HEADERS].partition(b"\0")
    if not zero:
        raise Error(f"the name at {start:#x} has no end")
    return name.decode("utf-8", "backslashreplace")
