"""Breakpad symbol files. inlined.sym is written by hand, and describes the ELF builds of inlined.c."""

import shutil
from pathlib import Path

import pytest

from tests.support.toolchains import INNERMOST, PREBUILT

SYMBOLS = (PREBUILT / "inlined.sym").read_text()
ID = "33221100554477668899AABBCCDDEEFF0"  # The build id, with the bytes of a GUID's first three fields reversed.
HEAD = f"MODULE Linux x86_64 {ID} inlined.so\n"
INNER, HIDDEN = 0x1374, 0x1397
WITHOUT_NAMES = ["outer", "sub_1390"]


@pytest.fixture
def module(write):
    return write((PREBUILT / "stripped.so").read_bytes(), "libs/inlined.so")


@pytest.fixture
def problems(said):
    return lambda: [text for text in said if "unverified" not in text]


@pytest.mark.parametrize("place", ["inlined.so.sym", f"symbols/inlined.so/{ID}/inlined.so.sym"])
@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16"), (" \r\r\n\n", "utf-8-sig")])
def test_it_gives_names_lines_and_inlines(frames_in, functions_in, write, module, problems, place, end, encoding):
    assert functions_in(module, INNER, HIDDEN) == WITHOUT_NAMES
    write(SYMBOLS.replace("\n", end).encode(encoding), f"libs/{place}")
    assert frames_in(module, INNER, HIDDEN) == [[("outer", 0)], [("hidden", 0)]]
    assert frames_in(module, INNER, 0x137A, 0x1380, HIDDEN, inline=True) == [
        INNERMOST, [("outer", 20), ("middle", 11)], [("outer", 21)], [("hidden", 15)],
    ]  # fmt: skip
    assert problems() == []


@pytest.mark.needs("addr2line")
def test_every_address_is_as_in_the_unstripped_twin(frames_in, write, module):
    write(SYMBOLS, "libs/inlined.so.sym")
    code = [*range(0x1360, 0x138D), *range(0x1390, 0x139E)]
    assert frames_in(module, *code, inline=True) == frames_in(PREBUILT / "unstripped.so", *code, inline=True)


def test_a_weak_public_symbol_has_its_functions_name(functions_in, write, module):
    write(f"{HEAD}PUBLIC 1390 0 .weak.hidden.default.outer\n", "libs/inlined.so.sym")
    assert functions_in(module, HIDDEN) == ["hidden"]


def test_its_addresses_count_from_the_first_segment(frames_in, write):
    write(SYMBOLS, "based.so.sym")
    module = Path(shutil.copy(PREBUILT / "based.so", "."))
    assert frames_in(module, 0x400000 + INNER, 0x400000 + HIDDEN, inline=True) == [INNERMOST, [("hidden", 15)]]


def test_a_dll_has_the_name_and_the_id_of_its_pdb(functions_in, write):
    module = write((PREBUILT / "folded.dll").read_bytes(), "libs/m.dll")
    debug_id = "01C597C1430F0AB04C4C44205044422E1"  # From `objdump -p`.
    text = f"MODULE windows x86_64 {debug_id} folded.pdb\nFUNC m 1000 b 0 a::b(int, char)\nPUBLIC m 1010 0 public\n"
    write(text, f"libs/symbols/folded.pdb/{debug_id}/folded.sym")
    assert functions_in(module, 0x1007, 0x1017) == ["a::b(int, char)", "~public"]


@pytest.mark.parametrize(
    "record",
    [
        "FUNC 1390 e 0 <name omitted>",
        "FUNC 1390 e 0 <unknown in inlined.so>",
        "PUBLIC 1390 0 <.text ELF section in inlined.so>",
    ],
)
def test_a_placeholder_is_no_name(functions_in, write, module, record):
    write(f"{HEAD}{record}\n", "libs/inlined.so.sym")
    assert functions_in(module, INNER, HIDDEN) == WITHOUT_NAMES


def test_nor_is_it_the_name_of_an_inlined_function(frames_in, write, module):
    write(SYMBOLS.replace("INLINE_ORIGIN 1 inner", "INLINE_ORIGIN 1 <name omitted>"), "libs/inlined.so.sym")
    assert frames_in(module, INNER, 0x137A, inline=True) == [[("outer", 0)], [("outer", 20), ("middle", 11)]]


@pytest.mark.parametrize("mark", [0xFEEFEE, 0xF00F00])
def test_microsofts_marks_are_no_lines(frames_in, write, module, mark):
    write(
        SYMBOLS.replace("1374 6 5", f"1374 6 {mark}").replace("INLINE 0 20", f"INLINE 0 {mark}"), "libs/inlined.so.sym"
    )
    assert frames_in(module, INNER, inline=True) == [[("outer", 0), ("middle", 10), ("inner", 0)]]


def test_inlined_namesakes_in_two_files_are_kept_apart(frames_in, write, module):
    files = "FILE 0 a.c\nFILE 1 b.c\nINLINE_ORIGIN 0 update\nINLINE_ORIGIN 1 update\n"
    body = "FUNC 1360 2d 0 outer\nINLINE 0 9 0 0 1360 8\nINLINE 0 9 0 1 1368 8\n1360 8 3 0\n1368 8 4 1\n"
    write(HEAD + files + body, "libs/inlined.so.sym")
    assert [frames[1][0] for frames in frames_in(module, 0x1360, 0x1368, inline=True)] == [
        "update [a.c:?]", "update [b.c:?]",
    ]  # fmt: skip


def test_a_chain_that_lacks_a_level_is_left_out(frames_in, write, module):
    write(SYMBOLS.replace("INLINE 0 20 0 0 136e 12\n", ""), "libs/inlined.so.sym")
    assert frames_in(module, INNER, inline=True) == [[("outer", 0)]]


@pytest.mark.parametrize(
    ("text", "reason"),
    [(SYMBOLS.replace(ID, "1" * 33), "another build's"), (SYMBOLS[:-3], "cut off")],
    ids=["another id", "cut off"],
)
def test_a_bad_file_costs_its_names_and_a_warning(frames_in, write, module, problems, text, reason):
    write(text, "libs/inlined.so.sym")
    assert frames_in(module, INNER, HIDDEN, inline=True) == [[(name, 0)] for name in WITHOUT_NAMES]
    (warning,) = problems()
    assert reason in warning
