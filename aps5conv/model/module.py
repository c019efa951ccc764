"""A loaded binary as a capture records it, and what became of the search for it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from aps5conv.model import libraries

NO_MODULE = "?"
"""The samplers' name for addresses in no module."""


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
    """The builds that the capture says ran. There are several when two loaded modules share the name."""
    checksum: int | None = None
    """CRC-32 of the file that named it, if its record is too weak to tell it from another build."""

    @property
    def identity(self) -> Identity | None:
        return self.records[0] if len(self.records) == 1 else None

    @property
    def is_system(self) -> bool:
        """Whether it is one of the libraries through which a thread waits."""
        return libraries.is_system(self.name)


Naming = Literal["none", "given", "exports", "symbols"]
"""How well a module was named: not at all, by names that came with the capture, or from a file's exports or symbols."""


def rebuilt(modules: Iterable[Module]) -> set[str]:
    """The lower-case names that stand for several builds among these modules."""
    known = {(module.name.lower(), module.records, module.checksum) for module in modules}
    by_record = Counter(name for name, _ in {(name, records) for name, records, _ in known})
    by_content = Counter(name for name, _, checksum in known if checksum is not None)
    return {name for name, builds in (by_record | by_content).items() if builds > 1}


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
    has_symbols: bool | None = None
    """Whether the file's symbol table or PDB was read, and not its exports alone. None is unknown."""
    is_saved: bool = False
    """Whether this came with a saved profile, and no file was looked for in this run."""
    rejected: list[Rejection] = field(default_factory=list)
    pdb_name: str | None = None
    """The PDB that the file asks for."""
    pdb_path: Path | None = None
    rejected_pdbs: list[Rejection] = field(default_factory=list)
    companion_path: Path | None = None
    """The debug file, Breakpad file or original that was used."""
    rejected_companions: list[Rejection] = field(default_factory=list)
    is_guest: bool = False
    """Whether the file is one that AnyPS5's relinker made from the game's own code."""
    patched_bytes: int = 0
    """How many bytes of a guest's code differ from its original's."""
    calls_checked: int = 0
    calls_missed: int = 0
    """Without a timestamp: the capture's return addresses in it, and those of them that follow no call in the file."""
    sources: dict[str, int] = field(default_factory=dict)
    """How many addresses each symbol source answered for."""
    failures: dict[str, str] = field(default_factory=dict)
    """The symbol sources that failed, and why."""

    @property
    def accepted(self) -> bool:
        return self.status in ("verified", "weak", "unverified")
