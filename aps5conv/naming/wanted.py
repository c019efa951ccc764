"""A file that is looked for, and the evidence by which the gate will know it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from aps5conv.model.module import Addresses, Identity
from aps5conv.naming.binary import Binary, PdbIdentity
from aps5conv.naming.footprints import Footprints

FileKind = Literal["module", "pdb", "debug", "breakpad", "original"]
"""A module, or one of its companions: a PDB, a separate debug file, a Breakpad file, or a guest's original ELF."""

_WINDOWS_DEVICE = r"(?i)con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³]"


class DebugIdentity(NamedTuple):
    """The build id or the checksum is known, or both."""

    build_id: bytes | None
    crc: int | None
    is_elf: bool
    """Servers and folders file only ELF files by their build id."""
    code_sizes: tuple[tuple[str, int], ...]
    """Each code section's name and size. They tell apart most builds that share an id."""


class BreakpadIdentity(NamedTuple):
    debug_name: str
    debug_id: str


class OriginalIdentity(NamedTuple):
    """An original has no mark of its own, and is known by its code."""

    image: Binary


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """A file that locators are asked to suggest."""

    name: str
    """It comes from a capture or a binary: do not join it to a folder unless `store_path` is set."""
    identity: Identity | PdbIdentity | None
    """None for the kinds of companion that came after PDBs, whose evidence only the gate needs."""
    near: tuple[Path, ...] = ()
    """The captures' folders; for a companion, its module's folder first."""
    loaded_from: str = ""
    """A module's path on the machine that ran it, if the capture has that. It may be any text, or a network path."""
    module_path: Path | None = field(default=None, compare=False)
    """For a PDB, a debug file or a Breakpad file, the file of its module."""
    _build_id: str = field(default="", repr=False)
    _addresses: Addresses = field(default="rva", repr=False)
    _code_mapping: tuple[int, int] | None = field(default=None, repr=False)
    _companion: DebugIdentity | BreakpadIdentity | OriginalIdentity | None = field(default=None, repr=False)
    _footprints: Footprints = field(default_factory=Footprints, repr=False, compare=False)
    _checksum: int | None = field(default=None, repr=False, compare=False)
    """The CRC-32 of the very file, where that is known."""
    _can_skip_dwarf: bool = field(default=False, repr=False, compare=False)
    """Whether the core needs neither the module's lines nor its checksum."""

    @property
    def kind(self) -> FileKind:
        match self._companion:
            case DebugIdentity():
                return "debug"
            case BreakpadIdentity():
                return "breakpad"
            case OriginalIdentity():
                return "original"
        return "pdb" if isinstance(self.identity, PdbIdentity) else "module"

    @property
    def build_id(self) -> str | None:
        """For a module or its debug file, the module's GNU build id in hex, if that is known."""
        if isinstance(self._companion, DebugIdentity) and self._companion.build_id and self._companion.is_elf:
            return self._companion.build_id.hex()
        return self._build_id or None

    @property
    def store_path(self) -> str | None:
        """`NAME/KEY/NAME`, as symbol stores file it. None if the identity is weak or the name is no plain file name."""
        if self.build_id and self.kind == "debug":
            return f"_.debug/elf-buildid-sym-{self.build_id.ljust(40, '0')}/_.debug"
        if not is_plain_name(self.name):
            return None
        if self.build_id:
            return f"{self.name}/elf-buildid-{self.build_id.ljust(40, '0')}/{self.name}"
        if isinstance(self._companion, BreakpadIdentity):
            debug_name, debug_id = self._companion
            return f"{debug_name}/{debug_id}/{self.name}" if is_plain_name(debug_name) else None
        if isinstance(self.identity, PdbIdentity):
            return f"{self.name}/{self.identity.guid_hex}{self.identity.age:X}/{self.name}"
        if self.identity and self.identity.is_strong:
            return f"{self.name}/{self.identity.timestamp:08X}{self.identity.size:x}/{self.name}"
        return None

    def objection(self, data: bytes) -> str | None:
        """Why the gate would refuse these bytes, if it would. For locators that store what they fetch."""
        from aps5conv.naming.gate import objection  # Which imports this module.

        return objection(self, data)


def is_plain_name(name: str) -> bool:
    """Whether it names a file inside a folder, on Windows too."""
    if not 0 < len(name.encode(errors="replace")) < 256 or name.endswith((".", " ")):
        return False
    if not name.isprintable() or any(character in '<>:"/\\|?*' for character in name):
        return False
    return not re.fullmatch(_WINDOWS_DEVICE, name.partition(".")[0].rstrip())
