"""A loaded binary as a capture records it, and what became of the search for it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from aps5conv.model import libraries
from aps5conv.model.evidence import Evidence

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


Addresses = Literal["rva", "file offset", "from first segment"]
"""What a recorder counted a module's addresses from. Naming turns them all into RVAs, which takes the file.

| rva                | a PE file's base, or what the loader adds to an ELF file's own addresses          |
| file offset        | the start of the file, as perf's mappings give it                                 |
| from first segment | an ELF file's lowest address, which is not 0 in a program that cannot be moved    |
"""


_END_OF_FIXED_ADDRESSES = 1 << 29  # Linux puts even 32-bit code that can be moved above this.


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

    def as_recorded(
        self,
        *,
        build_id: str = "",
        path: str = "",
        addresses: Addresses = "rva",
        code_mapping: tuple[int, int] | None = None,
    ) -> "Module":
        """The module with what a recorder such as perf knows of it besides its name and identity."""
        if not build_id and not path and addresses == "rva":
            return Module(*self)
        is_telling = addresses == "file offset" and code_mapping and code_mapping[0] < _END_OF_FIXED_ADDRESSES
        recorded = _RecordedModule(*self)
        recorded._facts = _Facts(build_id.lower(), path, addresses, code_mapping if is_telling else None)
        return recorded

    @property
    def build_id(self) -> str:
        """The GNU build id that ran, in hex, if that is known. Modules with different ones are unequal."""
        return ""

    @property
    def path(self) -> str:
        """Where it was loaded from, on the machine that ran it. It is only a place to look.

        Only a recording's module has one. Once saved as pprof, that is the name without its folders.
        """
        return ""

    @property
    def addresses(self) -> Addresses:
        return "rva"

    @property
    def code_mapping(self) -> tuple[int, int] | None:
        """For file offsets: an address at which its code was mapped, and the offset that lay there.

        It is kept only below 512 MiB, where programs with a fixed address lie. Others differ from run to run.
        """
        return None

    @property
    def is_recorded(self) -> bool:
        """Whether the capture says anything of its build."""
        return bool(self.records or self.build_id)

    @property
    def is_identified(self) -> bool:
        """Whether what was recorded of it tells its build from any other."""
        return bool(self.build_id or (self.identity and self.identity.is_strong))


class _Facts(NamedTuple):
    build_id: str = ""
    path: str = ""
    addresses: Addresses = "rva"
    code_mapping: tuple[int, int] | None = None


class _RecordedModule(Module):
    """These facts are no fields, because programs unpack a Module as the tuple that it is."""

    _facts = _Facts()

    @property
    def build_id(self) -> str:
        return self._facts.build_id

    @property
    def path(self) -> str:
        return self._facts.path

    @property
    def addresses(self) -> Addresses:
        return self._facts.addresses

    @property
    def code_mapping(self) -> tuple[int, int] | None:
        return self._facts.code_mapping

    def _replace(self, **changes: Any) -> Any:
        return Module(*self)._replace(**changes).as_recorded(**self._facts._asdict())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Module):
            return NotImplemented
        counts_alike = (self.addresses, self.code_mapping) == (other.addresses, other.code_mapping)
        return tuple.__eq__(self, other) and self.build_id == other.build_id and counts_alike

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        """One without these facts may equal a plain Module. A fleet's profile may have many builds of one name."""
        plain = tuple.__hash__(self)
        return hash((plain, self.build_id, self.code_mapping)) if self.build_id or self.code_mapping else plain

    def __repr__(self) -> str:
        """Modules are sorted by their text, so equal ones have the same, and others not."""
        more = f" {self.build_id} {self.addresses}" if self.build_id or self.addresses != "rva" else ""
        if self.code_mapping:
            more += f" {self.code_mapping}"
        return repr(Module(*self)) + more


Naming = Literal["none", "given", "exports", "symbols"]
"""How well a module was named: not at all, by names that came with the capture, or from a file's exports or symbols."""


