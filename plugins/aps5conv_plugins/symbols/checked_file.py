"""Gives a program the bytes that were checked, and not a file that may have been rebuilt since."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aps5conv.api import Binary, Error

_PDB_COPY = "p"  # No longer than any path that it replaces.
_LINKS_TO_OTHER_FILES = (".gnu_debuglink", ".gnu_debugaltlink", ".debug_sup")


def links_to_other_files(binary: Binary) -> bool:
    return binary.section_named(*_LINKS_TO_OTHER_FILES) is not None


@contextmanager
def checked_file(binary: Binary) -> Iterator[Path]:
    """The module's file for a program to open. Believe that program only if the block ends without an Error.

    A copy comes first: it leaves the module free to be rebuilt, and serves wherever the PDB was found.
    """
    with ExitStack() as cleanup:
        try:
            module = cleanup.enter_context(_copy(binary))
        except OSError as failure:
            module = cleanup.enter_context(_original(binary, failure))
        yield module


@contextmanager
def _copy(binary: Binary) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="aps5conv-") as folder:
        module = Path(folder, "module")
        module.write_bytes(_pointing_at_copy(binary))
        if binary.pdb:
            Path(folder, _PDB_COPY).write_bytes(binary.pdb)
        yield module


def _pointing_at_copy(binary: Binary) -> bytes:
    """The module with the path of its PDB replaced, so that no PDB but the checked copy can be opened."""
    if binary.pdb_identity is None or binary.pdb_name is None:
        return binary.data
    record = b"RSDS" + binary.pdb_identity.guid + binary.pdb_identity.age.to_bytes(4, "little")
    before, _, after = binary.data.partition(record)
    copy = _PDB_COPY.encode() + b"\0"
    return before + record + copy + after[len(copy) :]


@contextmanager
def _original(binary: Binary, why_no_copy: OSError) -> Iterator[Path]:
    no_room = Error(
        f"cannot copy it to a temporary folder: {why_no_copy.strerror}",
        "free some space there, or set TMPDIR to another folder",
    )
    if not _can_be_read_in_place(binary):
        raise no_room
    yield Path(os.path.abspath(binary.path))
    if not _can_be_read_in_place(binary):  # It was rebuilt while the program ran.
        raise no_room


def _can_be_read_in_place(binary: Binary) -> bool:
    """Whether a program would find only checked bytes there. LLVM takes any PDB of the right name beside a module."""
    if links_to_other_files(binary) or not _holds(binary.path, binary.data):
        return False
    if not binary.pdb_name:
        return True
    return binary.pdb is not None and _holds(binary.path.parent / binary.pdb_name, binary.pdb)


def _holds(path: Path, data: bytes) -> bool:
    try:
        return path.stat().st_size == len(data) and path.read_bytes() == data
    except OSError:
        return False
