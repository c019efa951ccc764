"""The files that a recording's processes mapped, and the evidence for which build each was."""

import os
import re
import struct
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from mmap import ACCESS_READ, mmap
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from aps5conv.api import CaptureBuilder, Identity, Module, Source, read_identity

_WINDOWS_MODULE = re.compile(r"\.(?:exe|dll|drv|sys|ocx|acm|ax|cpl)$", re.I)
# A package manager never writes over a file. Its ctime says nothing, since each of perf's links to it moves that.
_SYSTEM_FOLDERS = ("/usr/lib/", "/usr/lib64/", "/usr/bin/", "/lib/", "/lib64/")
_SECONDS_TO_FINISH = 10
"""What perf may take, after the last sample, to read build ids and close its file."""
_GET_GENERATION = 0x80087601  # FS_IOC_GETVERSION


class File(NamedTuple):
    path: str
    inode: int = 0
    generation: int = 0
    build_id: str = ""
    """If the mapping's own record has it."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Files:
    def __init__(self, builder: CaptureBuilder, source: Source) -> None:
        self._builder = builder
        self._written_at = os.path.getmtime(source.path) if source.path else None
        self._modules: dict[tuple[File, Module], int] = {}
        """By a file and how its addresses count."""
        self._first_mapped_s: dict[File, float] = {}
        self.now_s = 0.0
        """How far the recording has been replayed."""
        self.identity = cache(self._identity_if_unchanged)

    def image(self, file: File) -> int:
        """The module for a PE file as Wine lays it out, whose addresses are RVAs."""
        return self._index(file, Module(file.name))

    def module(self, file: File, code_mapping: tuple[int, int]) -> int:
        """The module for any other file, whose addresses are offsets in it."""
        return self._index(file, Module(file.name).as_recorded(addresses="file offset", code_mapping=code_mapping))

    def _index(self, file: File, as_mapped: Module) -> int:
        if (file, as_mapped) not in self._modules:
            self._modules[file, as_mapped] = self._builder.separate_module(Module(file.name))
            self._first_mapped_s.setdefault(file, self.now_s)
        return self._modules[file, as_mapped]

    def is_pe(self, file: File) -> bool:
        """As far as its name tells, unless it is still there."""
        if self.identity(file):
            with suppress(OSError), open(file.path, "rb") as content:
                return content.read(2) == b"MZ"
        return bool(_WINDOWS_MODULE.search(file.path))

    def replaced_while_recording(self, build_ids: Mapping[str, set[str]], end_s: float) -> list[str]:
        """The paths that held a newer file than the one that ran by the time that perf stopped, and read build ids.

        This can be told only on the machine that recorded. `end_s` is the time of the last sample.
        """
        if self._written_at is None:
            return []
        began_by = self._written_at - end_s  # Or earlier, by the time that perf took to finish.
        by_path: dict[str, list[File]] = defaultdict(list)
        for file, _ in self._modules:
            if file.inode:
                by_path[file.path].append(file)
        replaced, end = [], self._written_at
        for path, files in by_path.items():
            noted = build_ids.get(path, set())
            is_another_file = bool(noted) and _is_a_newcomer(files, began_by - _SECONDS_TO_FINISH, end)
            is_overwritten = any(_was_written_to(file, began_by + self._first_mapped_s[file], end) for file in files)
            if (is_another_file or is_overwritten) and not _came_after_perf_read(path, noted):
                replaced.append(path)
        return replaced

    def identified(
        self, modules: Sequence[Module], build_ids: Mapping[str, set[str]], replaced: Collection[str]
    ) -> list[Module]:
        """The capture's modules, with all that is known once the whole recording is read."""
        files_at = Counter(path for path, _, _, _ in {file for file, _ in self._modules if file.inode})
        namesakes = Counter(file.name for file, _ in self._modules)
        modules = list(modules)
        for (file, as_mapped), index in self._modules.items():
            # perf reads these ids when it stops, from whatever file then has the path.
            listed = set() if file.path in replaced else build_ids.get(file.path, set())
            is_sure = len(listed) == 1 and (files_at[file.path] <= 1 or self.identity(file))
            build_id = file.build_id or (min(listed) if is_sure else "")
            is_image = as_mapped.addresses == "rva"
            if is_image or _WINDOWS_MODULE.search(file.path):  # What perf calls their build id is their PDB's.
                build_id = ""
            identity = None if build_id or file.path in replaced else self.identity(file)
            module = modules[index]._replace(records=(identity,) if identity else ())
            if identity and not identity.is_strong and namesakes[file.name] > 1:  # Its size may fit the other too.
                with suppress(OSError):
                    module = module._replace(checksum=zlib.crc32(Path(file.path).read_bytes()))
            modules[index] = module.as_recorded(
                build_id=build_id, path=file.path, addresses=as_mapped.addresses, code_mapping=as_mapped.code_mapping
            )
        return modules

    def _identity_if_unchanged(self, file: File) -> Identity | None:
        """The file's own, if it is the very inode that was mapped, and has not changed since the recording."""
        if sys.platform != "linux" or self._written_at is None or not file.inode:
            return None
        try:
            status = os.stat(file.path)
        except OSError:
            return None
        changed_at = status.st_mtime if file.path.startswith(_SYSTEM_FOLDERS) else status.st_ctime
        if changed_at > self._written_at or not _is_the_inode(file, status):
            return None
        return read_identity(Path(file.path))


def _is_a_newcomer(mapped: Sequence[File], start: float, end: float) -> bool:
    """Whether the file now at their path is none of these, and came between those times."""
    with suppress(OSError):
        status = os.stat(mapped[0].path)
        is_from_then = S_ISREG(status.st_mode) and start <= status.st_mtime <= end
        return is_from_then and not any(_is_the_inode(file, status) for file in mapped)
    return False


def _came_after_perf_read(path: str, build_ids: set[str]) -> bool:
    """Whether perf noted an id that the ELF file now there lacks. patchelf may have moved its note anywhere."""
    with suppress(OSError, ValueError), open(path, "rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        if build_ids and content[:4] == b"\x7fELF":
            return all(content.find(bytes.fromhex(build_id).rstrip(b"\0")) < 0 for build_id in build_ids)
    return False


def _was_written_to(file: File, start: float, end: float) -> bool:
    """Whether that very inode was written to between those times, as by `cp`. A JIT's dump does not count."""
    with suppress(OSError):
        status = os.stat(file.path)
        return start < status.st_mtime <= end and _is_the_inode(file, status) and bool(read_identity(Path(file.path)))
    return False


def _is_the_inode(file: File, status: os.stat_result) -> bool:
    if status.st_ino != file.inode or not S_ISREG(status.st_mode):
        return False
    return not file.generation or _generation(file.path) in (None, file.generation)


def _generation(path: str) -> int | None:
    """A linker's new file often gets the inode of the one that it deleted, and only this number differs."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), open(path, "rb") as file:
            generation: int = struct.unpack("<I4x", fcntl.ioctl(file, _GET_GENERATION, bytes(8)))[0]
            return generation
    return None
