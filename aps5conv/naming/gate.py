"""The identity gate: the only code that makes a Binary, or gives it a companion.

It is no hook, because a pluggy wrapper can overturn any hook's answer.

| A file that is wanted as | Must have                                                                        |
|--------------------------|----------------------------------------------------------------------------------|
| a module                 | its size and timestamp; without a timestamp, calls before its return addresses   |
| a module of a recording  | its noted build id; else, or after BOLT, those calls and code where samples lie  |
| a module named before    | the checksum of that file, if its record alone is too weak                       |
| a PDB                    | the module's GUID and age                                                        |
| a debug file             | the module's build id and sizes of code, or else the checksum in its debug link  |
| a Breakpad file          | the module's id in its first line                                                |
| an original              | the guest image's code; if that is patched, no other build id                    |
"""

import codecs
import os
import re
import zlib
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from aps5conv.base import limits
from aps5conv.base.errors import Error, explain
from aps5conv.base.files import open_file, read_file
from aps5conv.model.module import Identity, ModuleReport, Rejection
from aps5conv.naming import calls, originals, sampled
from aps5conv.naming.binary import LONGEST_NAME_IN_HEADERS, Binary, Headers, Section, new_binary
from aps5conv.naming.companions import build_id_of, code_sizes, embedded_debug_file, has_dwarf
from aps5conv.naming.file_bytes import FileBytes, FileWithGap, OpenFile
from aps5conv.naming.headers import elf, pdb, pe
from aps5conv.naming.wanted import BreakpadIdentity, DebugIdentity, OriginalIdentity, Wanted

_ANY_SIZE = 1 << 63
_PERFS_DIGITS = 40
_SMALLEST_GAP = 4 << 20  # Less is read in about a millisecond.
_EXTENSIONS = r"(?:\.(?:dll|exe|s?prx|sys|drv))+$"


def read_identity(path: Path) -> Identity | None:
    """A PE or ELF file's identity, from its headers alone. None for any other file, or one that is unreadable."""
    try:
        if not os.path.isfile(path):  # Opening a pipe or a device could wait for ever.
            return None
        with open_file(path, _ANY_SIZE) as opened:
            return _identity_of(OpenFile(opened))
    except OSError:
        return None


def admit(wanted: Wanted, path: Path) -> Binary | bytes | Rejection | None:
    """Read a file once, and check those very bytes. A PE or ELF file passes as a Binary, and any other as its bytes.

    None is a file that is plainly not the original that is wanted: a folder holds many, and none is worth a word.
    """
    try:
        if not os.path.isfile(path):
            return Rejection(path, "other", "not a file")
        with open_file(path, _ANY_SIZE) as opened:  # Most wrong files are known by their headers.
            if wanted.kind == "module" and (rejection := _check_identity(wanted, path, OpenFile(opened))):
                return rejection
            if isinstance(wanted._companion, OriginalIdentity):
                found = elf.identity_of(OpenFile(opened))
                if found is None or not originals.could_span(wanted._companion.image, found.size):
                    return None
        file = _without_dwarf(path) if wanted._can_skip_dwarf else read_file(path, limits.MODULE_BYTES)
        return _judge(wanted, path, file)
    except OSError as failure:
        return Rejection(path, "damaged", f"unreadable: {explain(failure)}")


def objection(wanted: Wanted, data: bytes) -> str | None:
    verdict = _judge(wanted, Path(wanted.name), data)
    return verdict.reason if isinstance(verdict, Rejection) else None


def is_told_by_its_code(wanted: Wanted, binary: Binary) -> bool:
    """Whether other builds are likely to have the identity of this file, which fits the module's record."""
    if wanted._build_id:
        return shares_its_build_id(binary)
    # A packed or self-modifying module has other code in memory, so against a timestamp the calls only raise a doubt.
    return not _has_a_timestamp(wanted)


def disagrees_despite_its_timestamp(wanted: Wanted, binary: Binary) -> bool:
    """Whether the calls speak against this module. Builds may share a timestamp, as from SOURCE_DATE_EPOCH."""
    if not _has_a_timestamp(wanted) or wanted._build_id:
        return False
    evidence = calls.weigh(binary, wanted)
    # A recording's stacks also pass through code that was interrupted, as by a page fault, where no call need be.
    return evidence.refutes if wanted.loaded_from else evidence.raises_a_strong_doubt


def shares_its_build_id(binary: Binary) -> bool:
    """BOLT only flips a bit of its input's id, however it lays the code out."""
    return binary.section_named(".note.bolt_info", ".bolt.org.text") is not None


def with_companion(binary: Binary, wanted: Wanted, companion: Binary | bytes) -> Binary:
    """The binary together with a file that `admit` passed for it."""
    if isinstance(companion, Binary):
        # The relinker may give a Linux program a fixed base, and its build id still leads to the debug file.
        was_relinked = bool(originals.guest_segments(binary)) and companion.format == "elf"
        bias = originals.bias(binary, companion) if was_relinked else 0
        return new_binary(binary, debug=companion, debug_bias=bias)
    return new_binary(binary, pdb=companion) if wanted.kind == "pdb" else new_binary(binary, breakpad=companion)


