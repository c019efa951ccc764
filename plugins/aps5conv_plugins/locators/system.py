"""System libraries: this Windows's own, or those under `--system-root`."""

import os
from collections.abc import Iterator
from pathlib import Path

from aps5conv.api import Context, Wanted
from aps5conv_plugins.locators.folders import Folders

# The root may be a drive, a Wine prefix or the Windows folder itself.
_SYSTEM32 = ("system32", "windows/system32", "drive_c/windows/system32")
_LINUX = ("usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu", "usr/lib64", "lib64", "usr/lib")


def find(folders: Folders, wanted: Wanted, context: Context) -> Iterator[Path]:
    if wanted.kind != "module":
        return
    root = context.settings.system_root or Path(os.environ.get("SYSTEMROOT", "C:\\Windows"))
    system32 = [folder for relative in _SYSTEM32 for folder in folders.subfolders(root, relative)]
    linux = [folder for relative in _LINUX for folder in folders.subfolders(root, relative)]
    for folder in (*system32, *linux, root):
        yield from folders.inside(folder, wanted.name)
    if wanted.name.lower().endswith(".dll"):  # Listing the driver store is slow, and only DLLs are there.
        for folder in (*system32, root):
            for store in folders.subfolders(folder, "driverstore/filerepository"):
                yield from folders.below(store, wanted.name)
