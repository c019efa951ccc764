"""Follows a process's mappings, those of Windows modules under Wine included.

Wine reserves room for a PE file's whole image, and maps the file's first page at its start. It then maps the sections
over that room, or reads them into it if they are not aligned to pages in the file, as MinGW's and MSVC's are not:

    0x140000000  0x21000  rwx  //anon          the room
    0x140000000   0x1000  rwx  /game/app.exe   so all of the room is app.exe
    0x140001000   0x2000  r-x  //anon          its code, which changes nothing
"""

import re
import struct

from aps5conv_plugins.inputs.address_space import AddressSpace, Mapping
from aps5conv_plugins.inputs.perf.files import File, Files
from aps5conv_plugins.inputs.perf.header import text_of
from aps5conv_plugins.inputs.perf.records import MMAP2

_RANGE = struct.Struct("<8xi4xQQQ")
_INODE, _BUILD_ID, _PROTECTION = struct.Struct("<48xQQ"), struct.Struct("<40xB3x20s"), struct.Struct("<64xI")
_NAME_IN_MMAP, _NAME_IN_MMAP2 = 40, 72
_IS_DATA, _HAS_BUILD_ID = 1 << 13, 1 << 14
_READ_WRITE_EXECUTE = 7
_NO_FILE = re.compile(r"//|/dev/zero|/anon_hugepage|/SYSV|/memfd:|(?!\[vdso)[^/]|$")


class MappingRecord:
    def __init__(self, kind: int, misc: int, record: bytes) -> None:
        self.pid: int
        self.start: int
        self.offset: int
        self.pid, self.start, size, self.offset = _RANGE.unpack_from(record)
        self.end: int = self.start + size
        self.is_code = not misc & _IS_DATA
        self.protection: int = _PROTECTION.unpack_from(record)[0] if kind == MMAP2 else 0
        path = text_of(record[_NAME_IN_MMAP2 if kind == MMAP2 else _NAME_IN_MMAP :]).removesuffix(" (deleted)")
        self.file = File(path)
        if kind == MMAP2 and misc & _HAS_BUILD_ID:
            length, build_id = _BUILD_ID.unpack_from(record)
            self.file = File(path, build_id=build_id[:length].hex())
        elif kind == MMAP2:
            self.file = File(path, *_INODE.unpack_from(record))


class Memory:
    def __init__(self, files: Files, parent: "Memory | None" = None) -> None:
        self._files = files
        self.space: AddressSpace = parent.space.copy() if parent else AddressSpace()
        self._images: dict[int, File] = parent._images if parent else {}
        """By module, those that are PE images."""
        self._first_code: dict[File, tuple[int, int]] = parent._first_code if parent else {}
        """The address and the offset at which each other file's code was first mapped."""
        self._last_room: tuple[int, int] = (0, 0)

    def add(self, mapped: MappingRecord) -> None:
        file, is_anonymous = mapped.file, bool(_NO_FILE.match(mapped.file.path))
        around = self.space.at(mapped.start)
        if around and around.module in self._images and mapped.start > around.start - around.offset:
            if is_anonymous:
                self.space.unmap(around.end, mapped.end)
                return
            if file.path == self._images[around.module].path and mapped.offset:
                return
        if is_anonymous:
            self._last_room = mapped.start, mapped.end
            self.space.unmap(mapped.start, mapped.end)
        elif end := self._end_of_image(mapped):
            module = self._files.image(file)
            self._images[module] = file
            self.space.map(Mapping(mapped.start, end, module))
        elif mapped.is_code:
            first = self._first_code.setdefault(file, (mapped.start, mapped.offset))
            self.space.map(Mapping(mapped.start, mapped.end, self._files.module(file, first), mapped.offset))
        else:
            self.space.unmap(mapped.start, mapped.end)

    def _end_of_image(self, mapped: MappingRecord) -> int | None:
        """None unless this is the first page of a PE file."""
        if mapped.offset:
            return None
        start, end = self._last_room
        begins_the_room = start == mapped.start and mapped.end < end and mapped.protection == _READ_WRITE_EXECUTE
        if identity := self._files.identity(mapped.file):
            is_the_first_page = mapped.end - mapped.start < identity.size and self._files.is_pe(mapped.file)
            return mapped.start + identity.size if is_the_first_page else None
        return end if begins_the_room else None
