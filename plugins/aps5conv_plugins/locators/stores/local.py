"""Where a file may be in a folder: in a symbol store, or in a plain folder as dbghelp searches it."""

import os
from collections.abc import Iterator
from pathlib import Path

from aps5conv.api import Context, Error, Wanted
from aps5conv_plugins.locators.stores import layout
from aps5conv_plugins.locators.stores.any_case import files_in_any_case
from aps5conv_plugins.locators.stores.pointers import POINTER_BYTES, target_in_folder

# A PDB is filed under its module's extension, which a locator is not told.
_MODULE_EXTENSIONS = ("dll", "exe", "sys", "drv", "prx")


def in_store(root: Path, store_path: str, context: Context) -> Iterator[Path]:
    """The store's files for an entry, and those that its pointer leads to. Some may be compressed."""
    # A store that got its marker late still has its older entries in one tier.
    for path in dict.fromkeys([path_in(root, store_path), store_path]):
        yield from files_in_any_case(root, path)
        yield from files_in_any_case(root, layout.compressed(path))
        for pointer in files_in_any_case(root, layout.pointer_beside(path)):
            try:
                yield _follow(pointer)
            except Error as problem:
                context.warn(f"{pointer}: {problem}")


def below_plain_folder(folder: Path, wanted: Wanted) -> Iterator[Path]:
    """`DIR/dll/NAME` and `DIR/symbols/dll/NAME`."""
    extensions = _MODULE_EXTENSIONS if wanted.kind == "pdb" else [wanted.name.rpartition(".")[2]]
    for parent in ("", "symbols/"):
        for extension in extensions:
            yield from files_in_any_case(folder, f"{parent}{extension}/{wanted.name}")


def path_in(root: Path, store_path: str) -> str:
    """Where this store files an entry: in one tier or in two."""
    has_two_tiers = any(files_in_any_case(root, layout.TWO_TIER_MARKER))
    return layout.in_two_tiers(store_path) if has_two_tiers else store_path


def is_compressed(path: Path, wanted: Wanted) -> bool:
    return path.name.endswith("_") and not wanted.name.endswith("_")


def _follow(pointer: Path) -> Path:
    try:
        with open(pointer, "rb") as file:
            target = target_in_folder(file.read(POINTER_BYTES), pointer)
    except OSError as failure:
        raise Error(f"cannot read it: {failure.strerror}", "check its permissions") from None
    for path in (target, target.parent / layout.compressed(target.name)):
        if os.path.isfile(path):
            return path
    raise Error(f"it points to {target}, which is not there", "pass the file's folder to --libs")
