"""A module's bytes. Most of a MinGW module is DWARF, which most runs never look at, and so do not read."""

import io
from pathlib import Path
from typing import Protocol

from aps5conv.base import limits
from aps5conv.base.errors import Error, explain
from aps5conv.base.files import read_file


class FileBytes(Protocol):
    """As much of `bytes` as headers and sections are read with. Slices have no step."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> bytes: ...


class OpenFile:
    """Each slice is read when it is asked for."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._size = file, file.seek(0, io.SEEK_END)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> bytes:
        start, stop, _ = part.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(0, stop - start))


class FileWithGap:
    """A file that was read but for one stretch.

    Whoever looks into the gap has the file read again, and all the rest of it must be as it was. So the code and the
    symbols are always the bytes that the gate checked.
    """

    def __init__(self, path: Path, file: FileBytes, gap: range) -> None:
        self._path, self._gap = path, gap
        self._before, self._after = file[: gap.start], file[gap.stop :]
        self._size = gap.stop + len(self._after)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> bytes:
        start, stop, _ = part.indices(self._size)
        if start >= self._gap.stop:
            return self._after[start - self._gap.stop : max(start, stop) - self._gap.stop]
        if stop > self._gap.start:
            self._fill()
        return self._before[start:stop]

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        """A pickle must not depend on the file."""
        return bytes, (self[:],)

    def _fill(self) -> None:
        try:
            whole = read_file(self._path, limits.MODULE_BYTES)
        except OSError as failure:
            raise Error(f"{self._path} can no longer be read: {explain(failure)}", "convert again") from None
        if len(whole) != self._size or not whole.startswith(self._before) or not whole.endswith(self._after):
            raise Error(f"{self._path} has changed since this conversion began", "convert again")
        self._before, self._gap, self._after = whole, range(self._size, self._size), b""