def with_embedded_symbols(binary: Binary, report: ModuleReport) -> Binary:
    """A debug file inside the module needs no evidence."""
    if binary.debug or not binary.section_named(".gnu_debugdata"):
        return binary
    try:
        return new_binary(binary, debug=_binary(binary.name, binary.path, embedded_debug_file(binary) or b""))
    except Exception as failure:
        reason = f"damaged in its .gnu_debugdata: {explain(failure)}"
        report.rejected_companions.append(Rejection(binary.path, "damaged", reason))
        return binary


def _without_dwarf(path: Path) -> FileBytes:
    with open_file(path, limits.MODULE_BYTES) as opened:
        file = OpenFile(opened)
        try:
            gap = _dwarf_in(_headers(file))
        except Exception:  # The judge will say what is wrong with it.
            gap = range(0)
        return FileWithGap(path, file, gap) if len(gap) >= _SMALLEST_GAP and gap.stop <= len(file) else file[:]


def _dwarf_in(headers: Headers) -> range:
    """The longest stretch of the file that holds nothing else. Rust puts a `.debug_` section before its code."""
    stored = [part for part in (*headers.sections, *headers.tables.values()) if part.file_size]
    longest = range(0)
    for is_dwarf, run in groupby(sorted(stored, key=attrgetter("offset")), _is_dwarf):
        parts = list(run)
        # A name in the headers is read with what follows it, which must not lead into the gap.
        stretch = range(parts[0].offset + LONGEST_NAME_IN_HEADERS, parts[-1].offset + parts[-1].file_size)
        if is_dwarf and len(stretch) > len(longest):
            longest = stretch
    return longest


def _is_dwarf(section: Section) -> bool:
    return section.name.startswith(".debug_") and not section.is_code


def _judge(wanted: Wanted, path: Path, file: FileBytes) -> Binary | bytes | Rejection | None:
    try:
        if wanted.kind == "module":
            return _judge_module(wanted, path, file)
        data = file[:]
        match wanted._companion:
            case DebugIdentity() as identity:
                return _judge_debug_file(identity, wanted.name, path, data)
            case BreakpadIdentity() as identity:
                return _judge_breakpad_file(identity, path, data)
            case OriginalIdentity(image):
                return _judge_original(image, path, data)
        return _judge_pdb(wanted, path, data)
    except Exception as failure:  # The parsers meet damage with every kind of exception.
        return Rejection(path, "damaged", f"damaged: {explain(failure)}")


def _headers(file: FileBytes) -> Headers:
    if identity := pe.identity_of(file):
        return pe.read_headers(file, identity)
    if elf.has_header(file):  # A debug file from mold has no segments, and so no size.
        return elf.read_headers(file, elf.identity_of(file) or Identity(0, 0))
    raise Error("it is not a PE or ELF file")


def _binary(name: str, path: Path, file: FileBytes) -> Binary:
    headers = _headers(file)
    for part in (*headers.sections, *headers.tables.values()):
        if part.file_size and part.offset + part.file_size > len(file):
            raise Error(f"the file is truncated before the end of {part.name or 'a segment'}")
    return new_binary(headers, name=name, path=path, data=file)


def _judge_module(wanted: Wanted, path: Path, file: FileBytes) -> Binary | Rejection:
    if rejection := _check_identity(wanted, path, file):
        return rejection
    binary = _binary(wanted.name, path, file)
    if wanted._build_id:
        if rejection := _check_build_id(wanted._build_id, binary):
            return rejection
    elif path.name.lower() != wanted.name.lower() and (reason := _why_not_renamed(wanted, binary)):
        return Rejection(path, "other", reason)
    if _is_a_debug_file(binary):
        return Rejection(path, "other", "its debug file, which has no code")
    if wanted._checksum is not None and wanted._checksum != zlib.crc32(binary.data):
        return Rejection(path, "mismatch", "another build: its checksum differs")
    must_fit = is_told_by_its_code(wanted, binary) or _may_count_from_elsewhere(wanted, file)
    if must_fit and (strays := _why_its_code_does_not_fit(wanted, binary)):
        return Rejection(path, "mismatch", f"another build: {strays}")
    return binary


def _may_count_from_elsewhere(wanted: Wanted, file: FileBytes) -> bool:
    """patchelf lowers the first segment of a program with a fixed address, and keeps its build id."""
    return wanted._addresses == "from first segment" and elf.has_a_fixed_address(file)


def _is_a_debug_file(binary: Binary) -> bool:
    """It keeps its module's identity, and the headers of its code. A packed module lacks only some of the code."""
    stored = [section.file_size for section in binary.sections if section.is_code and section.size]
    return bool(stored) and not any(stored)


