"""The DWARF of code that the linker discarded never gives its lines to live code."""

import re
import struct
import sys
import zlib
from pathlib import Path

import pytest

from aps5conv.api import Error
from aps5conv_plugins.symbols import discarded
from aps5conv_plugins.symbols.dwarf_sections import unpacked
from tests.support.toolchains import instructions
from tests.support.viewers import output_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STORED = 0x77000000
"""Each statement stores this plus the number of its line."""
END = b"\x00\x01\x01"
LIVE = range(0x80000, 0xA0000)

needs_tools = pytest.mark.needs("gcc", "nm", "objdump", "addr2line", "llvm-symbolizer-19")


def function(name, statements, visibility="default"):
    head = f'__attribute__((visibility("{visibility}"))) void {name}(volatile int *p) {{'
    return [head, *[f"*p = {STORED} + __LINE__;"] * statements, "}"]


def compile_lines(name, lines, flags=""):
    Path(f"{name}.c").write_text("\n".join(lines) + "\n")
    output_of("gcc", "-O1", "-g", "-fPIC", *flags.split(), "-c", f"{name}.c")


def size_of(name, path):
    return int(re.search(rf"(\w+) T {name}\n", output_of("nm", "-S", path))[1], 16)


def build(flags):
    """Makes m.so, and returns the size of the function that is discarded from it."""
    lines = [*function("small", 5), *function("dead", 1500, "hidden"), *function("large", 1800)]
    compile_lines("m", lines, f"-ffunction-sections {flags}")
    output_of("gcc", "-shared", "-Wl,--gc-sections", *flags.split(), "m.o", "-o", "m.so")
    return size_of("dead", "m.o")


def true_frames():
    """For each statement's address, its function and its line."""
    stores = ((at, name, re.search(r"movl +\$(0x77\w{6}),", text)) for at, name, text in instructions("m.so"))
    return {at: (name, int(store[1], 16) - STORED) for at, name, store in stores if store}


def assert_lines_begin_at(reach, frames_in):
    truth = true_frames()
    assert min(truth) < reach < max(truth)
    expected = [[(name, line if at >= reach else 0)] for at, (name, line) in truth.items()]
    assert frames_in(Path("m.so"), *truth, inline=True) == expected


@needs_tools
@pytest.mark.parametrize(
    "flags",
    [
        "-fuse-ld=bfd",
        "-fuse-ld=gold",
        pytest.param("-fuse-ld=lld", marks=pytest.mark.needs("ld.lld")),
        "-gdwarf-3",
        "-gdwarf-4",
        "-gdwarf64",
        "-gsplit-dwarf",
        "-gz",
        "-Wl,--compress-debug-sections=zlib-gnu",
    ],
)
def test_lines_are_left_out_as_far_as_it_reaches_and_right_beyond(frames_in, flags):
    assert_lines_begin_at(build(flags), frames_in)


@needs_tools
def test_with_gold_it_need_not_start_at_zero(frames_in):
    compile_lines("dead", ['__asm__(".text; nop; nop; nop");', *function("dead", 1500, "hidden")])
    compile_lines("m", [*function("small", 5), *function("large", 1800)])
    output_of("gcc", "-shared", "-fuse-ld=gold", "-Wl,--gc-sections", "dead.o", "m.o", "-o", "m.so")
    assert_lines_begin_at(3 + size_of("dead", "dead.o"), frames_in)


@needs_tools
def test_with_gold_it_may_start_in_live_code(frames_in):
    compile_lines("dead", ['__asm__(".text; .fill 4000, 1, 0x90");', *function("dead", 500, "hidden")])
    compile_lines("m", [*function("under", 1800), *function("beyond", 5)], "-ffunction-sections")
    output_of("gcc", "-shared", "-fuse-ld=gold", "-Wl,--gc-sections", "dead.o", "m.o", "-o", "m.so")
    start_of_beyond = min(at for at, name, _ in instructions("m.so") if name == "beyond")
    assert_lines_begin_at(start_of_beyond, frames_in)


