"""Fuzz the parsers of companions, line tables, symbolizers' answers, machine code and source paths.

    pip install atheris
    python fuzz/fuzz_symbols.py TARGET [-max_total_time=300] [other libFuzzer flags]

A finding is a hang, too much memory, or any exception but aps5conv.Error.
"""

import gzip
import lzma
import re
import struct
import zlib
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["aps5conv", "aps5conv_plugins"]):
    from aps5conv.naming import calls, companions, decoding, originals, sampled
    from aps5conv.naming.footprints import Footprints
    from aps5conv.naming.gate import _binary
    from aps5conv.naming.source_search import SourceSearch
    from aps5conv.naming.wanted import Wanted
    from aps5conv_plugins.symbols import (
        breakpad,
        discarded,
        dwarf_sections,
        elf,
        nids,
        padding,
        rebased,
        replies,
        stubs,
    )
    from aps5conv_plugins.symbols.codeview import chains, functions

from purepdb import PDB

from fuzz import ADDRESSES, CONTEXT, DATA, WORK, elf_seeds, image, main

CODEVIEW = gzip.decompress((DATA / "toolchains/codeview.pdb.gz").read_bytes())


def places_of_records(pdb):
    for stream in (pdb.dbi.modules[0].sym_stream, 4, 2, pdb.dbi.symrecord_stream_index):
        (block,) = pdb.msf.stream_blocks[stream]
        start = block * pdb.msf.super.block_size
        yield from range(start, start + pdb.msf.stream_size(stream))


PLACES_IN_CODEVIEW = list(places_of_records(PDB.from_bytes(CODEVIEW)))


def breakpad_file(data):
    binary = replace(image(b""), breakpad=b"MODULE " + data)
    list(breakpad.names(binary, ADDRESSES, CONTEXT))
    breakpad.inlines(binary, ADDRESSES, CONTEXT)


def debug_sections(data):
    companions.debug_file_of(image(data, name=".gnu_debuglink"), ())
    companions.embedded_debug_file(image(data, name=".gnu_debugdata"))


def elf_code(data):
    """Build ids, dynamic tables, stubs, padding and calls, and the file as an original and as its image."""
    binary = _binary("fuzz", Path("fuzz"), data)
    companions.breakpad_file_of(binary, ())
    for source in (elf.names, stubs.plt_names, padding.bounds):
        list(source(binary, ADDRESSES, CONTEXT))
    footprints = Footprints(returns=lambda: [ADDRESSES, ()], sampled=lambda: [(), ADDRESSES])
    wanted = Wanted(name="", identity=None, _addresses="file offset", _footprints=footprints)
    calls.weigh(binary, wanted)
    sampled.weigh(binary, wanted)
    originals.difference(replace(WORK, sections=WORK.segments), binary)
    if originals.guest_segments(binary):
        originals.difference(binary, WORK)


def line_table(data):
    rebased.is_rebased(image(data, name=".debug_line"), CONTEXT)
    assert discarded.reach_in(dwarf_sections.unpacked(data), range(0x1000, 0x2400), is_golds=True) >= 0


def pdb_records(data):
    """The data is laid over a real PDB's blocks of symbols, lines and ids, which the gate does not read."""
    damaged = bytearray(CODEVIEW)
    for at, byte in zip(PLACES_IN_CODEVIEW, data, strict=False):
        damaged[at] = byte
    pdb = PDB.from_bytes(bytes(damaged))
    found = functions.Functions(pdb)
    assert set(found.parents.values()) <= found.sizes.keys()
    for chain in chains.chains_in(pdb, range(0x1000, 0x1060)).values():
        assert all(tuple(map(type, level)) == (str, str, int, int, str) and level.line >= 0 for level in chain)


def symbolizer_answers(data):
    """LLVM's lines must read together as they do apart."""
    replies.read_addr2line(BytesIO(data))
    apart = [chain for line in BytesIO(data) for chain in replies.read_llvm(BytesIO(line))]
    assert repr(replies.read_llvm(BytesIO(data))) == repr(apart)


def machine_code(data):
    """The first bytes say where the samples and the return addresses are. Each must get a row."""
    code = data[4:]
    sampled, returns = {at for at in data[:2] if at < len(code)}, {at + 1 for at in data[2:4] if at < len(code)}
    for is_whole in (True, False):
        rows = decoding.decode(code, 0, decoding.Footholds(sampled, returns, None), is_whole=is_whole)
        assert sampled <= {row.rva for row in rows}
        assert all(any(row.rva < address <= row.end for row in rows) for address in returns)
        for row in rows:
            assert row.target is None or row.slot is None


def source_path(data):
    """Whatever a build recorded, a file is found only below the folder."""
    file, folder = data.decode(errors="replace"), DATA / "toolchains"
    for match in SourceSearch([folder], [file]).best(file):
        assert match.path.resolve().is_relative_to(folder.resolve()) or match.path.resolve().is_relative_to(Path.cwd())


def elf_code_seeds():
    for seed in elf_seeds():
        yield from (seed, seed[:40] + bytes(8) + seed[48:58] + bytes(6) + seed[64:])  # Also without section headers.


def line_table_seeds():
    """libwork.so's, as if all its code were discarded."""
    stored = WORK.contents(WORK.section_named(".debug_line"))
    table = re.sub(rb"(?s)(?<=\x00\x09\x02).{8}", bytes(8), stored)
    yield from (table, b"ZLIB" + struct.pack(">Q", len(table)) + zlib.compress(table))
    yield struct.pack("<IIQQ", 1, 0, len(table), 1) + zlib.compress(table)
    raw_frame = b"\x28\xb5\x2f\xfd\x00\x58" + (len(table) << 3 | 1).to_bytes(3, "little") + table  # Of zstd.
    yield struct.pack("<IIQQ", 2, 0, len(table), 1) + raw_frame


def answers_seeds():
    yield b"0x01\ninner\na.h:5 (discriminator 2)\nouter\na.c:20\n0x02\n??\n??:?\n"
    yield b'{"Address":"0x1","Symbol":[{"FileName":"a.c","FunctionName":"outer","Line":20}]}\n' * 3
    yield b'{"Error":{"Message":"no such file"}}\n'


TARGETS = {
    "breakpad": (breakpad_file, lambda: [(DATA / "toolchains/inlined.sym").read_bytes()]),
    "debug_sections": (debug_sections, lambda: [b"a.debug\0" + struct.pack("<I", 7), lzma.compress(bytes(99))]),
    "elf_code": (elf_code, elf_code_seeds),
    "host_library": (lambda data: nids.symbol_text(BytesIO(data)), elf_seeds),
    "line_table": (line_table, line_table_seeds),
    "machine_code": (machine_code, lambda: [bytes.fromhex("00050407 e8fbffffff ffd0 75f7 ff2510000000 c3")]),
    "nids": (nids.parse_list, lambda: [b"F7122MX-Csw GameAudioMix\n", '"F7122MX-Csw",a\r\n'.encode("utf-16")]),
    "pdb_records": (pdb_records, lambda: [bytes(CODEVIEW[at] for at in PLACES_IN_CODEVIEW)]),
    "registry": (stubs.parse_registry, lambda: [b'[{"nid":"a","targetOffset":"0x10","callSites":["0x1"]}]']),
    "source_path": (source_path, lambda: [b"C:\\src\\..\\inlined.c", b"../../conftest.py"]),
    "symbolizer_answers": (symbolizer_answers, answers_seeds),
}

if __name__ == "__main__":
    main(TARGETS, __doc__)
