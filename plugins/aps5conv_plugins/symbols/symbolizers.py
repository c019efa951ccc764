"""How llvm-symbolizer and addr2line are asked."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from aps5conv.api import Binary, Error
from aps5conv_plugins.symbols.checked_file import checked_file, full_path
from aps5conv_plugins.symbols.dwarf_sections import dwarf_section, unpacked
from aps5conv_plugins.symbols.programs import run_side_by_side
from aps5conv_plugins.symbols.replies import Chain, read_addr2line, read_llvm

_MOST_PROCESSES = 4
FEWEST_ADDRESSES_A_PROCESS = 1000
MOST_BYTES_IN_ALL_PROCESSES = 1 << 30  # Each one loads the module for itself.

Chains = dict[int, Chain]


class Answers(NamedTuple):
    found: Chains
    """For the addresses that have debug information."""
    complaint: str = ""
    may_be_kept: bool = True
    """Not if the module was read in place, where a program may heed files that the cache does not know of."""


def is_addr2line(program: str) -> bool:
    return "addr2line" in Path(program).name


def is_split(binary: Binary) -> bool:
    """Whether its DWARF names .dwo or object files that hold the rest, or has the index that comes with those."""
    if not dwarf_section(binary, "addr"):
        return False
    if dwarf_section(binary, "gnu_pubnames") or b".dwo\0" in binary.data:
        return True
    section = dwarf_section(binary, "str")
    strings = unpacked(binary.contents(section)) if section else b""
    return b".dwo\0" in strings or b".o\0" in strings


def fresh_answers(program: str, binary: Binary, addresses: Sequence[int]) -> Answers:
    with checked_file(_without_symbols(binary) if is_addr2line(program) else _without_pdb(binary)) as module:
        requests = [f"{binary.image_base + address:#x}\n" for address in addresses]
        if is_addr2line(program):
            chains, complaint = _ask_addr2line(program, module.path, requests)
        else:
            chains, complaint = _ask_llvm(program, module.path, requests, binary)
    if len(chains) != len(addresses):
        raise Error(f"{program} answered for {len(chains)} of {len(addresses)} addresses")
    found = {address: chain for address, chain in zip(addresses, chains, strict=True) if chain}
    return Answers(found, complaint.removeprefix(f"{os.path.abspath(program)}: "), may_be_kept=module.is_a_copy)


def _without_symbols(binary: Binary) -> Binary:
    """Symbols lead addr2line astray.

    In ELF, an inlined function that has no mangled name, such as a static one, gets the enclosing symbol's.
    In PE, a symbol that lies elsewhere than its namesake in the DWARF passes for a sign that the module was rebased.
    Code without DWARF then gets the answer for the address that far away.
    """
    data = bytearray(binary.data)
    for name in ("symbols", "dynamic_symbols"):
        if table := binary.tables.get(name):
            data[table.offset : table.offset + table.file_size] = bytes(len(binary.view(table)))
    return replace(binary, data=bytes(data))


def _without_pdb(binary: Binary) -> Binary:
    """With an empty name for its PDB. LLVM may prefer any PDB of that name to the DWARF, or fail for want of one."""
    if binary.pdb_identity is None or not binary.pdb_name:
        return binary
    record = b"RSDS" + binary.pdb_identity.guid + binary.pdb_identity.age.to_bytes(4, "little")
    before, _, after = binary.data.partition(record)
    return replace(binary, data=before + record + b"\0" + after[1:])


def _ask_addr2line(program: str, module: Path, requests: Sequence[str]) -> tuple[list[Chain], str]:
    # In the first answer of 2.36, an inlined function that has no mangled name has none at all.
    twice = "".join(request + request for request in requests)
    command = [program, "-afi", f"--exe={module.name}"]  # As an argument of its own, `@name` would mean more options.
    (reply,) = run_side_by_side(command, [twice], module.parent, read_addr2line)
    return reply.output[1::2], reply.complaint


def _ask_llvm(program: str, module: Path, requests: Sequence[str], binary: Binary) -> tuple[list[Chain], str]:
    command, start_in = [program, f"--obj={module}", "-i", "--no-demangle", "--output-style=JSON"], module.parent
    if binary.format == "elf" and is_split(binary):  # LLVM checks these files by their ids.
        original = full_path(binary)
        start_in = original.parent  # The paths of .dwo files may be relative.
        command.append(f"--dwp={original}.dwp")
    replies = run_side_by_side(command, _shares(requests, binary), start_in, read_llvm)
    chains = [chain for reply in replies for chain in reply.output]
    return chains, next((reply.complaint for reply in replies if reply.complaint), "")


def _shares(requests: Sequence[str], binary: Binary) -> list[str]:
    """What each process is asked. LLVM uses one core, and its answer for an address does not depend on the others.

    Neighbours stay together, so that few compilation units are read twice.
    """
    worth_starting = len(requests) // FEWEST_ADDRESSES_A_PROCESS
    fit_in_memory = MOST_BYTES_IN_ALL_PROCESSES // len(binary.data)
    processes = max(1, min(os.cpu_count() or 1, _MOST_PROCESSES, worth_starting, fit_in_memory))
    cuts = [len(requests) * share // processes for share in range(processes + 1)]
    return ["".join(requests[first:last]) for first, last in pairwise(cuts)]