def _why_its_code_does_not_fit(wanted: Wanted, binary: Binary) -> str | None:
    if (evidence := calls.weigh(binary, wanted)).refutes:
        return f"{evidence.strays} of the capture's {evidence.checked} return addresses follow no call in it"
    # Only a recording's addresses are sure to have been sampled.
    if wanted.loaded_from and (evidence := sampled.weigh(binary, wanted)).refutes:
        return f"{evidence.strays} of {evidence.checked} sampled addresses start no instruction in it"
    return None


def _check_build_id(recorded: str, binary: Binary) -> Rejection | None:
    """perf keeps twenty bytes of a longer id, and its older releases fill a shorter one up with zeros."""
    found = (binary.build_id or b"").hex()
    if not found or recorded not in (found, found[:_PERFS_DIGITS].ljust(_PERFS_DIGITS, "0")):
        return Rejection(binary.path, "mismatch", f"another build: build id {found or 'none'}")
    return None


def _check_identity(wanted: Wanted, path: Path, file: FileBytes) -> Rejection | None:
    found, record = _identity_of(file), wanted.identity
    if found is None:
        if file[:4].startswith((b"MZ", b"\x7fELF")):
            return Rejection(path, "damaged", "damaged: its headers are incomplete, or not those of x86-64")
        return Rejection(path, "other", "not a PE or ELF file")
    if isinstance(record, Identity) and (record.size != found.size or record.timestamp not in (None, found.timestamp)):
        return Rejection(path, "mismatch", f"another build: {found}")
    return None


def _has_a_timestamp(wanted: Wanted) -> bool:
    return isinstance(wanted.identity, Identity) and wanted.identity.is_strong


def _why_not_renamed(wanted: Wanted, headers: Headers) -> str | None:
    if not _has_a_timestamp(wanted):
        return "of another name, and no timestamp shows that it is the same file"
    # The small DLLs of one build often share both size and timestamp.
    linked_as, name = (re.sub(_EXTENSIONS, "", each.lower()) for each in (headers.own_name or wanted.name, wanted.name))
    return None if linked_as == name else f"another module with the same identity, linked as {headers.own_name}"


def _judge_pdb(wanted: Wanted, path: Path, data: bytes) -> bytes | Rejection:
    found = pdb.identity_of(data)
    return data if found == wanted.identity else Rejection(path, "mismatch", f"another build: {found}")


def _judge_debug_file(identity: DebugIdentity, name: str, path: Path, data: bytes) -> Binary | Rejection:
    """A build id outlives the tools that compress or rewrite a debug file, which its checksum does not."""
    binary = _binary(name, path, data)
    if identity.build_id and (build_id := build_id_of(binary)):
        if build_id != identity.build_id:
            return Rejection(path, "mismatch", f"another build's: build id {build_id.hex()}")
        in_module = dict(identity.code_sizes)
        for section, size in dict(code_sizes(binary)).items():
            if in_module.get(section, size) != size:
                return Rejection(path, "mismatch", f"another build's with the same id: its {section} has another size")
    elif (crc := zlib.crc32(data)) != identity.crc:
        return Rejection(path, "mismatch", f"another build's, or damaged: checksum {crc:08x}")
    if "symbols" not in binary.tables and not has_dwarf(binary):
        return Rejection(path, "other", "stripped too")
    return binary


def _judge_breakpad_file(identity: BreakpadIdentity, path: Path, data: bytes) -> bytes | Rejection:
    if data.startswith(codecs.BOM_UTF16_LE):  # What `dump_syms > FILE` writes in Windows PowerShell.
        data = data.decode("utf-16", "replace").encode()
    first_line = re.match(rb"(?:\xef\xbb\xbf)?MODULE +\S+ +\S+ +([0-9A-Fa-f]{1,64}) ", data)
    if first_line is None and data.startswith(b"MODULE "):
        return Rejection(path, "damaged", "damaged: its first line is incomplete")
    if first_line is None:
        return Rejection(path, "other", "not a Breakpad symbol file")
    found = first_line[1].decode().upper()
    if found != identity.debug_id:
        return Rejection(path, "mismatch", f"another build's: id {found}")
    return data if data.endswith(b"\n") else Rejection(path, "damaged", "damaged: it is cut off")


def _judge_original(image: Binary, path: Path, data: bytes) -> Binary | Rejection | None:
    original = _binary(image.name, path, data)
    if originals.guest_segments(original):  # It is a relinked image itself.
        return None
    if difference := originals.difference(image, original):
        is_a_near_miss = difference == originals.OTHER_BUILD_ID
        return Rejection(path, "mismatch" if is_a_near_miss else "other", f"not its original: {difference}")
    return original


def _identity_of(file: FileBytes) -> Identity | None:
    return pe.identity_of(file) or elf.identity_of(file)
