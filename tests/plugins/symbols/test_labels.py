"""Assembly, whose symbols have no size and whose labels look like functions."""

import struct
from pathlib import Path

import pytest

from tests.support import images
from tests.support.images import CODE, DATA, EXTERNAL, STATIC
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
global copy_with_avx, copy_with_avx.skip_prologue, a_helper_with_a_long_name.entry, fill_with_avx
copy_with_avx:
    mov eax, 0x111
.skip_prologue:
    mov eax, 0x112
    REPEAT 0x113
.loop:
    mov eax, 0x114
.end:
a_helper_with_a_long_name:
.entry:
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


@pytest.mark.needs("nasm", "gcc", "objdump", "llvm-symbolizer-19")
@pytest.mark.parametrize("inline", [False, True])
def test_nasms_local_labels_belong_to_their_function_in_elf(frames_in, write, inline):
    output_of("nasm", "-g", "-f", "elf64", write(FOR_NASM, "m.asm"), "-o", "m.o")
    output_of("gcc", "-shared", "-nostdlib", "m.o", "-o", "m.so")
    addresses = [address_of(f"${value},", "m.so") for value in FUNCTION_OF]
    found = frames_in(Path("m.so"), *addresses, inline=inline)
    assert [[name for name, _ in frames] for frames in found] == [[f"~{name}"] for name in FUNCTION_OF.values()]


@pytest.mark.needs("nasm", "gcc", "objdump")
def test_a_labels_function_does_not_depend_on_what_else_was_sampled(functions_in, write):
    output_of("nasm", "-f", "elf64", write(FOR_NASM, "m.asm"), "-o", "m.o")
    output_of("gcc", "-shared", "-nostdlib", "m.o", "-o", "m.so")
    for value, name in FUNCTION_OF.items():
        assert functions_in(Path("m.so"), address_of(f"${value},", "m.so")) == [f"~{name}"]


@pytest.mark.needs("nasm", MINGW + "gcc", MINGW + "objdump")
def test_nasms_local_labels_belong_to_their_function_in_pe(functions_in, write):
    output_of("nasm", "-f", "win64", write(FOR_NASM, "m.asm"), "-o", "m.o")
    output_of(MINGW + "gcc", "-shared", "-Wl,--image-base=0x10000000", "m.o", "-o", "m.dll")
    addresses = [address_of(f"${value},%eax", "m.dll", objdump=MINGW + "objdump") for value in FUNCTION_OF]
    assert functions_in(Path("m.dll"), *(address - 0x10000000 for address in addresses)) == list(FUNCTION_OF.values())


@pytest.fixture
def named_by(functions_in, write):
    """The function at each of a PE file's symbols, which lie 0x100 bytes apart. Only `typed` are typed as functions."""

    def named_by(*names, storage=EXTERNAL, typed=(), unwound=()):
        starts = {name: 0x100 * index for index, name in enumerate(names)}
        symbols = [(name, 1, start, storage, 0x20 if name in typed else 0) for name, start in starts.items()]
        table = b"".join(struct.pack("<III", 0x1000 + starts[name], 0x1080 + starts[name], 0x3000) for name in unwound)
        sections = [(".text", 0x1000, 0x800, bytes(0x800), CODE), (".pdata", 0x2000, 0x100, table, DATA)]
        sections.append((".xdata", 0x3000, 0x100, b"\1\0\0\0", DATA))
        image = images.pe_file(sections, directories={3: (0x2000, len(table))}, symbols=symbols)
        return functions_in(write(image, "m.dll"), *(0x1010 + start for start in starts.values()))

    return named_by


@pytest.mark.parametrize("storage", [EXTERNAL, STATIC])
def test_a_dot_alone_makes_no_local_label(named_by, storage):
    names = ["main", "runtime.start", "runtime.stop", "main.main"]
    assert named_by(*names, storage=storage) == names


def test_a_local_label_belongs_only_to_the_function_just_before_it(named_by):
    found = named_by("copy", "copy.loop", "fill", "copy.slow", typed=["copy", "fill"])
    assert found == ["copy", "copy", "fill", "copy.slow"]


def test_a_label_with_an_unwind_entry_is_a_function(named_by):
    assert named_by("copy", "copy.large", "fill", unwound=["copy.large"]) == ["copy", "copy.large", "fill"]


def test_a_name_that_only_resembles_a_linkers_mark_names_code(named_by):
    names = ["copy", "__frame_end__", "tls_start", "send"]
    assert named_by(*names) == names


@pytest.mark.needs(MINGW + "gcc")
@pytest.mark.parametrize("visibility", ["", ".globl __copy_with_avx"])
def test_the_marks_of_empty_sections_do_not_name_the_first_code(load, write, visibility):
    source = write(f"{visibility}\n__copy_with_avx: lea end(%rip), %rax; lea _end(%rip), %rax; ret\n", "m.s")
    output_of(MINGW + "gcc", "-shared", "-nostdlib", "-Wl,-e0", source, "-o", "m.dll")
    profile = load(write("m.dll+0x1000 1\n"), unverified=True)
    assert [(function.name, function.aliases) for function in profile.functions] == [("__copy_with_avx", ())]


@pytest.mark.needs("gcc", "ld.lld", "objdump")
@pytest.mark.parametrize("array", ["preinit", "init", "fini"])
def test_the_marks_of_empty_arrays_do_not_name_the_first_code(functions_in, write, array):
    source = write(f"__copy_with_avx_and_prefetching: lea __{array}_array_start(%rip), %rax; ret\n", "m.s")
    output_of("gcc", "-shared", "-nostdlib", "-fuse-ld=lld", source, "-o", "m.so")
    assert functions_in(Path("m.so"), address_of("ret", "m.so")) == ["~__copy_with_avx_and_prefetching"]
