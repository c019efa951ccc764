"""Where a recording says that a module was, and where perf keeps its copy."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from aps5conv.api import Context, Wanted
from aps5conv_plugins.locators.folders import Folders

# A recording may be anyone's, so it must not lead to another machine, as `\\host\share` or `\??\UNC` would.
_LOCAL_PATH = re.compile(r"(?P<drive>[A-Za-z]:)?[\\/](?P<rest>[^\\/?\0][^\0]*)")


def find(folders: Folders, wanted: Wanted, context: Context) -> Iterator[Path]:
    if place := _LOCAL_PATH.fullmatch(wanted.loaded_from):
        relative = place["rest"].replace("\\", "/")
        yield from (root / relative for root in _roots(place["drive"], wanted) if ":" not in relative)
        if root := context.settings.system_root:
            yield from _below(root, relative, folders)
    for entry in entries_of_perf(wanted, context):
        yield from filter(os.path.isfile, (entry / "elf", entry / "vdso", entry))


def entries_of_perf(wanted: Wanted, context: Context) -> Iterator[Path]:
    """The folders in which perf and its archives keep a module, and its debug file."""
    if build_id := wanted.build_id:
        for cache in (*context.settings.libs, Path(os.path.expanduser("~/.debug"))):
            yield cache / ".build-id" / build_id[:2] / build_id[2:]


def _roots(drive: str | None, wanted: Wanted) -> list[Path]:
    """ETW names volumes by their number, so the letter may not be known."""
    if sys.platform != "win32":
        return [Path("/")]
    here = [Path(os.path.abspath(folder)).drive for folder in (*wanted.near, Path())]
    drives = [drive] if drive else [os.environ.get("SYSTEMDRIVE", "C:"), *here]
    return [Path(f"{each}/") for each in dict.fromkeys(drives) if each.endswith(":")]


def _below(root: Path, relative: str, folders: Folders) -> Iterator[Path]:
    """The root may be a drive or a Wine prefix."""
    parent, _, name = relative.rpartition("/")
    for top in (root, root / "drive_c"):
        for folder in folders.subfolders(top, parent) if parent else [top]:
            yield from folders.inside(folder, name)
