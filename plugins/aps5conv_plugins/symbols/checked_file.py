"""Gives a program the bytes that were checked, and not a file that may have been rebuilt since."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from aps5conv.api import Binary, Error

_LINKS_TO_OTHER_FILES = (".gnu_debuglink", ".gnu_debugaltlink", ".debug_sup")


class CheckedFile(NamedTuple):
    path: Path
    is_a_copy: bool


def full_path(binary: Binary) -> Path:
    """`abspath` would give another file for `link/../module`. The module itself may stay a link."""
    return Path(os.path.realpath(binary.path.parent), binary.path.name)


def links_to_other_files(binary: Binary) -> bool:
    return binary.section_named(*_LINKS_TO_OTHER_FILES) is not None


@contextmanager
def checked_file(binary: Binary) -> Iterator[CheckedFile]:
    """The module's file for a program to open. Believe that program only if the block ends without an Error.

    A copy comes first: it leaves the module free to be rebuilt.
    """
    with ExitStack() as cleanup:
        try:
            module = cleanup.enter_context(_copy(binary))
        except OSError as failure:
            module = cleanup.enter_context(_original(binary, failure))
        yield module


@contextmanager
def _copy(binary: Binary) -> Iterator[CheckedFile]:
    with tempfile.TemporaryDirectory(prefix="aps5conv-") as folder:
        module = Path(folder, "module")
        module.write_bytes(binary.data)
        yield CheckedFile(module, is_a_copy=True)


@contextmanager
def _original(binary: Binary, why_no_copy: OSError) -> Iterator[CheckedFile]:
    module = full_path(binary)
    if _could_lead_astray(module, binary) or not _holds(module, binary.data):
        folder = tempfile.tempdir or "a temporary folder"  # Without one, the reason lists those that were tried.
        problem = f"cannot copy it to {folder}: {why_no_copy.strerror}"
        raise Error(problem, "free some space there, or set TMPDIR to another folder")
    yield CheckedFile(module, is_a_copy=False)
    if not _holds(module, binary.data):
        raise Error("it changed while its lines were read", "convert again with the build that ran")


def _could_lead_astray(module: Path, binary: Binary) -> bool:
    """LLVM 22 prefers `MODULE.gsym`, of whatever build, and LLVM takes `MODULE:ARCHITECTURE` for MODULE."""
    return links_to_other_files(binary) or os.path.exists(f"{module}.gsym") or ":" in module.name


def _holds(path: Path, data: bytes) -> bool:
    try:
        return path.stat().st_size == len(data) and path.read_bytes() == data
    except OSError:
        return False
