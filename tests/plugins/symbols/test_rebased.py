"""A PE module that got another base after the link never gets the lines of the code that used to be there."""

from pathlib import Path

import pefile
import pytest

from tests.support.toolchains import address_of, instructions
from tests.support.viewers import output_of

MINGW = "x86_64-w64-mingw32-"
BASE = 0x10000000
LINK = ("-shared", "-nostdlib", f"-Wl,--image-base={BASE:#x},--entry=0")
FUNCTIONS = 150
STORED = 0x77000000
"""Each function stores this plus the number of its line."""

pytestmark = pytest.mark.needs(f"{MINGW}gcc", f"{MINGW}objdump", "addr2line", "llvm-symbolizer-19")


@pytest.fixture
def build(write):
    """Makes an m.dll with some 200 kB of code, and returns the line of each store by its RVA."""

    def build(*flags, exported=FUNCTIONS):
        lines = []
        for number in range(FUNCTIONS):
            head = f"{'__declspec(dllexport)' if number < exported else ''} void f{number}(volatile int *p)"
            lines.append(f'{head} {{ *p = {STORED} + __LINE__; asm(".skip {1000 + 5 * number}, 0xcc"); }}\n')
        output_of(f"{MINGW}gcc", "-O1", "-g", *flags, *LINK, write("".join(lines), "m.c"), "-o", "m.dll")
        stores = [(at, text) for at, _, text in instructions("m.dll", objdump=f"{MINGW}objdump") if "$0x77" in text]
        return {at - BASE: int(text.partition("$")[2].partition(",")[0], 16) - STORED for at, text in stores}

    return build


def rebase(path, distance):
    module = pefile.PE(data=path.read_bytes())
    module.OPTIONAL_HEADER.ImageBase += distance  # The code has no absolute address to move.
    path.write_bytes(module.write())


@pytest.mark.parametrize("distance", [0x10000, -0x10000, 0x10000000])
@pytest.mark.parametrize("has_llvm", [True, False])
def test_it_gets_a_warning_and_no_lines(build, frames_in, said, hide_llvm, distance, has_llvm):
    lines = build("-ffunction-sections")
    rebase(Path("m.dll"), distance)
    if not has_llvm:
        hide_llvm()
    assert frames_in(Path("m.dll"), *lines, inline=True) == [[(f"f{line - 1}", 0)] for line in lines.values()]
    (warning,) = said
    assert "as after a rebase" in warning


def test_one_sequence_is_enough_to_show_it(build, frames_in):
    lines = build()
    rebase(Path("m.dll"), -0x10000)
    assert {line for ((_, line),) in frames_in(Path("m.dll"), *lines, inline=True)} == {0}


def test_discarded_code_is_no_sign_of_it(build, frames_in, said):
    # GNU ld keeps every function that has an unwind entry.
    lines = build("-ffunction-sections", "-fno-asynchronous-unwind-tables", "-Wl,--gc-sections", exported=3)
    assert frames_in(Path("m.dll"), *lines, inline=True) == [[("f0", 1)], [("f1", 2)], [("f2", 3)]]
    assert said == []


def test_a_prologue_without_a_line_is_no_sign_of_it(write, frames_in, said):
    source = write("__attribute__((ms_hook_prologue)) void hooked(volatile int *p) { *p = 0x11223344; }\n", "m.c")
    output_of(f"{MINGW}gcc", "-O2", "-g", *LINK, source, "-o", "m.dll")
    store = address_of("$0x11223344", "m.dll", objdump=f"{MINGW}objdump") - BASE
    assert frames_in(Path("m.dll"), store, inline=True) == [[("hooked", 1)]]
    assert said == []
