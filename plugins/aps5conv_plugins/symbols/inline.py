"""Inlined frames, files and lines, from one run of llvm-symbolizer or addr2line for each module.

pprof does the same. pyelftools needs a minute for a large module, and purepdb misplaces inline sites.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from aps5conv.api import Binary, Context, Error, SourceLine
from aps5conv_plugins.symbols.inline_cache import KeptAnswers

_TIMEOUT_SECONDS = 300
_NEWEST_LLVM = 30
_PDB_COPY = "p"  # No longer than any path that it replaces.
# Older releases give wrong lines for the inline sites in a PDB. 19 is the oldest that we know to be right.
_OLDEST_LLVM_FOR_PDB_LINES = 19
# In DWARF 5 it gives a header's code the name of the file that includes it. 2.39 and 2.43 are right.
_ADDR2LINE_WITH_WRONG_FILES = "2.40"
_LINKS_TO_OTHER_FILES = (".gnu_debuglink", ".gnu_debugaltlink", ".debug_sup")
_INSTALL = "install LLVM (winget install LLVM.LLVM, or apt install llvm) and put llvm-symbolizer on PATH"

Chains = dict[int, list[SourceLine]]


def inlines(binary: Binary, addresses: Sequence[int], context: Context) -> Chains:
    has_dwarf = binary.section_named(".debug_info", ".zdebug_info") is not None
    llvm, llvm_version = _find_llvm(os.environ.get("PATH"))
    addr2line = (binary.format == "pe" and shutil.which("x86_64-w64-mingw32-addr2line")) or shutil.which("addr2line")
    if not llvm and not addr2line:
        context.warn(f"source lines need llvm-symbolizer or addr2line; {_INSTALL}, or MinGW's binutils for addr2line")
        return {}
    found: Chains = {}
    if binary.pdb and llvm:
        found = _ask([llvm], _without_dwarf(binary), addresses, context)
        if found and llvm_version < _OLDEST_LLVM_FOR_PDB_LINES:
            context.warn(
                f"LLVM {llvm_version} misreads a PDB's inlined lines, so they are left out; use LLVM 19 or later"
            )
            found = {at: chain[:1] + [frame._replace(line=0) for frame in chain[1:]] for at, chain in found.items()}
    elif not has_dwarf:
        context.warn(f"source lines need llvm-symbolizer to read a PDB; {_INSTALL}")
    remaining = [address for address in addresses if address not in found]
    if has_dwarf and remaining:
        is_split = _is_split(binary)
        # In ELF files LLVM takes the DWARF of code that ld discarded for that of live code. But addr2line reads
        # neither split DWARF nor its 64-bit form, which compression may hide until addr2line complains.
        suits_addr2line = binary.format == "elf" and not is_split and not _is_64_bit(binary)
        programs = [addr2line, llvm] if suits_addr2line else [llvm or addr2line]
        found |= _ask(list(filter(None, programs)), binary, remaining, context)
        if found and suits_addr2line and addr2line and llvm:
            found |= _where_llvm_agrees(llvm, binary, found)
        elif found and addr2line and not llvm and _gives_wrong_files(addr2line, binary):
            context.note(f"addr2line {_ADDR2LINE_WITH_WRONG_FILES} may give a header's lines a wrong file; {_INSTALL}")
        if is_split and found and all(len(chain) == 1 for chain in found.values()):
            context.note(
                f"{binary.name}: no inlined frames were found in its split DWARF; they need llvm-symbolizer, "
                f"and the .dwo files where they were built or {binary.path.name}.dwp beside it"
            )
    return found


def _where_llvm_agrees(llvm: str, binary: Binary, found: Chains) -> Chains:
    """Where both give the same lines, LLVM has not strayed into discarded code, and its files and names are surer."""
    with suppress(Error):
        answers, _ = _answers(llvm, binary, list(found))
        return {at: chain for at, chain in answers.items() if _numbers(chain) == _numbers(found[at])}
    return {}


def _numbers(chain: Sequence[SourceLine]) -> list[int]:
    return [frame.line for frame in chain]


def _gives_wrong_files(addr2line: str, binary: Binary) -> bool:
    if binary.section_named(".debug_line_str", ".zdebug_line_str") is None:  # It came with DWARF 5.
        return False
    return f") {_ADDR2LINE_WITH_WRONG_FILES}" in _run([addr2line, "--version"], "", None)[0]


def _is_split(binary: Binary) -> bool:
    """Compression hides the names of the .dwo files, but compilers write GNU's index along with them."""
    return binary.section_named(".debug_addr", ".zdebug_addr") is not None and (
        binary.section_named(".debug_gnu_pubnames", ".zdebug_gnu_pubnames") is not None or b".dwo\0" in binary.data
    )


