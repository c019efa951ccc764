"""A loaded binary as a capture records it, and what became of the search for it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

NO_MODULE = "?"
"""The samplers' name for addresses in no module."""

_SYSTEM_MODULE = re.compile(
    r"""(ntdll|kernel32|kernelbase|win32u|user32|ws2_32|mswsock|msvcrt|ucrtbase|msvcp\d+|libwinpthread-\d+)\.dll
      | (libc|libpthread|librt)(-[\d.]+)?\.so[.\d]* | ld-musl-.*""",
    re.I | re.X,
)


class Identity(NamedTuple):
    """A PE file's SizeOfImage and TimeDateStamp, or an ELF file's span and 0. Some samplers record no timestamp."""

    size: int
    timestamp: int | None

    @property
    def is_strong(self) -> bool:
        """Whether it tells builds apart. A size alone does not."""
        return bool(self.timestamp)

    def __str__(self) -> str:
        timestamp = "no timestamp" if self.timestamp is None else f"timestamp {self.timestamp:#x}"
        return f"size {self.size:#x}, {timestamp}"


class Module(NamedTuple):
    name: str
    records: tuple[Identity, ...] = ()
    """Its `# module` records. There are several when two loaded modules share the name."""

    @property
    def identity(self) -> Identity | None:
        return self.records[0] if len(self.records) == 1 else None

    @property
    def is_system(self) -> bool:
        """Whether it is one of the libraries through which a thread waits."""
        return bool(_SYSTEM_MODULE.fullmatch(self.name))


class Rejection(NamedTuple):
    """A file that a locator suggested and the gate refused."""

    path: Path
    cause: Literal["mismatch", "damaged", "other"]
    reason: str


Status = Literal["verified", "weak", "unverified", "not found", "rejected", "ambiguous", "no record", "shared name"]


@dataclass(kw_only=True)
class ModuleReport:
    """Which file named a module, or why none did."""

    status: Status = "not found"
    path: Path | None = None
    checksum: int | None = None
    """CRC-32 of a file whose identity is too weak to tell it from another build."""
    rejected: list[Rejection] = field(default_factory=list)
    pdb_name: str | None = None
    """The PDB that the file asks for."""
    pdb_path: Path | None = None
    rejected_pdbs: list[Rejection] = field(default_factory=list)
    sources: dict[str, int] = field(default_factory=dict)
    """How many addresses each symbol source answered for."""
    failures: dict[str, str] = field(default_factory=dict)
    """The symbol sources that failed, and why."""

    @property
    def accepted(self) -> bool:
        return self.status in ("verified", "weak", "unverified")
