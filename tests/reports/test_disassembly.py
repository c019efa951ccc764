"""`--to disasm`, against objdump, the truth tables and code that is assembled by hand."""

import json
import re
import shutil
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aps5conv.api import Context, chosen_functions, disassemblies
from aps5conv.naming.decoding import Footholds, decode
from tests.support.corpus import ADDRESSES, DRIVER_RECORD, LIBS, LINUX, OTHER_BUILD, ROOT, SMALL, STACKS, rows_of, truth
from tests.support.images import CODE, pe_file, record_for, without_timestamp, wrap_elf
from tests.support.listings import listings_in, module_of
from tests.support.runs import BAD, DRAW
from tests.support.toolchains import instructions

DISASM = ["--to", "disasm", "--no-system-dlls"]
ALL = [*DISASM, "--function", ".", "--top", "0", "--disasm-context", "100000"]
BLIT = "libDriver.prx!blit8888"
PREFIXES = {"cs", "data16", "rex.W", "notrack", "bnd"}
SYNONYMS = {"xchg": "nop", "movs": "movsq", "stos": "stosq"}


def operation(text):
    word = next(word for word in text.split() if word not in PREFIXES)
    return SYNONYMS.get(word, word)


def image_base(path):
    data = path.read_bytes()
    field = int.from_bytes(data[0x3C:0x40], "little") + 48
    return int.from_bytes(data[field : field + 8], "little") if data.startswith(b"MZ") else 0


def sampled(capture, module):
    """Self samples by RVA, from the capture's own text."""
    counts = Counter()
    for rva, count in re.findall(rf"(?m){re.escape(module)}\+(0x\w+) (\d+)\r?$", capture.read_text(encoding="utf-8")):
        counts[int(rva, 16)] += int(count)
    return counts


@pytest.fixture
def listed(run, write):
    """The listings of some machine code, given stacks in which `@` is the start of that code."""

    def listed(code, stacks, *options, **module):
        image, record = module_of(bytes.fromhex(code), **module)
        write(image, "m.dll")
        stacks = re.sub(r"@(\d+)", lambda offset: f"m.dll+{0x1000 + int(offset[1]):#x}", stacks)
        return run(write(f"{record}{stacks}\n"), *DISASM, *options)

    return listed


def texts(listing):
    return [(row.at - 0x1000, row.own, row.inclusive, row.text) for row in listing.rows]


def test_the_division_is_in_draw(run):
    draw = listings_in(run(BAD, *DISASM))[DRAW]
    (index,) = (index for index, row in enumerate(draw.rows) if row.text.startswith("div "))
    assert max(draw.rows).at == draw.rows[index + 1].at  # A sample is taken when the slow instruction is done.
    in_draw = {rva: n for rva, n in sampled(BAD / "cpu.collapsed.txt", "libAgc.prx").items() if 0x23F0 <= rva < 0x2490}
    assert {row.at: row.own for row in draw.rows if row.own} == in_draw
    assert draw.own == sum(in_draw.values())


@pytest.mark.needs("objdump")
@pytest.mark.parametrize(
    ("capture", "path"),
    [
        *((STACKS, LIBS / name) for name in ("libDriver.prx", "libStripped.dll", "msvc style.dll", "host.exe")),
        (LINUX / "late/cpu.collapsed.txt", LINUX / "libs/libwork.so"),
    ],
    ids=lambda path: path.name,
)
def test_instructions_and_targets_are_objdumps(load, capture, path):
    base = image_base(path)
    expected = {address - base: text for address, _, text in instructions(path, "-Mintel", "--no-show-raw-insn")}
    profile = load(capture, libs=path.parent, names="raw")
    functions = [each for each in profile.functions if each.module and each.module.name == path.name]
    found = [row for each in disassemblies(profile, functions, Context(), around=10**6) for row in each.instructions]
    assert {row.rva: row.own for row in found if row.own} == sampled(capture, path.name)
    for row in found:
        assert operation(row.text) == operation(expected[row.rva]), row
        if row.target is not None:
            assert int(expected[row.rva].split()[1], 16) - base == row.target
        if row.inclusive > row.own:
            assert operation(row.text) == "call"
    starts = {int(row["func_start"], 16): row for row in rows_of(path.name, capture.parents[1]) if row["symbol"]}
    for row in found:
        if row.target in starts and row.text.startswith("call") and path.name != "libStripped.dll":  # Its twin's names.
            assert row.target_name in [starts[row.target]["symbol"], *starts[row.target]["aliases"].split()]