def rebuilt(modules: Iterable[Module]) -> set[str]:
    """The lower-case names that stand for several builds among these modules."""
    known = {(module.name.lower(), module.build_id or module.records, module.checksum) for module in modules}
    by_record = Counter(name for name, _ in {(name, record) for name, record, _ in known})
    by_content = Counter(name for name, _, checksum in known if checksum is not None)
    return {name for name, builds in (by_record | by_content).items() if builds > 1}


class Rejection(NamedTuple):
    """A file that a locator suggested and the gate refused."""

    path: Path
    cause: Literal["mismatch", "damaged", "other"]
    reason: str


AMBIGUOUS = "one of several different files that fit"
"""The reason for which each of them is refused."""

AS_GOOD = "another build that fits as well, in a later place"


def most_telling(rejections: Iterable[Rejection]) -> Rejection:
    return min(rejections, key=lambda rejection: ("damaged", "mismatch", "other").index(rejection.cause))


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
    _pdb_is_stripped: bool = field(default=False, repr=False, kw_only=True)
    rejected_pdbs: list[Rejection] = field(default_factory=list)
    _debug_name: str | None = field(default=None, repr=False, kw_only=True)
    """The debug file that the file asks for, if it has a build id or a link by which to know one."""
    companion_path: Path | None = None
    """The debug file, Breakpad file or original that was used."""
    rejected_companions: list[Rejection] = field(default_factory=list)
    _refused_debug_files: tuple[Rejection, ...] = field(default=(), repr=False, kw_only=True)
    """If no debug file was found to go with its PDB or its original, the files that were tried for one."""
    is_guest: bool = False
    """Whether the file is one that AnyPS5's relinker made from the game's own code."""
    patched_bytes: int = 0
    """How many bytes of a guest's code differ from its original's."""
    _original_has_another_id: bool = field(default=False, repr=False, kw_only=True)
    calls_checked: int = 0
    calls_missed: int = 0
    """The return addresses in it, and those that follow no call in the file.

    Beside a timestamp or a build id, they are given only after BOLT or if they spoke against some file.
    """
    sampled_checked: int = 0
    sampled_missed: int = 0
    """Likewise the sampled addresses, if any were checked, and those that start no instruction."""
    _has_message_on_lines: bool = field(default=False, repr=False, compare=False, kw_only=True)
    """Whether a symbol source had something to say while it read the lines."""
    sources: dict[str, int] = field(default_factory=dict)
    """How many addresses each symbol source answered for."""
    failures: dict[str, str] = field(default_factory=dict)
    """The symbol sources that failed, and why."""

    @property
    def accepted(self) -> bool:
        return self.status in ("verified", "weak", "unverified")

    @property
    def _calls(self) -> Evidence:
        return Evidence(self.calls_checked, self.calls_missed)

    @property
    def _sampled(self) -> Evidence:
        return Evidence(self.sampled_checked, self.sampled_missed)

    @property
    def _is_doubted(self) -> bool:
        return self._calls.raises_a_doubt or self._sampled.raises_a_doubt

    @property
    def _rivals(self) -> list[Rejection]:
        return [rejection for rejection in self.rejected if rejection.reason == AS_GOOD]

    def _with_doubts_of(self, other: "ModuleReport | None") -> "ModuleReport":
        """For a merge, where one capture may speak against a file that another does not."""
        if other is None or not self.accepted:
            return self
        report = self
        if other._calls.raises_a_doubt and not self._calls.raises_a_doubt:
            report = replace(report, calls_checked=other.calls_checked, calls_missed=other.calls_missed)
        if other._sampled.raises_a_doubt and not self._sampled.raises_a_doubt:
            report = replace(report, sampled_checked=other.sampled_checked, sampled_missed=other.sampled_missed)
        if rivals := [each for each in other._rivals if each not in self.rejected]:
            report = replace(report, rejected=[*self.rejected, *rivals])
        return report