@needs_tools
@pytest.mark.needs("ld.lld")
def test_a_function_that_lld_folded_counts_as_discarded(frames_in):
    compile_lines("m", [*function("small", 5), *function("large", 1800)])
    twin = "void {}(volatile int *p) {{ " + "*p = 7; " * 1500 + "}}"
    compile_lines("twins", [twin.format("one"), twin.format("other")], "-ffunction-sections -fno-ipa-icf")
    output_of("gcc", "-shared", "-fuse-ld=lld", "-Wl,--icf=all,-Bsymbolic", "m.o", "twins.o", "-o", "m.so")
    assert_lines_begin_at(size_of("other", "twins.o"), frames_in)


@needs_tools
def test_addr2line_is_kept_from_it_too(frames_in, hide_llvm):
    build("")
    truth = true_frames()
    first, last = min(truth), max(truth)
    hide_llvm()
    assert frames_in(Path("m.so"), first, last, inline=True) == [[("small", 0)], [truth[last]]]


@needs_tools
def test_a_note_says_so_only_if_a_sample_lies_there(run, write):
    reach, truth = build(""), true_frames()
    said = run(write(f"m.so+{min(truth):#x} 1\n"), "--unverified", "--inline").err
    assert f"m.so: lines and inlined frames are left out below {reach:#x}" in said
    assert "left out" not in run(write(f"m.so+{max(truth):#x} 1\n"), "--unverified", "--inline").err


@needs_tools
@pytest.mark.parametrize("linker", ["bfd", "gold", pytest.param("lld", marks=pytest.mark.needs("ld.lld"))])
def test_the_notes_advice_brings_all_lines_back(run, write, frames_in, linker):
    build(f"-fuse-ld={linker}")
    said = run(write(f"m.so+{min(true_frames()):#x} 1\n"), "--unverified", "--inline").err
    advice = re.search(r"link it with (\S+)", said)[1]
    build(f"-fuse-ld={linker} {advice}")
    truth = true_frames()
    assert frames_in(Path("m.so"), *truth, inline=True) == [[frame] for frame in truth.values()]


@needs_tools
def test_a_second_run_takes_the_reach_from_the_cache(frames_in, monkeypatch):
    monkeypatch.setattr("aps5conv.naming.cache.SMALLEST_INPUT", 0)
    build("")
    truth = true_frames()
    first, last = min(truth), max(truth)
    frames_in(Path("m.so"), last, inline=True)
    monkeypatch.delattr(discarded, "reach_in")
    assert frames_in(Path("m.so"), first, last, inline=True) == [[("small", 0)], [truth[last]]]


def reach_in(table):
    return discarded.reach_in(table, LIVE)


def start_at(address):
    return b"\x00\x09\x02" + struct.pack("<Q", address)


