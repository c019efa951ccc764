"""Finds frame-time files, and reads one with its plugin."""

import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from aps5conv.base.errors import PLUGIN_FAILURES, Error, explain_plugin
from aps5conv.model.capture import Capture
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.validity import InvalidCaptureError, check_frame_times
from aps5conv.reading.content import fetch
from aps5conv.reading.descriptors import FrameTimeSource
from aps5conv.reading.source import Source, TextRules
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins, context_for

_PLAIN_TEXT = TextRules()
_UNFINISHED = ".tmp"  # What a game that is killed leaves of a file that it was replacing.


class FrameFile(NamedTuple):
    path: Path
    kind: FrameTimeSource

    def runs(self, context: Context, data: bytes | None = None) -> list[FrameTimes]:
        """The runs in the file, or in this start of it."""
        source = Source(fetch(self.path) if data is None else data, str(self.path), context, rules=_PLAIN_TEXT)
        try:
            runs = list(self.kind.read(source, context_for(self.kind, context)))
            for run in runs:
                check_frame_times(run)
        except Error:
            raise
        except InvalidCaptureError as flaw:
            raise source.error(None, f"this file cannot be right: {flaw}", "take the run again") from None
        except PLUGIN_FAILURES as failure:
            problem = f"the frame-time plugin {self.kind.name} failed: {explain_plugin(failure)}"
            raise source.error(None, problem, "tell its author") from failure
        source._report(found_samples=bool(runs))
        return [
            replace(
                run,
                path=self.path,
                run=_key(run),
                runs_in_file=len(runs),
                is_in_doubt=run.is_in_doubt or source.is_cut_off,
            )
            for run in runs
        ]


def files_in(folders: Iterable[Path], plugins: Plugins) -> list[FrameFile]:
    """The frame-time files of the first folder that has any, in their plugins' order."""
    for folder in folders:
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            continue
        found = [
            FrameFile(folder / name, kind)
            for kind in plugins.all(FrameTimeSource)
            for name in names
            if _has_name(name, kind)
        ]
        if found:
            return found
    return []


def mention(files: Sequence[FrameFile], capture: Capture, context: Context) -> None:
    """Tell the user of frame times that were not asked for."""
    if files and not capture.origin.is_saved and not context.settings.frame_ms:
        context.note(f"{files[0].path} has frame times; --per-frame gives milliseconds a frame")


def here_and_above(folder: Path) -> Sequence[Path]:
    return folder, folder.parent if folder.name not in ("", "..") else folder / ".."


def given_file(path: Path, plugins: Plugins, context: Context) -> FrameFile:
    """The file of `--frame-times`, known by its content or else by its name."""
    if os.path.isdir(path):
        raise Error("this is a folder", "give --frame-times a file in it", path=path)
    source = Source(fetch(path), str(path), context, rules=_PLAIN_TEXT)
    kinds = plugins.all(FrameTimeSource)
    for kind in kinds:
        try:
            if kind.detect(source):
                return FrameFile(path, kind)
        except PLUGIN_FAILURES as failure:
            context.warn(f"the frame-time plugin {kind.name} failed to examine {path}: {explain_plugin(failure)}")
    for kind in kinds:
        if _has_name(path.name, kind):
            return FrameFile(path, kind)
    raise Error("this is no frame-time file", f"give one of {', '.join(kind.pattern for kind in kinds)}", path=path)


def _has_name(name: str, kind: FrameTimeSource) -> bool:
    # Most folders have no such file, and the pattern is then never compiled.
    fixed_start = kind.pattern.partition("*")[0].partition("?")[0].partition("[")[0]
    name = name.lower()
    return name.startswith(fixed_start) and fnmatchcase(name, kind.pattern) and not name.endswith(_UNFINISHED)


def _key(run: FrameTimes) -> str:
    """It stays the same while the file grows, and in a copy of the file."""
    return f"{zlib.crc32(repr((run.commit, run.spans[:3])).encode()):08x}"