def _is_64_bit(binary: Binary) -> bool:
    info = binary.section_named(".debug_info")
    return info is not None and binary.data[info.offset : info.offset + 4] == b"\xff\xff\xff\xff"


def _without_dwarf(binary: Binary) -> Binary:
    """llvm-symbolizer ignores the PDB of a module that has any DWARF, as MinGW's start-up objects bring."""
    if "strings" not in binary.tables:
        return binary
    start = binary.tables["strings"].offset
    return replace(binary, data=binary.data[:start] + binary.data[start:].replace(b".debug_", b".other_"))


def _ask(programs: Sequence[str], binary: Binary, addresses: Sequence[int], context: Context) -> Chains:
    """The first program's answers. The next is asked only if this one complains and has none."""
    found, complaint = _answers(programs[0], binary, addresses)
    if complaint and not found and programs[1:] and (found := _ask(programs[1:], binary, addresses, context)):
        return found
    if complaint:
        say = context.note if found else context.warn
        say(f"{binary.name}: {Path(programs[0]).name} says: {complaint}")
    return found


def _answers(program: str, binary: Binary, addresses: Sequence[int]) -> tuple[Chains, str]:
    """As `_fresh_answers`, but the program is asked only about the addresses that it has not answered before."""
    if _is_split(binary) or binary.section_named(*_LINKS_TO_OTHER_FILES):  # The cache would not see those change.
        return _fresh_answers(program, binary, addresses)
    kept = KeptAnswers(binary, _circumstances(program, addresses), __name__)
    known = kept.recall(addresses)
    if new := [address for address in addresses if address not in known]:
        try:
            found, complaint = _fresh_answers(program, binary, new)
        except Error:
            if not known:
                raise
            return _fresh_answers(program, binary, addresses)
        if complaint:  # Nothing is kept, and the user hears what a run without the cache would say.
            return _fresh_answers(program, binary, addresses) if known else (found, complaint)
        answers = {address: found.get(address, []) for address in new}
        kept.add(answers)
        known |= answers
    return {address: known[address] for address in addresses if known[address]}, ""


def _circumstances(program: str, addresses: Sequence[int]) -> str:
    """What an answer depends on besides the module and its PDB."""
    status = os.stat(program)
    facts = [program, os.path.realpath(program), status.st_size, status.st_mtime_ns]
    if _is_addr2line(program):  # The names that it gives depend on which addresses it was asked about before.
        facts.append(str(list(addresses)))
    elif Path(program).stem.lower() == "llvm-symbolizer":  # This may be a stub that outlasts an upgrade.
        facts.append(_version_of(program))
    return str(facts)


def _is_addr2line(program: str) -> bool:
    return "addr2line" in Path(program).name


