"""The identity gate: the only code that makes a Binary.

It is no hook, because a pluggy wrapper can overturn any hook's answer.
"""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from aps5conv.base import limits
from aps5conv.base.errors import Error, explain
from aps5conv.base.files import read_file, read_start
from aps5conv.model.module import Identity, Rejection
from aps5conv.naming.binary import Binary, Headers, PdbIdentity
from aps5conv.naming.headers import elf, pdb, pe

_HEADER_BYTES = 4096
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³]", re.I)
_EXTENSIONS = re.compile(r"(?:\.(?:dll|exe|s?prx|sys|drv))+$")


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """A file that locators are asked to suggest."""

    name: str
    """It comes from a capture or a binary: do not join it to a folder unless `store_path` is set."""
    identity: Identity | PdbIdentity | None
    near: tuple[Path, ...] = ()
    """The captures' folders; for a PDB, its module's folder first."""

    @property
    def kind(self) -> Literal["module", "pdb"]:
        return "pdb" if isinstance(self.identity, PdbIdentity) else "module"

    @property
    def store_path(self) -> str | None:
        """`NAME/KEY/NAME`, as symbol stores file it. None if the identity is weak or the name is no plain file name."""
        if isinstance(self.identity, PdbIdentity):
            key = f"{self.identity.guid_hex}{self.identity.age:X}"
        elif self.identity and self.identity.is_strong:
            key = f"{self.identity.timestamp:08X}{self.identity.size:x}"
        else:
            return None
        return f"{self.name}/{key}/{self.name}" if _is_plain_name(self.name) else None

    def objection(self, data: bytes) -> str | None:
        """Why the gate would refuse these bytes, if it would. For locators that store what they fetch."""
        verdict = _judge(self, Path(self.name), data)
        return verdict.reason if isinstance(verdict, Rejection) else None


def read_identity(path: Path) -> Identity | None:
    """A PE or ELF file's identity, from its first bytes alone. None for any other file, or one that is unreadable."""
    try:
        # Opening a pipe or a device could wait for ever.
        return _identity_of(read_start(path, _HEADER_BYTES)) if os.path.isfile(path) else None
    except OSError:
        return None


def admit(wanted: Wanted, path: Path) -> Binary | bytes | Rejection:
    """Read a file once, and check those very bytes. A module passes as a Binary and a PDB as its bytes."""
    try:
        if not os.path.isfile(path):
            return Rejection(path, "other", "not a file")
        if wanted.kind == "module":  # Most wrong files are known by their first page.
            start = read_start(path, _HEADER_BYTES)
            if rejection := _check_identity(wanted, path, start):
                return rejection
        return _judge(wanted, path, read_file(path, limits.MODULE_BYTES))
    except OSError as failure:
        return Rejection(path, "damaged", f"unreadable: {explain(failure)}")


def with_pdb(binary: Binary, data: bytes) -> Binary:
    """The binary together with a PDB that `admit` passed for it."""
    return replace(binary, pdb=data)


def _judge(wanted: Wanted, path: Path, data: bytes) -> Binary | bytes | Rejection:
    try:
        return _judge_pdb(wanted, path, data) if wanted.kind == "pdb" else _judge_module(wanted, path, data)
    except Exception as failure:  # The parsers meet damage with every kind of exception.
        return Rejection(path, "damaged", f"damaged: {explain(failure)}")


def _judge_module(wanted: Wanted, path: Path, data: bytes) -> Binary | Rejection:
    if rejection := _check_identity(wanted, path, data):
        return rejection
    identity = _identity_of(data)
    assert identity
    headers = pe.read_headers(data, identity) if data.startswith(b"MZ") else elf.read_headers(data, identity)
    for part in (*headers.sections, *headers.tables.values()):
        if part.file_size and part.offset + part.file_size > len(data):
            raise Error(f"the file is truncated before the end of {part.name or 'a segment'}")
    if path.name.lower() != wanted.name.lower() and (reason := _why_not_renamed(wanted, headers)):
        return Rejection(path, "other", reason)
    return Binary(name=wanted.name, path=path, data=data, **vars(headers))


def _check_identity(wanted: Wanted, path: Path, start: bytes) -> Rejection | None:
    found, record = _identity_of(start), wanted.identity
    if found is None:
        if start.startswith((b"MZ", b"\x7fELF")):
            return Rejection(path, "damaged", "damaged: its headers are incomplete, or not those of x86-64")
        return Rejection(path, "other", "not a PE or ELF file")
    if isinstance(record, Identity) and (record.size != found.size or record.timestamp not in (None, found.timestamp)):
        return Rejection(path, "mismatch", f"another build: {found}")
    return None


def _why_not_renamed(wanted: Wanted, headers: Headers) -> str | None:
    if not (isinstance(wanted.identity, Identity) and wanted.identity.is_strong):
        return "of another name, and no timestamp shows that it is the same file"
    # The small DLLs of one build often share both size and timestamp.
    if headers.own_name and _EXTENSIONS.sub("", headers.own_name.lower()) != _EXTENSIONS.sub("", wanted.name.lower()):
        return f"another module with the same identity, linked as {headers.own_name}"
    return None


def _judge_pdb(wanted: Wanted, path: Path, data: bytes) -> bytes | Rejection:
    found = pdb.identity_of(data)
    return data if found == wanted.identity else Rejection(path, "mismatch", f"another build: {found}")


def _identity_of(start: bytes) -> Identity | None:
    return pe.identity_of(start) or elf.identity_of(start)


def _is_plain_name(name: str) -> bool:
    """Whether it names a file inside a folder, on Windows too."""
    if not 0 < len(name.encode(errors="replace")) < 256 or name.endswith((".", " ")):
        return False
    if not name.isprintable() or any(character in '<>:"/\\|?*' for character in name):
        return False
    return not _WINDOWS_DEVICE.fullmatch(name.partition(".")[0].rstrip())
