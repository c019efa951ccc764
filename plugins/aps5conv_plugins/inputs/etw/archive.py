"""The traces in a file, which may be a zip archive such as PerfView makes."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from aps5conv.api import Source

_ZIP = b"PK\x03\x04"
_END_RECORD, _LONGEST_END_RECORD = b"PK\x05\x06", 22 + 0xFFFF  # With its comment.
_LOCAL_HEADER = struct.Struct("<6xHH16xHH")  # Flags, method, and the lengths of the name and the extra field.
_ENCRYPTED = 1
_CHUNK = 1 << 16
_ZIP_FAILURES = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError, struct.error)


class Member(NamedTuple):
    name: str
    file: IO[bytes]
    size: int | None


def holds_a_trace(source: Source) -> bool:
    """For a file that begins as a zip archive does."""
    with source.stream() as file:
        if archive := _opened(file):
            return any(map(_is_a_trace, archive.namelist()))
        return _is_a_trace(_first_entry(file).filename)


@contextmanager
def members_of(file: IO[bytes], source: Source) -> Iterator[Iterator[Member]]:
    """Each is to be read before the next is asked for."""
    if not source.start.startswith(_ZIP):
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        yield iter([Member(source.name, file, size)])
        return
    try:
        archive = _opened(file)
        if archive and _follows_another(archive, file):
            raise source.error(None, "it holds several zip archives, end to end", "give each as a file of its own")
        yield _listed(archive, source) if archive else _first_alone(file, source)
    except _ZIP_FAILURES as failure:
        raise source.error(None, f"the zip archive is damaged ({failure})", "copy the file again") from None


def _opened(file: IO[bytes]) -> zipfile.ZipFile | None:
    try:
        return zipfile.ZipFile(file)
    except _ZIP_FAILURES:
        return None


def _follows_another(archive: zipfile.ZipFile, file: IO[bytes]) -> bool:
    """zipfile finds the last archive in a file, and passes over what comes before it."""
    start = min((entry.header_offset for entry in archive.infolist()), default=0)
    before = file.seek(max(0, start - _LONGEST_END_RECORD))
    return _END_RECORD in file.read(max(0, start - before))


def _is_a_trace(name: str) -> bool:
    return name.lower().endswith(".etl") and not name.startswith("__MACOSX/")


def _listed(archive: zipfile.ZipFile, source: Source) -> Iterator[Member]:
    for entry in archive.infolist():
        if _is_a_trace(entry.filename):
            _check_method(entry, source)
            with archive.open(entry) as file:
                yield Member(entry.filename, file, entry.file_size)


def _first_alone(file: IO[bytes], source: Source) -> Iterator[Member]:
    """An archive that is cut off has lost its list of files, without which zipfile reads nothing."""
    entry = _first_entry(file)
    _check_method(entry, source)
    source.cut_off(None)
    is_stored = entry.compress_type == zipfile.ZIP_STORED
    yield Member(entry.filename, file if is_stored else io.BufferedReader(_Inflated(file)), None)


def _first_entry(file: IO[bytes]) -> zipfile.ZipInfo:
    """Leaves the file at the entry's data."""
    file.seek(0)
    header = file.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size, b"\0")
    flags, method, name_size, extra_size = _LOCAL_HEADER.unpack(header)
    entry = zipfile.ZipInfo(file.read(name_size).decode(errors="replace"))
    entry.flag_bits, entry.compress_type = flags, method
    file.read(extra_size)
    return entry


def _check_method(entry: zipfile.ZipInfo, source: Source) -> None:
    if entry.flag_bits & _ENCRYPTED:
        raise source.error(None, f"{entry.filename} in it is encrypted", "unpack it first")
    # zipfile expands bzip2 and LZMA without a bound, and lacks the Deflate64 that Explorer uses for large files.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        problem = f"{entry.filename} in it is packed by zip's method {entry.compress_type}, and not by deflate"
        raise source.error(None, problem, "unpack it first")


class _Inflated(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._inflater = file, zlib.decompressobj(-zlib.MAX_WBITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(_CHUNK)
            plain = self._inflater.decompress(packed, len(buffer))
            if plain or not packed:
                buffer[: len(plain)] = plain
                return len(plain)
        return 0
