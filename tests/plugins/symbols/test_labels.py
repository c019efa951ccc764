"""Assembly, whose symbols have no size and whose labels look like functions."""

from pathlib import Path

import pytest

from tests.support import images
from tests.support.images import CODE, EXTERNAL, STATIC
from tests.support.toolchains import address_of
from tests.support.viewers import output_of

MINGW = "x86_64-w64-mingw32-"
FOR_NASM = """
%macro REPEAT 1
%%again:
    mov eax, %1
%%end:
%endmacro
section .text
global copy_with_avx, copy_with_avx.skip_prologue, fill_with_avx
copy_with_avx:
    mov eax, 0x111
.skip_prologue:
    mov eax, 0x112
    REPEAT 0x113
.loop:
    mov eax, 0x114
.end:
a_helper_with_a_long_name:
.top:
    REPEAT 0x221
.loop:
    REPEAT 0x222
fill_with_avx:
    mov eax, 0x331
"""
FUNCTION_OF = {
    **dict.fromkeys(["0x111", "0x112", "0x113", "0x114"], "copy_with_avx"),
    **dict.fromkeys(["0x221", "0x222"], "a_helper_with_a_long_name"),
    "0x331": "fill_with_avx",
}
with_and_without_lines = pytest.mark.parametrize("inline", [False, True])


@pytest.mark.needs("nasm", "gcc", "objdump", "llvm-symbolizer-19")
@with_and_without_lines
def test_nasms_local_labels_belong_to_their_function_in_elf(frames_in, write, inline):
    output_of("nasm", "-g", "-f", "elf64", write(FOR_NASM, "m.asm"), "-o", "m.o")
    output_of("gcc", "-shared", "-nostdlib", "m.o", "-o", "m.so")
    addresses = [address_of(f"${value},", "m.so") for value in FUNCTION_OF]
    found = frames_in(Path("m.so"), *addresses, inline=inline)
    assert [[name for name, _ in frames] for frames in found] == [[f"~{name}"] for name in FUNCTION_OF.values()]


@pytest.mark.needs("nasm", MINGW + "gcc", MINGW + "objdump", "llvm-symbolizer-19")
@with_and_without_lines
def test_nasms_local_labels_belong_to_their_function_in_pe(frames_in, write, inline):
    output_of("nasm", "-f", "win64", write(FOR_NASM, "m.asm"), "-o", "m.o")
    output_of(MINGW + "gcc", "-shared", "-Wl,--image-base=0x10000000", "m.o", "-o", "m.dll")
    addresses = [address_of(f"${value},%eax", "m.dll", objdump=MINGW + "objdump") for value in FUNCTION_OF]
    found = frames_in(Path("m.dll"), *(address - 0x10000000 for address in addresses), inline=inline)
    assert [[name for name, _ in frames] for frames in found] == [[name] for name in FUNCTION_OF.values()]


@pytest.mark.parametrize("storage", [EXTERNAL, STATIC])
def test_a_dot_alone_makes_no_local_label(functions_in, write, storage):
    names = ["main", "runtime.start", "runtime.stop", "main.main"]
    symbols = [(name, 1, 0x100 * index, storage, 0) for index, name in enumerate(names)]
    module = write(images.pe_file([(".text", 0x1000, 0x400, bytes(0x400), CODE)], symbols=symbols), "m.dll")
    assert functions_in(module, 0x1010, 0x1110, 0x1210, 0x1310) == names
