"""Saves each complete rewrite of a live capture as a snapshot."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from aps5conv.base import limits
from aps5conv.base.errors import Error, cannot_write
from aps5conv.base.files import read_file, write_file
from aps5conv.model import samples
from aps5conv.model.capture import Capture
from aps5conv.reading.frames.files import files_in, here_and_above
from aps5conv.reading.frames.marks import Mark, save_marks, take_marks
from aps5conv.reading.read import read_source, source_for
from aps5conv.reading.snapshot_names import list_snapshots, snapshot_name
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins

# How long a file that does not prove itself whole must stay unchanged. Samplers rewrite every 20 seconds.
PATIENCE_SECONDS = 5.0
_STALE_SECONDS = 30.0


class _Version(NamedTuple):
    """What changes when a file is rewritten."""

    inode: int
    size: int
    modified_ns: int


class Watcher:
    """Call `poll` a few times a second.

    The file is opened only just after a rewrite has ended, when the next is furthest off, and closed at once:
    on Windows an open file can block the sampler's rename.
    """

    def __init__(self, capture: Path, folder: Path, plugins: Plugins, context: Context) -> None:
        if os.path.isdir(capture):
            raise Error("this is a folder", "give the file that the sampler rewrites", path=capture)
        if "*" in capture.name and not os.path.exists(capture):
            raise Error("watch takes no wildcard", "give the file that the sampler rewrites", path=capture)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            trial = folder / f"{os.getpid()}.trial"  # By the first snapshot, the game would have started.
            trial.touch()
            trial.unlink()
        except OSError as failure:
            raise cannot_write(failure, folder, "--into") from None
        if list_snapshots(folder):
            raise Error("the folder holds snapshots of another watch", "choose an empty folder for --into", path=folder)
        self._capture, self._folder, self._plugins, self._context = capture, folder, plugins, context
        self._version = self._stat()
        if self._version and time.time() - self._version.modified_ns / 1e9 > _STALE_SECONDS:
            context.note(f"{capture} is left over from an earlier run, and is not saved")
        else:
            self._version = None
        self._seen_at = 0.0
        self._was_replaced = False
        """Whether the last change was a rename, which leaves no file half written."""
        self._next_look: float | None = None
        self._saved = b""
        self._writer_marks_its_end = False
        self._marks = list(take_marks(self._frame_files(), 0.0))
        self._marks_at_rewrite: list[Mark] = []

    def poll(self, now: float) -> Path | None:
        """Look at the file, `now` seconds after watching began. Returns the snapshot that this saved, if any."""
        version = self._stat()
        if version != self._version:
            self._was_replaced = bool(version and self._version and version.inode != self._version.inode)
            self._version, self._seen_at = version, now
            self._next_look = now if version else None
            self._marks_at_rewrite = list(take_marks(self._frame_files(), now))
            return None
        if self._next_look is None or now < self._next_look:
            return None
        try:
            data = read_file(self._capture, limits.INPUT_BYTES)
        except OSError:  # The sampler has it open, or is replacing it.
            return None
        if self._stat() != version:
            return None
        problem = None
        try:
            is_surely_whole = self._is_surely_whole(data)
        except Error as failure:
            is_surely_whole, problem = False, failure
        patient_until = self._seen_at + PATIENCE_SECONDS
        self._next_look = None
        if not is_surely_whole and now < patient_until:
            self._next_look = patient_until
        elif problem:
            self._context.warn(f"a version of the capture is not saved: {problem}")
        elif data != self._saved:
            return self._save(data)
        return None

    def never_seen(self) -> list[Path]:
        """The files that the user named, and that were of no use because they were not there."""
        unused = [] if self._saved else [self._capture]
        if (given := self._context.settings.frame_times) and not self._marks:
            unused.append(given)
        return [path for path in unused if not os.path.exists(path)]

    def _frame_files(self) -> list[Path]:
        if given := self._context.settings.frame_times:
            return [given]
        folders = [*here_and_above(self._capture.parent), Path(os.environ.get("APS5_TRACE_DIR", "."))]
        return [file.path for file in files_in(folders, self._plugins) if not file.kind.is_excerpt]

    def _stat(self) -> _Version | None:
        try:
            status = os.stat(self._capture)
        except OSError:
            return None
        return _Version(status.st_ino, status.st_size, status.st_mtime_ns)

    def _is_surely_whole(self, data: bytes) -> bool:
        """False if it cannot be known. A file that is surely not whole is an error."""
        quiet = self._context._silenced()
        source = source_for(data, self._capture, self._plugins, quiet)
        capture = read_source(source, self._plugins, quiet)
        ending = capture.origin.ending or _ending_by_counts(capture)
        lacks_its_mark = ending == "short" or (ending == "unmarked" and self._writer_marks_its_end)
        if source.is_cut_off or source._stops_within_a_line() or lacks_its_mark:
            raise Error(f"{self._capture} is cut off")
        if ending == "whole":
            self._writer_marks_its_end = True
        return ending == "whole" or (ending == "unknown" and self._was_replaced)

    def _save(self, data: bytes) -> Path:
        path = self._folder / snapshot_name(self._seen_at)
        try:
            write_file(path, [data])
            if self._marks_at_rewrite:
                self._marks += self._marks_at_rewrite
                save_marks(self._marks, self._folder)
        except OSError as failure:
            raise cannot_write(failure, path, "--into") from None
        self._saved = data
        return path


def _ending_by_counts(capture: Capture) -> str:
    if capture.is_flat:
        adds_up = not any(map(samples.unlisted, capture.threads))
    else:
        adds_up = max(thread.total for thread in capture.threads) >= (capture.sampling.attempts or 0)
    return "whole" if adds_up else "unknown"
