"""Inlined frames, files and lines: from a PDB, and for DWARF which of llvm-symbolizer and addr2line to believe.

pprof asks those programs too. pyelftools needs a minute for a large module.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from aps5conv.api import Binary, Context, Error, SourceLine
from aps5conv_plugins.symbols.addr2line_faults import choose, tell_what_is_in_doubt, why_not_to_ask
from aps5conv_plugins.symbols.checked_file import checked_file, links_to_other_files
from aps5conv_plugins.symbols.discarded import reach_of_discarded_code
from aps5conv_plugins.symbols.dwarf_sections import dwarf_section
from aps5conv_plugins.symbols.inline_cache import KeptAnswers
from aps5conv_plugins.symbols.namesakes import told_apart
from aps5conv_plugins.symbols.pdb_lines import chains_from_pdb
from aps5conv_plugins.symbols.programs import version_of
from aps5conv_plugins.symbols.rebased import is_rebased
from aps5conv_plugins.symbols.replies import Chain, read_llvm
from aps5conv_plugins.symbols.symbolizers import Answers, Chains, fresh_answers, is_addr2line, is_split
from aps5conv_plugins.symbols.tools import INSTALL_LLVM, OLDEST_LLVM, tools_for

_ANSWERING_CODE = (__name__, *(step.__module__ for step in (checked_file, fresh_answers, read_llvm, version_of)))
_MEBIBYTE = 1 << 20


def inlines(binary: Binary, addresses: Sequence[int], context: Context) -> Mapping[int, Sequence[SourceLine]]:
    found = _from_pdb(binary, addresses, context) if binary.pdb else {}
    remaining = [address for address in addresses if address not in found]
    if remaining and dwarf_section(binary, "info"):
        found |= _from_dwarf(binary, remaining, context)
    return told_apart(found)


def _from_pdb(binary: Binary, addresses: Sequence[int], context: Context) -> Chains:
    try:
        return _with_missing_names(chains_from_pdb(binary, addresses), [], binary, context)
    except Error as problem:  # Its DWARF may still serve.
        context.warn(f"{binary.name} gets no lines from its PDB: {problem}")
        return {}


def _from_dwarf(binary: Binary, addresses: Sequence[int], context: Context) -> Chains:
    llvm, addr2lines = tools_for(binary.format)
    if not llvm and not addr2lines:
        context.warn(f"source lines need llvm-symbolizer {OLDEST_LLVM} or later, or addr2line, on PATH; {INSTALL_LLVM}")
        return {}
    clear = _clear_of_discarded_code(binary, addresses, context)
    if not clear:
        return {}
    if is_rebased(binary, context):
        context.warn(
            f"{binary.name}: its DWARF is left out, because it lies elsewhere than the code, as after a rebase; "
            "link it at the base that you want, with -Wl,--image-base"
        )
        return {}
    # LLVM comes first: addr2line is several times slower, and loses inlined frames in DWARF that dwz has packed.
    answers = _ask([llvm, *addr2lines] if llvm else addr2lines, binary, clear, context)
    found = _with_missing_names(answers, addr2lines, binary, context)
    if found and all(len(chain) == 1 for chain in found.values()) and is_split(binary):
        context.note(
            f"{binary.name}: no inlined frames were found in its split DWARF; they need llvm-symbolizer, "
            f"and the .dwo files where they were built or {binary.path.name}.dwp beside it"
        )
    return found


def _clear_of_discarded_code(binary: Binary, addresses: Sequence[int], context: Context) -> list[int]:
    reach = reach_of_discarded_code(binary)
    clear = [address for address in addresses if address >= reach]
    if len(clear) < len(addresses):
        next_mebibyte = (reach // _MEBIBYTE + 1) * _MEBIBYTE
        context.note(
            f"{binary.name}: lines and inlined frames are left out below {reach:#x}, where the DWARF of discarded code "
            f"may lie over them; link it with -Wl,-Ttext={next_mebibyte:#x}"
        )
    return clear


def _with_missing_names(answers: Chains, addr2lines: Sequence[str], binary: Binary, context: Context) -> Chains:
    """LLVM lacks the names that `dwz -m` moved to a shared file. addr2line's count where it has lost no frame."""
    named = _fully_named(answers)
    nameless = [address for address in answers if address not in named]
    if nameless and addr2lines:
        addr2line = choose(addr2lines, binary)
        with suppress(Error):  # The note below tells what is lost.
            others = {} if why_not_to_ask(addr2line, binary) else _answers(addr2line, binary, nameless).found
            for address, other in _fully_named(others).items():
                if _numbers(other) == _numbers(answers[address]):
                    levels = zip(answers[address], other, strict=True)
                    named[address] = tuple(own._replace(symbol=own.symbol or theirs.symbol) for own, theirs in levels)
    if lost := len(answers) - len(named):
        context.note(
            f"{binary.name}: lines are left out at {lost} of {len(answers)} addresses, "
            "where the name of an inlined function cannot be read"
        )
    return named