def test_instructions_add_up_to_the_truth_of_each_function(load):
    profile = load(STACKS, libs=LIBS)
    listings = disassemblies(profile, profile.functions, Context())
    found = {(each.function.module.name, each.function.start): each for each in listings if each.is_decoded}
    rows = [row for row in truth("functions") if row["module"] == "libDriver.prx" and row["func_start"]]
    assert any(".cold" in row["symbol"] for row in rows)
    for row in rows:
        listing = found[row["module"], int(row["func_start"], 16)]
        assert (listing.own, listing.inclusive) == (int(row["late_self"]), int(row["late_inclusive"]))
        assert sum(each.own for each in listing.instructions) == listing.own
        assert max(each.inclusive for each in listing.instructions) <= listing.inclusive


@pytest.mark.needs("llvm-symbolizer-19")
def test_lines_are_llvms_and_an_inlined_function_has_only_its_own_instructions(load):
    profile = load(STACKS, libs=LIBS, inline=True)
    (churn,) = (each for each in profile.functions if each.symbol == "_ZN3drv5churnEyi" and "Driver" in each.spelling)
    (listing,) = disassemblies(profile, [churn], Context())
    found, counts = {row.rva: row for row in listing.instructions}, sampled(STACKS, "libDriver.prx")
    total = 0
    for row in (row for row in rows_of("libDriver.prx") if row["is_leaf"] == "1" and row["inlines"]):
        chain, rva = json.loads(row["inlines"]), int(row["rva"], 16)
        assert (rva in found) == any(symbol == churn.symbol for symbol, _, _ in chain)
        if rva in found:
            total += counts[rva]
            assert (found[rva].file.rpartition("/")[2], found[rva].line) == tuple(chain[0][1:])
            assert found[rva].host
    assert listing.own == total > 0


def test_a_flat_capture_has_the_same_self_counts(run):
    flat, stacks = (
        listings_in(run(each, "--libs", LIBS, *DISASM, "--function", "blit")) for each in (ADDRESSES, STACKS)
    )
    assert flat == stacks
    callers = listings_in(run(ADDRESSES, "--libs", LIBS, *DISASM, "--function", "drv_frame$"))[
        "libDriver.prx!drv_frame"
    ]
    assert {operation(row.text) for row in callers.rows if row.inclusive > row.own} == {"call"}


def test_recursion_counts_once_and_a_caller_counts_at_its_call(listed):
    (listing,) = listings_in(listed("e8fbffffff ffd0 c3", "@5;@5;@7;@5;@7 3\n@0 1")).values()
    assert texts(listing) == [(0, 1, 4, "call 0x1000 <f>"), (5, 0, 3, "call rax"), (7, 3, 3, "ret")]
    assert (listing.own, listing.inclusive) == (4, 4)


def test_a_hidden_callee_leaves_its_samples_at_the_call(listed):
    (listing,) = listings_in(listed("ffd0 c3", "@2;other 3", "--hide", "other")).values()
    assert texts(listing) == [(0, 3, 3, "call rax"), (2, 0, 0, "ret")]


@pytest.mark.parametrize("data", ["48b8", "00100000 08100000", "06"], ids=["swallows", "table", "invalid"])
def test_data_amid_code_is_not_decoded(listed, data):
    size = len(bytes.fromhex(data))
    (listing,) = listings_in(listed(f"ffe0 {data} 48f7f1 c3 9090909090909090", f"@{2 + size} 5")).values()
    assert texts(listing) == [
        (0, 0, 0, "jmp rax"),
        (2, 0, 0, f"(not decoded: {bytes.fromhex(data).hex(' ')})"),
        (2 + size, 5, 5, "div rcx"),
        (5 + size, 0, 0, "ret"),
    ]


def test_code_that_no_branch_leads_to_is_shown(listed):
    (listing,) = listings_in(listed("ffe0 31c0 c3", "@0 1")).values()
    assert [row.text for row in listing.rows] == ["jmp rax", "xor eax, eax", "ret"]


