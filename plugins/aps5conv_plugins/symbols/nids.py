"""True names for NIDs, the hashes under which a game's modules export and import their functions.

Any text may be a candidate, from any file: its hash proves it. So no dictionary needs the gate.
"""

import hashlib
import json
import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from aps5conv.api import MODULE_BYTES, Binary, Context, Symbol, nid_of

_NID = re.compile(r"([A-Za-z0-9+-]{10}[AEIMQUYcgkosw048])(?:#[^@]*)?(@plt)?")
_HOST_SUFFIX = re.compile(rb"_nid_(?:postfix|disambig\d+)")
_IDENTIFIER = re.compile(rb"[A-Za-z_][A-Za-z0-9_]{2,1023}")
_ENTRY = re.compile(r'[\s"]*([A-Za-z0-9+-]{11})(?:#[^\s,;"]*)?[\s,;"]+([^\s,;"]+)')
_MOST_FOLDERS_UP = 6
_ELF_HEADER = struct.Struct("<40xQ12xH")  # Where the section headers are, and how many.
_ELF_SECTION = struct.Struct("<4xI16xQQI20x")  # Its type, offset and size, and the section that it refers to.
_SYMBOL_TABLE = 2


class _Places(NamedTuple):
    lists: list[Path]
    library_folders: list[Path]


class Dictionary:
    """The dictionaries of one run. Each is read when a NID is first missing from those before it."""

    def __init__(self) -> None:
        self._listed: dict[Path, dict[str, str]] = {}
        self._in_libraries: dict[Path, dict[str, str]] = {}
        self._in_texts: dict[bytes, dict[str, str]] = {}
        """By the hash of a library's symbol text, which its twin in `unpatched` shares."""

    def resolve(self, symbols: Iterable[Symbol], binary: Binary, context: Context) -> list[Symbol]:
        resolved, places = [], None
        for symbol in symbols:
            if nid := _NID.fullmatch(symbol.name):
                places = places or _places_for(binary, context)
                if name := self._true_name(nid[1], places, context):
                    symbol = symbol._replace(name=name + (nid[2] or ""))
            resolved.append(symbol)
        return resolved

    def _true_name(self, nid: str, places: _Places, context: Context) -> str | None:
        for path in places.lists:
            if path not in self._listed:
                self._listed[path] = _read_list(path)
                if not self._listed[path] and path in context.settings.nids:
                    context.warn(f"{path}: no line of it is `NID NAME`; save the dictionary as text or CSV")
            name = self._listed[path].get(nid)
            if name and nid_of(name.encode()) == nid:
                return name
            if name and path in context.settings.nids:
                context.warn(f"{path}: {name} does not hash to {nid}, and is not used")
        for folder in places.library_folders:
            if folder not in self._in_libraries:
                self._in_libraries[folder] = self._read_libraries(folder, context)
            if name := self._in_libraries[folder].get(nid):
                return name
        return None

    def _read_libraries(self, folder: Path, context: Context) -> dict[str, str]:
        names: dict[str, str] = {}
        for path in context.track(sorted(folder.glob("*.prx")), "hashing the host libraries' symbols"):
            text = _read_library(path)
            key = hashlib.sha256(text).digest()
            if key not in self._in_texts:
                self._in_texts[key] = _names_in(text)
            names |= self._in_texts[key]
        return names


def parse_list(data: bytes) -> dict[str, str]:
    """`NID NAME` or `NID#A#B NAME` lines. A spreadsheet may have put a comma, a semicolon, a tab or quotes in."""
    lines = data.decode(json.detect_encoding(data), "replace").splitlines()
    names: dict[str, str] = {}
    for entry in filter(None, map(_ENTRY.match, lines)):
        nid, name = entry.groups()
        if nid not in names or nid_of(name.encode()) == nid:  # Lists that were joined may disagree.
            names[nid] = name
    return names


def _places_for(binary: Binary, context: Context) -> _Places:
    return _Places([*context.settings.nids, *_installed_dictionaries()], list(_library_folders(binary, context)))


def _installed_dictionaries() -> list[Path]:
    """Where AnyPS5's own tools keep theirs. `tempfile.gettempdir` would pass over a full folder, or even fail."""
    if chosen := os.environ.get("ANYPS5_NID_DB"):
        places = [Path(chosen)]
    else:
        folders = [os.environ.get(variable) for variable in ("TMPDIR", "TEMP", "TMP")]
        places = [Path(folder, "anyps5-nid-db") for folder in (*folders, "/tmp") if folder]
    return [place if os.path.isfile(place) else place / "aerolib.csv" for place in places]


def _read_list(path: Path) -> dict[str, str]:
    with suppress(OSError):
        if os.path.isfile(path) and path.stat().st_size <= MODULE_BYTES:
            return parse_list(path.read_bytes())
    return {}


def _library_folders(binary: Binary, context: Context) -> Iterator[Path]:
    """A guest module lies some folders below the game's, which has the host libraries in `libs`."""
    for folder in Path(os.path.abspath(binary.path)).parents[:_MOST_FOLDERS_UP]:
        if os.path.isdir(folder / "libs"):
            yield from (folder / "libs", folder / "libs" / "unpatched")
            break
    yield from context.settings.libs


def _read_library(path: Path) -> bytes:
    """Only its symbols' names, since the rest may be hundreds of megabytes."""
    with suppress(OSError):
        if os.path.isfile(path) and path.stat().st_size <= MODULE_BYTES:
            with open(path, "rb") as file:
                return symbol_text(file)
    return b""


def _names_in(text: bytes) -> dict[str, str]:
    names = (_HOST_SUFFIX.sub(b"", name) for name in set(_IDENTIFIER.findall(text)))
    return {nid_of(name): name.decode() for name in names}


def symbol_text(file: BinaryIO) -> bytes:
    """The part of a library that has its symbols' names. Without a symbol table, any part may have some."""
    with suppress(struct.error, IndexError):
        if _part(file, 0, 4) == b"\x7fELF":
            return _elf_symbol_text(file)
    header = int.from_bytes(_part(file, 0x3C, 4), "little")
    if _part(file, 0, 2) == b"MZ" and _part(file, header, 4) == b"PE\0\0":
        return _part(file, int.from_bytes(_part(file, header + 12, 4), "little"))  # The table ends the file.
    return _part(file, 0)


def _elf_symbol_text(file: BinaryIO) -> bytes:
    start, count = _ELF_HEADER.unpack(_part(file, 0, _ELF_HEADER.size))
    table = _part(file, start, count * _ELF_SECTION.size)
    sections = [_ELF_SECTION.unpack_from(table, index * _ELF_SECTION.size) for index in range(count)]
    for kind, _, _, strings in sections:
        if kind == _SYMBOL_TABLE:
            _, offset, size, _ = sections[strings]
            return _part(file, offset, size)
    return _part(file, 0)


def _part(file: BinaryIO, start: int, size: int = MODULE_BYTES) -> bytes:
    """As much of it as the file has."""
    end = file.seek(0, os.SEEK_END)
    if start >= end:
        return b""
    file.seek(start)
    return file.read(min(size, end - start))