def _fully_named(chains: Chains) -> Chains:
    """The outermost function needs no name here: the symbols give it one."""
    return {address: chain for address, chain in chains.items() if all(frame.symbol for frame in chain[1:])}


def _numbers(chain: Chain) -> list[int]:
    return [frame.line for frame in chain]


def _ask(programs: Sequence[str], binary: Binary, addresses: Sequence[int], context: Context) -> Chains:
    """The first program's answers. The next is asked only if this one fails, or cannot read the module.

    Any addr2lines come last, and only one of them is asked.
    """
    program, *others = programs
    if is_addr2line(program):
        program, others = choose(programs, binary), []
        if reason := why_not_to_ask(program, binary):
            context.warn(reason)
            return {}
    try:
        found, complaint, _ = _answers(program, binary, addresses)
    except Error as failure:
        if not others:
            raise
        context.note(f"{binary.name}: {failure}")
        return _ask(others, binary, addresses, context)
    if is_addr2line(program):
        tell_what_is_in_doubt(program, binary, context, has_all_lines=len(found) == len(addresses))
    # LLVM 19 passes over this older form of compression without a word.
    if not found and others and (complaint or binary.section_named(".zdebug_info")):
        found = _ask(others, binary, addresses, context)
    if complaint:
        say = context.note if found else context.warn
        say(f"{binary.name}: {Path(program).name} says: {complaint}")
    return found


def _answers(program: str, binary: Binary, addresses: Sequence[int]) -> Answers:
    """As `fresh_answers`, but the program is asked only about the addresses that it has not answered before."""
    if is_split(binary) or links_to_other_files(binary):  # The cache would not see those change.
        return fresh_answers(program, binary, addresses)
    kept = KeptAnswers([binary.data, _circumstances(program, binary, addresses)], _ANSWERING_CODE)
    known = kept.recall(addresses)
    if new := [address for address in addresses if address not in known]:
        try:
            fresh = fresh_answers(program, binary, new)
        except Error:
            if not known:
                raise
            return fresh_answers(program, binary, addresses)
        if fresh.complaint:  # Nothing is kept, and the user hears what a run without the cache would say.
            return fresh_answers(program, binary, addresses) if known else fresh
        answers = {address: fresh.found.get(address, ()) for address in new}
        if fresh.may_be_kept:
            kept.add(answers)
        known |= answers
    return Answers({address: known[address] for address in addresses if known[address]})


def _circumstances(program: str, binary: Binary, addresses: Sequence[int]) -> bytes:
    """What an answer depends on besides the module's bytes."""
    status = os.stat(program)
    facts = [program, os.path.realpath(program), status.st_size, status.st_mtime_ns, binary.image_base]
    if is_addr2line(program):  # The names that it gives depend on which addresses it was asked about before.
        facts.append(str(list(addresses)))
    elif Path(program).stem.lower() == "llvm-symbolizer":  # This may be a stub that outlasts an upgrade.
        facts.append(version_of(program))
    return ascii(facts).encode()
