"""The table cache: what a symbol source worked out from large files, kept for later runs.

An entry is one file, which is replaced whole, so that runs side by side need no lock:

    aps5conv table 1\\n    SHA-256 of the key and the JSON    JSON

The key is a SHA-256 of all that the value came from, and the file's name is a hash of the key. So a changed input
finds no entry, and only someone who has the inputs can write one that is believed.
"""

import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from aps5conv.base.files import read_file

T = TypeVar("T")

SIZE_CAP = 1 << 30
MOST_ENTRIES = 1000  # Each write looks at them all.
LARGEST_ENTRY = 256 << 20
# Smaller inputs are read about as quickly as their entry is found.
SMALLEST_INPUT = 1 << 20

_VARIABLE = "APS5CONV_TABLE_CACHE"
_HEADER = b"aps5conv table 1\n"
_CHECKSUM_BYTES = 32
_OUR_FILE = re.compile(r"[0-9a-f]{32}\.table(?P<unfinished>\.[0-9a-f]{12})?")
_ABANDONED_SECONDS = 60 * 60
_IMPORTED_AT = time.time()


class CacheEntry:
    """The place of one JSON value in the table cache. A cache that is off, damaged or unwritable raises nothing.

    `inputs` are all that the value depends on, files' contents above all. They must differ for each value, so one
    of them should say which this is. Under 1 MiB of them nothing is kept, unless the work is `slow_at_any_size`, as
    starting a program is.
    `code` names the modules that work it out, whose text counts as input. For a package that is its `__init__.py`.
    """

    def __init__(self, *, inputs: Sequence[bytes], code: Sequence[str], slow_at_any_size: bool = False) -> None:
        self._path: Path | None = None
        is_worth_keeping = slow_at_any_size or sum(map(len, inputs)) >= SMALLEST_INPUT
        if is_worth_keeping and (folder := _folder()):
            with suppress(OSError, ImportError, ValueError):  # Without the code's text, a change would go unseen.
                self._key = _digest([*map(_text_of_module, code), *inputs])
                self._path = folder / f"{_digest([self._key]).hex()[:32]}.table"

    def read(self, parse: Callable[[Any], T]) -> T | None:
        """What `parse` makes of the value. None if there is none, or if `parse` raises."""
        if self._path is None:
            return None
        import json

        try:
            if not _is_users_own_file(self._path):
                return None
            data = read_file(self._path, LARGEST_ENTRY)
            text = data[len(_HEADER) + _CHECKSUM_BYTES :]
            if not data.startswith(_HEADER + _digest([self._key, text])):
                return None
            value = parse(json.loads(text))
        except Exception:  # Whatever is wrong with an entry, the cure is to work it out again.
            return None
        with suppress(OSError):
            os.utime(self._path)
        return value

    def write(self, value: object) -> None:
        """Give only a whole answer: later runs take it in place of the work, and of the work's warnings."""
        if self._path is None:
            return
        import json

        text = json.dumps(value, separators=(",", ":")).encode()
        data = _HEADER + _digest([self._key, text]) + text
        if len(data) <= LARGEST_ENTRY:
            with suppress(OSError):
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                _make_room(self._path, len(data))
                _write_privately(self._path, data)


def _folder() -> Path | None:
    if chosen := os.environ.get(_VARIABLE, "").strip():
        return None if chosen.lower() == "off" else Path(chosen)
    from platformdirs import user_cache_path

    try:
        return user_cache_path("aps5conv", appauthor=False) / "tables"
    except Exception:  # The user has no home, which each system reports in its own way.
        return None


def _digest(parts: Iterable[bytes]) -> bytes:
    import hashlib

    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.digest()


def _text_of_module(name: str) -> bytes:
    """Without importing it. A version number would not do: it stays the same from commit to commit."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise FileNotFoundError(name)
    if name in sys.modules and _IMPORTED_AT < os.path.getmtime(spec.origin) <= time.time():
        raise ValueError(f"{name} has changed since this program began, which may still run its old code")
    return Path(spec.origin).read_bytes()


def _is_users_own_file(path: Path) -> bool:
    status = path.lstat()
    return stat.S_ISREG(status.st_mode) and (sys.platform == "win32" or status.st_uid == os.geteuid())


def _write_privately(path: Path, data: bytes) -> None:
    """tempfile would do, but on Windows it tries name after name in a folder that cannot be written."""
    unfinished = path.with_name(f"{path.name}.{os.urandom(6).hex()}")
    try:
        with open(unfinished, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
        os.replace(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def _make_room(path: Path, size: int) -> None:
    """Delete the least recently used entries that do not fit under the caps beside this one."""
    count, total = 1, size
    for _, other_size, other in sorted(_entries(path.parent), reverse=True):
        if other != path.name:
            count += 1
            total += other_size
            if count > MOST_ENTRIES or total > SIZE_CAP:
                with suppress(OSError):
                    path.with_name(other).unlink()


def _entries(folder: Path) -> Iterator[tuple[float, int, str]]:
    """When each was used, its size and its name. What a run left unfinished when it was killed is deleted."""
    for file in list(os.scandir(folder)):
        if ours := _OUR_FILE.fullmatch(file.name):
            with suppress(OSError):  # Another run has just deleted it.
                status = file.stat(follow_symlinks=False)
                if not ours["unfinished"]:
                    yield status.st_mtime, status.st_size, file.name
                elif time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    os.unlink(file)
