"""Saves each complete rewrite of a live capture as a snapshot."""

import os
import time
from enum import Enum
from pathlib import Path

from aps5conv import limits
from aps5conv.captures.read import read_source
from aps5conv.captures.snapshots import list_snapshots, snapshot_name
from aps5conv.context import Context, Reporter
from aps5conv.errors import Error, explain
from aps5conv.files import read_file, write_file
from aps5conv.model.module import NO_MODULE
from aps5conv.reading.source import Source
from aps5conv.registry import Registry

# How long a file that does not prove itself whole must stay unchanged. Samplers rewrite every 20 seconds.
PATIENCE_SECONDS = 5.0
_STALE_SECONDS = 30.0


class _State(Enum):
    WHOLE = 1
    DOUBTFUL = 2
    BROKEN = 3


class Watcher:
    """Call `poll` a few times a second.

    The file is opened only just after a rewrite has ended, when the next is furthest off, and closed at once:
    on Windows an open file can block the sampler's rename.
    """

    def __init__(self, capture: Path, folder: Path, registry: Registry, context: Context) -> None:
        if os.path.isdir(capture):
            raise Error("this is a folder", "give the file that the sampler rewrites", path=capture)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as failure:
            raise Error(f"cannot make the folder: {explain(failure)}", "choose another --into", path=folder) from None
        if list_snapshots(folder):
            raise Error("the folder holds snapshots of another watch", "choose an empty folder for --into", path=folder)
        self._capture, self._folder, self._registry, self._context = capture, folder, registry, context
        self._version = self._stat()
        if self._version and time.time() - self._version[2] / 1e9 > _STALE_SECONDS:
            context.note(f"{capture} is left over from an earlier run, and is not saved")
        else:
            self._version = None
        self._seen_at = 0.0
        self._was_replaced = False
        self._next_look: float | None = None
        self._saved = b""
        self._lists_modules = False

    def poll(self, now: float) -> Path | None:
        """Look at the file, `now` seconds after watching began. Returns the snapshot that this saved, if any."""
        version = self._stat()
        if version != self._version:
            self._was_replaced = bool(version and self._version and version[0] != self._version[0])
            self._version, self._seen_at, self._next_look = version, now, now if version else None
            return None
        if self._next_look is None or now < self._next_look:
            return None
        try:
            data = read_file(self._capture, limits.INPUT_BYTES)
        except OSError:  # The sampler has it open, or is replacing it.
            return None
        if self._stat() != version:
            return None
        state, problem = self._judge(data)
        patient_until = self._seen_at + PATIENCE_SECONDS
        self._next_look = None
        if state is not _State.WHOLE and now < patient_until:
            self._next_look = patient_until
        elif state is _State.BROKEN:
            self._context.warn(f"a version of the capture is not saved: {problem}")
        elif data != self._saved:
            return self._save(data)
        return None

    def _stat(self) -> tuple[int, int, int] | None:
        try:
            status = os.stat(self._capture)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _judge(self, data: bytes) -> tuple[_State, str]:
        quiet = Context(settings=self._context.settings, _reporter=Reporter(lambda level, text: None))
        cut_off = f"{self._capture} is cut off"
        try:
            source = Source(data, str(self._capture), quiet)
            capture = read_source(source, self._registry, quiet)
        except Error as failure:
            return _State.BROKEN, str(failure)
        if source.is_cut_off or not source.data.rstrip(b"\0").endswith(b"\n"):
            return _State.BROKEN, cut_off
        if not capture.is_flat:
            adds_up = max(thread.total for thread in capture.threads) >= (capture.sampling.attempts or 0)
            return _State.WHOLE if adds_up or self._was_replaced else _State.DOUBTFUL, ""
        # A flat file ends with its module lines, if the sampler is new enough to write them.
        recorded = [bool(module.records) for module in capture.modules if module.name != NO_MODULE]
        if recorded and all(recorded):
            self._lists_modules = True
            return _State.WHOLE, ""
        return _State.BROKEN if self._lists_modules or any(recorded) else _State.DOUBTFUL, cut_off

    def _save(self, data: bytes) -> Path:
        path = self._folder / snapshot_name(self._seen_at)
        try:
            write_file(path, [data])
        except OSError as failure:
            raise Error(
                f"cannot write: {explain(failure)}", "free some space, or choose another --into", path=path
            ) from None
        self._saved = data
        return path
