"""How far each frame-time file had got at each snapshot. Nothing else ties a capture's clock to the frames'.

`watch` keeps the marks beside the snapshots, as `{"version": 1, "marks": [{"seconds", "file", "size", "crc"}]}`.
Users keep these folders, so every version must stay readable.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aps5conv.base import limits
from aps5conv.base.errors import Error
from aps5conv.base.files import read_end, read_file, write_file

FILE_NAME = "frame-marks.json"
_VERSION = 1
_CHECKED_BYTES = 256


class Mark(NamedTuple):
    seconds: float
    file: str
    size: int
    crc: int
    """Of the last bytes before `size`. It shows that a file is still the one that was watched."""

    def fits(self, data: bytes) -> bool:
        checked = data[max(0, self.size - _CHECKED_BYTES) : self.size]
        return len(data) >= self.size and zlib.crc32(checked) == self.crc


def take_marks(paths: Iterable[Path], seconds: float) -> Iterator[Mark]:
    for path in paths:
        try:
            size, end = read_end(path, _CHECKED_BYTES)
        except OSError:  # The game has it locked, and the next rewrite will do.
            continue
        yield Mark(round(seconds, 3), path.name, size, zlib.crc32(end))


def save_marks(marks: Sequence[Mark], folder: Path) -> None:
    document = {"version": _VERSION, "marks": [mark._asdict() for mark in marks]}
    write_file(folder / FILE_NAME, [json.dumps(document).encode(), b"\n"])


def load_marks(folder: Path) -> list[Mark]:
    path = folder / FILE_NAME
    try:
        document = json.loads(read_file(path, limits.INPUT_BYTES))
        if document["version"] > _VERSION:
            raise Error("a newer aps5conv wrote this file", "upgrade aps5conv", path=path)
        return [
            Mark(float(mark["seconds"]), str(mark["file"]), int(mark["size"]), int(mark["crc"]))
            for mark in document["marks"]
        ]
    except FileNotFoundError:
        return []
    except (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise Error(
            "this file is damaged", "delete it, and frames are lined up by the run's start", path=path
        ) from None