def _fresh_answers(program: str, binary: Binary, addresses: Sequence[int]) -> tuple[Chains, str]:
    """The chains of the addresses that have lines, outermost first, and the program's complaint."""
    # The program gets the bytes that were checked, not a file that may have been rebuilt since.
    with tempfile.TemporaryDirectory(prefix="aps5conv-") as folder:
        module = Path(folder, "module")
        module.write_bytes(_pointing_at_copy(binary))
        if binary.pdb:
            Path(folder, _PDB_COPY).write_bytes(binary.pdb)
        request = "".join(f"{binary.image_base + address:#x}\n" for address in addresses)
        if _is_addr2line(program):
            # In its first answer for an inlined function that has no mangled name, it puts the enclosing symbol's.
            twice = "".join(line + line for line in request.splitlines(keepends=True))
            output, complaint = _run([program, "-afi", "-e", "module"], twice, folder)
            chains = _parse_addr2line(output)[1::2]
        else:
            command, start_in = [program, f"--obj={module}", "-i", "--no-demangle", "--output-style=JSON"], folder
            if binary.format == "elf" and _is_split(binary):  # LLVM checks these files by their ids.
                original = Path(os.path.abspath(binary.path))
                start_in = str(original.parent)  # The paths of .dwo files may be relative.
                command.append(f"--dwp={original}.dwp")
            output, complaint = _run(command, request, start_in)
            chains = _parse_llvm(output)
    if len(chains) != len(addresses):
        raise Error(f"{program} answered for {len(chains)} of {len(addresses)} addresses")
    found = {
        address: chain[::-1]
        for address, chain in zip(addresses, chains, strict=True)
        if any(frame.line for frame in chain) and all(frame.symbol for frame in chain[:-1])
    }
    return found, complaint.removeprefix(f"{os.path.abspath(program)}: ")


@cache
def _find_llvm(path: str | None) -> tuple[str | None, int]:
    """The newest llvm-symbolizer on PATH, and its major version."""
    found: list[tuple[int, str]] = []
    for number in range(13, _NEWEST_LLVM + 1):
        if numbered := shutil.which(f"llvm-symbolizer-{number}", path=path):
            found.append((number, numbered))
    plain = shutil.which("llvm-symbolizer", path=path)
    if plain and not any(os.path.samefile(plain, numbered) for _, numbered in found):
        version = re.search(r"version (\d+)", _version_of(plain))
        found.append((int(version[1]) if version else 0, plain))
    if not found:
        return None, 0
    newest, program = max(found)
    return program, newest


@cache
def _version_of(program: str) -> str:
    return _run([program, "--version"], "", None)[0]


def _run(command: list[str], request: str, folder: str | None) -> tuple[str, str]:
    """Its output, and the first line of any complaint."""
    # Neither debuginfod nor a symbol server may be asked: the user has not allowed it.
    unwanted = ("DEBUGINFOD_URLS", "LLVM_SYMBOLIZER_OPTS", "_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    done = subprocess.run(
        [os.path.abspath(command[0]), *command[1:]],
        input=request.encode(),
        capture_output=True,
        cwd=folder,
        env=environment,
        timeout=_TIMEOUT_SECONDS,
    )
    if done.returncode:
        raise Error(f"{command[0]} failed: {done.stderr.decode(errors='replace').strip()[:200]}")
    complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0].strip()
    return done.stdout.decode("utf-8", "backslashreplace"), complaint[:200]


def _parse_llvm(output: str) -> list[list[SourceLine]]:
    """For each address, innermost first."""
    chains = []
    for answer in map(json.loads, filter(str.strip, output.split("\n"))):
        if "Error" in answer:
            raise Error(f"llvm-symbolizer failed: {answer['Error'].get('Message')}")
        chains.append([SourceLine(f["FunctionName"], f["FileName"], f["Line"]) for f in answer["Symbol"]])
    return chains


def _parse_addr2line(output: str) -> list[list[SourceLine]]:
    """For each address, innermost first."""
    chains = []
    _, *answers = re.split(r"^0x[0-9a-f]+\n", output.replace("\r\n", "\n"), flags=re.M)
    for answer in answers:  # A line with the function, then one with `FILE:LINE`. What is unknown is `?` or `??`.
        chain = []
        for symbol, file, line in re.findall(r"(.*)\n(.*):(\d+|\?).*\n", answer):
            chain.append(SourceLine(symbol.strip("?"), file.strip("?"), 0 if line == "?" else int(line)))
        chains.append(chain)
    return chains


def _pointing_at_copy(binary: Binary) -> bytes:
    """The module with the path of its PDB replaced, so that no PDB but the checked copy can be opened."""
    if binary.pdb_identity is None or binary.pdb_name is None:
        return binary.data
    record = b"RSDS" + binary.pdb_identity.guid + binary.pdb_identity.age.to_bytes(4, "little")
    before, _, after = binary.data.partition(record)
    copy = _PDB_COPY.encode() + b"\0"
    return before + record + copy + after[len(copy) :]
