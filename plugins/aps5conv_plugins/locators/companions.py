"""Where debug files, Breakpad files and a guest's originals are kept on this machine."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from aps5conv.api import Context, Wanted
from aps5conv_plugins.locators.folders import Folders
from aps5conv_plugins.locators.recorded import entries_of_perf

_LIKELY_ORIGINAL = re.compile(r"\.(?:elf|s?prx|so|bin|self)(?![a-z])|^[^.]*$")


def find(folders: Folders, wanted: Wanted, context: Context) -> Iterator[Path]:
    if wanted.kind == "original":
        yield from folders.elf_files_like(_LIKELY_ORIGINAL, context)
        return
    roots = [*context.settings.libs, *wanted.near, Path()]
    if wanted.kind == "debug":
        yield from _debug_files(folders, wanted, roots, context)
        yield from (entry / "debug" for entry in entries_of_perf(wanted, context))
    yield from folders.nearby(wanted, context)
    yield from folders.in_libs(wanted, context)
    if wanted.store_path:
        yield from (root / "symbols" / wanted.store_path for root in roots)


def _debug_files(folders: Folders, wanted: Wanted, roots: list[Path], context: Context) -> Iterator[Path]:
    """The places that GDB looks in, beside the module and below the system's folder of debug files."""
    settings, beside = context.settings, wanted.near[0]
    system = []
    if settings.system_dlls and (settings.system_root or sys.platform != "win32"):
        system = [(settings.system_root or Path("/")) / "usr/lib/debug"]
    if build_id := wanted.build_id:
        for root in (*roots, *system):
            yield root / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    yield from folders.inside(beside / ".debug", wanted.name)
    for root in system:
        mirrored = beside.resolve()
        if mirrored.is_relative_to(top := root.parents[2].resolve()):
            yield from folders.inside(root / mirrored.relative_to(top), wanted.name)