def test_a_jump_over_a_prefix_shows_both_instructions(listed):
    (listing,) = listings_in(listed("7401 f0 0fb10a c3", "@2 1\n@3 2")).values()
    assert [(row.own, row.text.split()[0]) for row in listing.rows] == [
        (0, "je"),
        (1, "lock"),
        (2, "cmpxchg"),
        (0, "ret"),
    ]


def test_addresses_in_no_function_are_one_listing_of_their_loop(listed):
    found = listings_in(listed("cc48b8 ffc9 48f7f1 75f9 c3 31c0", "@5 3\n@8 4", is_a_function=False))
    assert texts(found["m.dll+0x1008 and 1 more near it, in no known function"]) == [
        (3, 0, 0, "dec ecx"),
        (5, 3, 3, "div rcx"),
        (8, 4, 4, "jne 0x1003"),
        (10, 0, 0, "ret"),
    ]
    assert len(found) == 1


def test_a_call_whose_start_is_unknown_is_not_guessed(listed):
    (listing,) = listings_in(listed("41ffd0 c3", "@3;x 2", "--function", "m.dll", is_a_function=False)).values()
    assert texts(listing) == [(2, 0, 2, "(not decoded: d0)"), (3, 0, 0, "ret")]


def test_context_leaves_out_what_is_far_from_a_sample(listed):
    result = listed("50" * 20 + "c3", "@2 1\n@15 1", "--disasm-context", "1")
    assert [row.at - 0x1000 for row in listings_in(result)["m.dll!f"].rows] == [1, 2, 3, 14, 15, 16]
    assert result.out.count("...") == 1
    assert listed("c3", "@0 1", "--disasm-context", "-1").failed_with("0 or more")


@pytest.mark.parametrize("machine", [0x14C, 0xAA64], ids=["x86", "arm64"])
def test_other_machines_are_refused(listed, machine):
    result = listed("4090c3", "@0 1", machine=machine)
    assert [texts(listing) for listing in listings_in(result).values()] == [[(0, 1, 1, "")]]
    assert "m.dll is not x86-64 code" in result.warnings[0]


def test_an_address_outside_the_code_keeps_its_count(listed):
    result = listed("c3", "@4096 7")
    assert [texts(listing) for listing in listings_in(result).values()] == [[(4096, 7, 7, "")]]
    assert "no code at these addresses" in result.out


@pytest.mark.needs("objdump")
def test_an_import_is_named(run, write):
    path = LIBS / "libDriver.prx"
    rva = next(at for at, _, text in instructions(path) if "<__imp_GetLastError>" in text) - image_base(path)
    capture = write(f"{DRIVER_RECORD}libDriver.prx+{rva:#x} 1\n")
    (listing,) = listings_in(run(capture, "--libs", LIBS, *DISASM)).values()
    assert "<KERNEL32.dll!GetLastError>" in listing.at(rva).text


@pytest.mark.needs("objdump")
def test_guest_code_is_its_originals(run, write):
    original = LINUX / "libs/libwork.so"
    image = wrap_elf(original.read_bytes())
    write(image, "app.exe")
    counts = sampled(LINUX / "late/cpu.collapsed.txt", "libwork.so")
    stacks = "".join(f"app.exe+{rva + 0x1000:#x} {count}\n" for rva, count in counts.items())
    found = listings_in(run(write(record_for("app.exe", image) + stacks), *ALL))
    rows = [row for listing in found.values() for row in listing.rows]
    expected = {address: text for address, _, text in instructions(original, "-Mintel", "--no-show-raw-insn")}
    assert {row.at - 0x1000: row.own for row in rows if row.own} == counts
    assert [row for row in rows if operation(row.text) != operation(expected[row.at - 0x1000])] == []