def unit(program, *, version=4, instruction_bytes=1, line_range=14, is_64_bit=False):
    """Its special opcodes begin at 13."""
    length = struct.Struct("<Q" if is_64_bit else "<I")
    operations = b"\x01" if version >= 4 else b""
    header = (
        bytes([instruction_bytes]) + operations + bytes([1, 0xFB, line_range, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
    )
    sizes = b"\x08\x00" if version == 5 else b""
    body = struct.pack("<H", version) + sizes + length.pack(len(header)) + header + program
    mark = b"\xff\xff\xff\xff" if is_64_bit else b""
    return mark + length.pack(len(body)) + body


@pytest.mark.parametrize("is_64_bit", [False, True])
@pytest.mark.parametrize("version", [2, 3, 4, 5])
@pytest.mark.parametrize(
    ("opcodes", "reach"),
    [
        pytest.param(bytes([13 + 3 * 14 + 13]), 3 * 4, id="special"),
        pytest.param(b"\x08", 17 * 4, id="const_add_pc"),
        pytest.param(b"\x02\xb9\x64", 12857 * 4, id="advance_pc"),
        pytest.param(b"\x09\x34\x12", 0x1234, id="fixed_advance_pc"),
        pytest.param(start_at(0x500), 0x500, id="set_address"),
        pytest.param(b"\x03\xff\x7e\x05\x08\x00\x02\x04\x20", 0, id="operands are no opcodes"),
        pytest.param(b"\x05\x00\x01\x01\x08", 17 * 4, id="nor an end"),
    ],
)
def test_each_opcode_moves_as_dwarf_says(opcodes, reach, version, is_64_bit):
    program = start_at(0) + opcodes + END + start_at(0x90000) + b"\x08" + END
    assert reach_in(unit(program, version=version, instruction_bytes=4, is_64_bit=is_64_bit)) == reach


def test_the_longest_sequence_of_any_unit_counts():
    short, long, live = start_at(0) + b"\x02\x05" + END, start_at(0) + b"\x08" + END, start_at(0x90000) + END
    assert reach_in(unit(live)) == 0
    assert reach_in(unit(live) + bytes(8) + unit(short + live + long + short) + unit(short)) == 17
    assert reach_in(unit(long) + unit(long, line_range=10)) == 24


def test_only_live_sequences_of_one_extent_are_twins():
    empty, long = start_at(0x90000) + END, start_at(0x90000) + b"\x08" + END
    assert reach_in(unit(long) + unit(long)) == 17
    assert reach_in(unit(empty) + unit(long)) == 0
    as_long = start_at(0x90000) + b"\x02\x11" + END
    assert discarded.reach_in(unit(long) + unit(as_long), LIVE, is_golds=True) == 17
    marked_as_dead = start_at(2**64 - 1) + b"\x08" + END
    assert reach_in(unit(marked_as_dead) + unit(marked_as_dead)) == 0


@pytest.mark.parametrize(
    ("extents", "reach"),
    [
        pytest.param([(0, 9), (9, 20), (30, 40)], None, id="apart"),
        pytest.param([(0, 9), (5, 5)], None, id="one is empty"),
        pytest.param([(0, 9), (8, 20), (20, 40)], 20, id="in part"),
        pytest.param([(5, 9), (0, 20), (30, 40)], 20, id="one inside"),
        pytest.param([(0, 9), (0, 20), (30, 40)], 20, id="with one start"),
        pytest.param([(0, 30), (5, 9), (20, 40), (50, 60)], 40, id="one over two"),
    ],
)
def test_with_gold_it_reaches_as_far_as_sequences_overlap(extents, reach):
    table = unit(b"".join(start_at(LIVE.start + start) + bytes([2, end - start]) + END for start, end in extents))
    assert discarded.reach_in(table, LIVE, is_golds=True) == (LIVE.start + reach if reach else 0)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (unit(start_at(0) + END)[:-1], "damaged"),
        (unit(start_at(0) + b"\x02"), "damaged"),
        (unit(start_at(0) + b"\x02" + b"\x80" * 100), "damaged"),
        (unit(start_at(0) + b"\x08" + END, line_range=0), "damaged"),
        (unit(start_at(0) + END, version=6), "unknown version 6"),
    ],
    ids=["unit cut off", "opcode cut off", "endless number", "no line range", "version"],
)
def test_a_table_that_cannot_be_followed_is_refused(table, message):
    with pytest.raises(Error, match=message):
        reach_in(table)


def elf_header(kind, size):
    return struct.pack("<IIQQ", kind, 0, size, 1)


PACKED = {
    "GNU": b"ZLIB" + struct.pack(">Q", 6) + zlib.compress(b"abcdef"),
    "zlib": elf_header(1, 6) + zlib.compress(b"abcdef"),
    "zstd": elf_header(2, 6) + zstd.compress(b"abc") + zstd.compress(b"def"),
}


@pytest.mark.parametrize("form", PACKED)
def test_a_compressed_section_is_unpacked_whole_or_refused(form):
    assert unpacked(PACKED[form]) == b"abcdef"
    with pytest.raises(Error, match="compressed DWARF is damaged"):
        unpacked(PACKED[form][:-8])


def test_a_section_cannot_unpack_to_more_than_it_states_or_the_limit():
    with pytest.raises(Error, match="compressed DWARF is damaged"):
        unpacked(elf_header(1, 5) + zlib.compress(b"abcdef"))
    with pytest.raises(Error, match="over the limit"):
        unpacked(elf_header(1, 1 << 40) + zlib.compress(b"abcdef"))
