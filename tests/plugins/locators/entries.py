"""What the tests put into stores, and what a test server is asked and answers."""

import uuid
from collections.abc import Mapping
from email.message import Message
from pathlib import Path
from typing import NamedTuple

from tests.support.corpus import LIBS

DLL, PDB = (LIBS / "msvc style.dll").read_bytes(), (LIBS / "msvc style.pdb").read_bytes()
DRIVER = (LIBS / "libDriver.prx").read_bytes()
GUID = uuid.UUID(bytes_le=DLL[DLL.index(b"RSDS") + 4 :][:16]).hex.upper()
DLL_FOLDER, PDB_FOLDER = "msvc style.dll/68E7792C5000", f"msvc style.pdb/{GUID}1"
DLL_PATH, PDB_PATH = f"{DLL_FOLDER}/msvc style.dll", f"{PDB_FOLDER}/msvc style.pdb"
DRIVER_PATH = "libDriver.prx/68E77864271000/libDriver.prx"
MSVC = "# module msvc style.dll 0x5000 0x68e7792c\nmsvc style.dll+0x1066 1\n"
PRIVATE = "msvc style.dll!physics::broad_phase"
"""A name that only the PDB has."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str] = {}
    body: bytes = b""


class Request(NamedTuple):
    path: str
    query: str
    headers: Message


def files_in(folder):
    """A cache's entries, without our notes."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".aps5conv" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in files}


def any_has(texts, *phrases):
    return any(all(phrase in text for phrase in phrases) for text in texts)
