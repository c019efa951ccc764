"""A run folder: one that holds a capture, and perhaps its binaries, its frame times and its snapshots."""

import os
from collections.abc import Callable
from pathlib import Path

from aps5conv.base.errors import Error
from aps5conv.base.files import read_start
from aps5conv.base.text import listed
from aps5conv.model.capture import Capture
from aps5conv.reading.content import binary_kind
from aps5conv.reading.frames.files import files_in
from aps5conv.reading.read import has_a_header, input_suffixes, read_path, starts_a_recording
from aps5conv.reading.snapshot_names import Snapshots, list_snapshots
from aps5conv.reading.snapshots import with_last_copy
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins

_START_BYTES = 4096
_REPLACED = ".old"  # What a recorder renames its previous file to.
# A game's folder may hold gigabytes, so only a few small files are read whole on the chance that they are captures.
_MOST_FILES_TO_TRY = 50
_LARGEST_FILE_TO_TRY = 64 << 20


def _entries_of(folder: Path, wanted: Callable[[Path], bool]) -> list[Path]:
    """Empty if the folder cannot be listed."""
    try:
        return [path for path in (folder / name for name in sorted(os.listdir(folder))) if wanted(path)]
    except OSError:
        return []


def named_as_captures(folder: Path, plugins: Plugins) -> list[Path]:
    """The files that have an input's own suffix."""
    suffixes = tuple(filter(None, input_suffixes(plugins)))
    return _entries_of(folder, lambda path: path.name.lower().endswith(suffixes) and os.path.isfile(path))


def capture_in(folder: Path, plugins: Plugins, context: Context) -> Path:
    """The one file with an input's own suffix, else with a header, else a recording, else one that can be read."""
    files = _entries_of(folder, os.path.isfile)
    quiet = context._silenced()
    found = named_as_captures(folder, plugins)
    if not found:
        found = [path for path in files if _has_a_header(path, plugins, quiet)]
    if not found:
        found = [path for path in files if _is_a_recording(path, plugins) and path.suffix != _REPLACED]
    if not found:
        found = _readable(files[:_MOST_FILES_TO_TRY], plugins, quiet)
    if not found:
        raise Error(
            "this folder holds no capture", "give a run's folder, or one that aps5conv watch filled", path=folder
        )
    if len(found) == 2:
        found = _without_a_flat_twin(found, plugins, quiet)
    if len(found) > 1:
        names = listed([path.name for path in found])
        raise Error(f"this folder holds several captures: {names}", "give the one that you want", path=folder)
    return found[0]


def snapshots_of(capture: Path, plugins: Plugins, context: Context) -> tuple[Path, Snapshots] | None:
    """The folder beside a capture that `watch` filled with copies of it, and those together with the capture."""
    strangers = []
    for folder in _entries_of(capture.parent, os.path.isdir):
        if os.access(folder, os.R_OK) and (snapshots := list_snapshots(folder)):
            series = with_last_copy(snapshots, capture, plugins, context)
            if series is not None:
                return (folder, series) if series else None
            strangers.append(str(folder))
    if strangers:
        context.note(
            f"{capture} is no later copy of the snapshots in {listed(strangers)}; to read those, give their folder"
        )
    return None


def _without_a_flat_twin(pair: list[Path], plugins: Plugins, context: Context) -> list[Path]:
    """A sampler may write the same samples twice, with stacks and without."""
    captures = {path: _try_to_read(path, plugins, context) for path in pair}
    for path, other in (pair, reversed(pair)):
        flat, with_stacks = captures[path], captures[other]
        # If their totals differ, one is left from another run.
        if flat and with_stacks and flat.is_flat and other in flat.origin.twins and flat.total == with_stacks.total:
            return [other]
    return pair


def _has_a_header(path: Path, plugins: Plugins, context: Context) -> bool:
    try:
        return has_a_header(read_start(path, _START_BYTES), path, plugins, context)
    except (OSError, Error):
        return False


def _is_a_recording(path: Path, plugins: Plugins) -> bool:
    try:
        return starts_a_recording(read_start(path, _START_BYTES), plugins)
    except OSError:
        return False


def _readable(files: list[Path], plugins: Plugins, context: Context) -> list[Path]:
    """Not a frame-time file that is a trace too, and not what we made of a capture that lies beside it."""
    frame_files = {file.path for file in files_in({path.parent for path in files}, plugins)}
    captures: list[Path] = []
    ours: list[Path] = []
    for path in files:
        if path not in frame_files:
            capture = _try_to_read(path, plugins, context)
            if capture and capture.total:
                (ours if capture.origin.is_saved else captures).append(path)
    return captures or ours


def _try_to_read(path: Path, plugins: Plugins, context: Context) -> Capture | None:
    try:
        if os.path.getsize(path) > _LARGEST_FILE_TO_TRY or binary_kind(read_start(path, _START_BYTES)):
            return None
        return read_path(path, plugins, context)
    except (OSError, Error):
        return None
