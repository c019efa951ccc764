"""The symbol cache: a symbol store, and beside it a note of each file that we wrote and each miss.

The folder may be shared with a debugger, so only a file with a note is ever evicted. The notes are one small file
each, so that runs side by side need no lock. Users keep this folder: its layout must stay readable.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path

from aps5conv.api import write_file
from aps5conv_plugins.locators.stores.local import path_in

SIZE_CAP = 4 << 30
MISS_SECONDS = 24 * 60 * 60


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._written = root / ".aps5conv" / "written"
        self.misses = root / ".aps5conv" / "misses"

    def store(self, store_path: str, data: bytes) -> None:
        relative = path_in(self.root, store_path)
        path = self.root / relative
        for folder in (path.parent, self._written):
            folder.mkdir(parents=True, exist_ok=True)
        write_file(path, [data])
        note = {"path": relative, "size": len(data), "mtime_ns": path.stat().st_mtime_ns}
        write_file(self._written / _digest(store_path), [json.dumps(note).encode()])

    def mark_used(self, store_path: str) -> None:
        with suppress(OSError):
            os.utime(self._written / _digest(store_path))

    def remember_miss(self, url: str) -> None:
        with suppress(OSError):
            self.misses.mkdir(parents=True, exist_ok=True)
            (self.misses / _digest(url)).touch()

    def missed_lately(self, url: str) -> bool:
        return _age(self.misses / _digest(url)) < MISS_SECONDS

    def forget_old_misses(self) -> None:
        with suppress(OSError):
            for miss in self.misses.glob("*"):
                if _age(miss) >= MISS_SECONDS:
                    miss.unlink(missing_ok=True)

    def evict(self, keep: set[str]) -> None:
        """Delete our least recently used files, apart from `keep`, until the rest are within the cap."""
        ours = []
        for note in sorted(self._written.glob("*"), key=_age, reverse=True):
            if found := self._read_note(note):
                ours.append((note, *found))
        total = sum(size for _, _, size in ours)
        notes_to_keep = set(map(_digest, keep))
        for note, relative, size in ours:
            if total > SIZE_CAP and note.name not in notes_to_keep:
                path = self.root / relative
                with suppress(OSError):
                    path.unlink()
                    total -= size
                    note.unlink()
                    path.parent.rmdir()
                    path.parent.parent.rmdir()

    def _read_note(self, note: Path) -> tuple[str, int] | None:
        """The path and size of the note's file, if it is in the cache and still as we wrote it."""
        try:
            fields = json.loads(note.read_bytes())
            path = self.root / fields["path"]
            status = path.stat()
            is_unchanged = (status.st_size, status.st_mtime_ns) == (fields["size"], fields["mtime_ns"])
            if is_unchanged and path.resolve().is_relative_to(self.root.resolve()):
                return fields["path"], status.st_size
            return None
        except (OSError, ValueError, LookupError, TypeError):
            return None


def _digest(text: str) -> str:
    return hashlib.sha256(text.lower().encode()).hexdigest()[:32]


def _age(path: Path) -> float:
    try:
        return abs(time.time() - path.stat().st_mtime)
    except OSError:
        return float("inf")