def test_no_symbolizer_is_no_fault(run, write, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = run(write(SMALL["stacks"]), "--libs", LIBS, *DISASM, "--strict")
    assert listings_in(result)[BLIT].at(0x1BC4).own == 6
    assert ".cpp" not in result.out
    assert run("in.txt", "--libs", LIBS, *DISASM, "--strict", "--inline").status == 1


def test_a_saved_profile_needs_the_build_that_ran(run, write):
    run(STACKS, "--libs", LIBS, "-o", "saved.pb.gz")
    asked = [*DISASM, "--function", "drv_frame$|blit"]
    assert run("saved.pb.gz", "--libs", LIBS, *asked).out == run(STACKS, "--libs", LIBS, *asked).out
    assert "libDriver.prx was not found; pass --libs" in run("saved.pb.gz", *asked).warnings[-1]
    other = run("saved.pb.gz", "--libs", OTHER_BUILD, *asked)
    assert "another build" in other.warnings[-1]
    assert {row.text for row in listings_in(other)[BLIT].rows} == {""}
    write("junk", "junk/libDriver.prx")
    assert "another build" in run("saved.pb.gz", "--libs", "junk", "--libs", OTHER_BUILD, *asked).warnings[-1]


@pytest.mark.parametrize("strip", [bytes, without_timestamp])
def test_a_file_that_was_rebuilt_since_naming_is_not_decoded(load, write, strip):
    image = strip((LIBS / "libDriver.prx").read_bytes())
    write(image, "libDriver.prx")
    profile = load(write(record_for("libDriver.prx", image) + "libDriver.prx+0x1bc4 6\n"))
    functions = chosen_functions(profile, Context())
    assert disassemblies(profile, functions, Context())[0].is_decoded
    write(strip((OTHER_BUILD / "libDriver.prx").read_bytes()), "libDriver.prx")
    (listing,) = disassemblies(profile, functions, Context())
    assert (listing.is_decoded, [(row.rva, row.own, row.text) for row in listing.instructions]) == (
        False,
        [(0x1BC4, 6, "")],
    )
    assert "pass --libs" in listing.remark


def test_what_cannot_be_shown_is_said(run, write):
    shutil.copy(LIBS / "libDriver.prx", ".")
    assert "no addresses" in run(write("main;draw 5\n"), *DISASM).warnings[0]
    assert "matches no function" in run("in.txt", *DISASM, "--function", "paint").warnings[0]
    assert "--unverified" in run(write("libDriver.prx+0x1bc4 6\n"), *DISASM).out
    assert run(write(SMALL["stacks"]), *DISASM, "--by", "module").failed_with("leave out --by module")
    assert "use --focus" in run("in.txt", "--function", "blit").err


@given(st.binary(min_size=1, max_size=200), st.sets(st.integers(0, 199)), st.sets(st.integers(1, 200)), st.booleans())
def test_any_bytes_give_each_sample_a_row_of_its_own(code, starts, returns, is_whole):
    starts, returns = {each for each in starts if each < len(code)}, {each for each in returns if each <= len(code)}
    rows = decode(code, 0, Footholds(starts, returns, None), is_whole=is_whole)
    assert starts - {row.rva for row in rows} == set()
    assert [each for each in returns if not any(row.rva < each <= row.end for row in rows)] == []


def test_bytes_that_are_no_instruction_keep_their_samples(listed):
    (listing,) = listings_in(listed("0607", "@0 2", is_a_function=False)).values()
    assert texts(listing) == [(0, 2, 2, "(not decoded: 06 07)")]


def test_a_platform_without_capstone_is_told_so(listed, monkeypatch):
    monkeypatch.setitem(sys.modules, "capstone", None)
    assert "Capstone is not installed" in listed("c3", "@0 1").warnings[0]


def test_arm64ec_is_refused_though_it_calls_itself_amd64(run, write):
    image = pe_file([(".text", 0x1000, 4, bytes.fromhex("c0035fd6"), CODE), (".hexpthk", 0x2000, 1, b"\xc3", CODE)])
    write(image, "m.dll")
    assert "not x86-64 code" in run(write(record_for("m.dll", image) + "m.dll+0x1000 1\n"), *DISASM).warnings[0]


def test_a_leaf_that_was_moved_into_its_call_counts_there(listed):
    (listing,) = listings_in(listed("e8fbffffff 31c0 c3", "@4 3")).values()
    assert texts(listing) == [(0, 3, 3, "call 0x1000 <f>"), (5, 0, 0, "xor eax, eax"), (7, 0, 0, "ret")]


def test_a_profile_of_version_2_counts_callers_at_their_calls(run):
    saved = ROOT / "tests/data/v2-run.pb.gz"
    (listing,) = listings_in(run(saved, "--libs", BAD, *DISASM, "--function", "drv_frame")).values()
    assert {operation(row.text) for row in listing.rows if row.inclusive > row.own} == {"call"}


def test_the_kernels_code_is_not_looked_for(run, write):
    capture = write("[kernel.kallsyms]+0x10 1\n")
    assert "-- not decoded: this code is in no module's file\n" in run(capture, "--to", "disasm").out
