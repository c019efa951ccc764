"""What compilers, linkers and `strip` make when they are not at their defaults."""

import shutil
import struct
from pathlib import Path

import pytest

from tests.support.toolchains import INNERMOST, PREBUILT, address_of, instructions, linking_with, unpack
from tests.support.viewers import output_of

MINGW = "x86_64-w64-mingw32-"
ASSEMBLY = """
    .text
    .type outer, @function
    .type inner, @function
outer:
    mov $0x111, %eax
inner:
    mov $0x222, %eax
    .size inner, . - inner
    mov $0x333, %eax
loop:
    mov $0x444, %eax
    .size outer, . - outer
    mov $0x555, %eax
copy_fast:
    mov $0x666, %eax
    .section .note.GNU-stack, "", @progbits
"""
HEADER = """template <class T> __attribute__((noinline)) T in_a_header(T x) { return x ^ 0x11223344; }
static inline unsigned inlined(unsigned x) { return x * 0x22334455; }
"""
INCLUDER = """#include "header.h"
volatile unsigned sink;
void host() { sink = in_a_header(inlined(sink)); }
"""
INLINED_AT_THE_START = """static inline unsigned helper(unsigned x) { return x * 0x22334455; }
unsigned host(unsigned x) { return helper(x) + 7; }
"""
WITH_A_STATIC_FUNCTION = """static inline unsigned helper(unsigned x) { return x * 0x22334455; }
__attribute__((used)) static unsigned update(unsigned x) { return helper(x) + 7; }
"""
WITH_ITS_NAMESAKE = "unsigned update(unsigned x) { return x * 0x11223344; }\n"
WEAK = """__attribute__((weak)) unsigned __hook(unsigned x) { return x * 0x11223344; }
void start(void) {}
"""
# Clang and LLD leave a weak function both its symbols.
WEAK_WITH_BOTH_SYMBOLS = """unsigned __hook(unsigned x) { return x * 0x11223344; }
unsigned body(unsigned) __asm__(".weak.__hook.default.start") __attribute__((alias("__hook")));
void start(void) {}
"""
SHARED_HEADER = """#include <string>
struct Sink {
    volatile int value;
    void inner() { value = 0x11223344; }
    void middle() { value = 1; inner(); value = 2; }
};
"""
USER_OF_IT = """#include "shared.h"
void user{}(Sink &sink, std::string &text) {{
    sink.middle();
    text += "more";
}}
"""

needs_elf_tools = pytest.mark.needs("gcc", "objdump", "addr2line", "llvm-symbolizer-19")


def build_elf(flags):
    """The module, and where its innermost statement is."""
    shutil.copy(PREBUILT / "inlined.c", ".")
    output_of("gcc", "-O1", "-g", "-shared", "-fPIC", *flags.split(), "inlined.c", "-o", "m.so")
    return Path("m.so"), address_of("$0x11223344", "m.so")


@pytest.mark.needs(f"{MINGW}gcc", f"{MINGW}strip", f"{MINGW}objdump")
def test_a_module_that_was_stripped_after_the_link_is_named_from_its_pdb(functions_in):
    flags = ["-O1", "-g", "-shared", "-Wl,--pdb=m.pdb,--exclude-all-symbols,--image-base=0x10000000"]
    output_of(f"{MINGW}gcc", *flags, PREBUILT / "inlined.c", "-o", "m.dll")
    address = address_of("$0x11223344", "m.dll", objdump=f"{MINGW}objdump")
    output_of(f"{MINGW}strip", "m.dll")
    assert functions_in(Path("m.dll"), address - 0x10000000) == ["outer"]


@pytest.mark.needs(f"{MINGW}gcc", f"{MINGW}objdump")
@pytest.mark.parametrize("linker", [f"{MINGW}ld", pytest.param("ld.lld", marks=pytest.mark.needs("ld.lld"))])
@pytest.mark.parametrize("source", [WEAK, WEAK_WITH_BOTH_SYMBOLS], ids=["one symbol", "both"])
def test_a_weak_function_in_a_pdb_has_its_own_name_and_no_other(run, write, linker, source):
    output_of(f"{MINGW}gcc", "-O1", "-c", write(source, "m.c"), "-o", "m.o")
    flags = ["-m", "i386pep", "--shared", "-s", "--pdb=m.pdb", "--exclude-all-symbols", "--image-base=0x10000000"]
    output_of(linker, *flags, "--entry=start", "m.o", "-o", "m.dll")
    rva = address_of("$0x11223344", "m.dll", objdump=f"{MINGW}objdump") - 0x10000000
    (row,) = run(write(f"m.dll+{rva:#x} 1\n"), "--unverified", "--json").json["self"]
    assert (row["symbol"], row.get("aliases", [])) == ("m.dll!__hook", [])


@pytest.mark.needs("gcc", "objdump")
@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("copy@LIB_1.2", "copy"),
        ("copy@@LIB-2", "copy"),
        ('tag_name_@typeInfo(State).@"union".tag_type.?', 'tag_name_@typeInfo(State).@"union".tag_type.?'),
        ('main.@"on load"', 'main.@"on load"'),
    ],
)
def test_an_elf_symbol_loses_its_version_but_not_what_zig_writes_after_an_at_sign(functions_in, write, symbol, name):
    placeholder = "x" * len(symbol)
    source = write(f"unsigned {placeholder}(unsigned x) {{ return x * 0x11223344; }}\n", "m.c")
    output_of("gcc", "-O1", "-shared", source, "-o", "m.so")
    address = address_of("$0x11223344", "m.so")
    module = write(Path("m.so").read_bytes().replace(placeholder.encode(), symbol.encode()), "m.so")
    assert functions_in(module, address) == [name]


def test_a_module_that_gained_a_section_is_named_from_its_pdb(functions_in):
    module = unpack("folded")
    data = bytearray(module.read_bytes())
    count_at = struct.unpack_from("<I", data, 0x3C)[0] + 6
    count = data[count_at]
    data[count_at] += 1
    (size,) = struct.unpack_from("<I", data, count_at + 74)
    struct.pack_into("<I", data, count_at + 74, size + 0x1000)
    struct.pack_into("<8sII20xI", data, data.index(b".text\0") + 40 * count, b".rsrc", 0x10, size, 0x40000040)
    module.write_bytes(data)
    assert functions_in(module, 0x1010, names="short") == ["mix"]


def test_a_pdb_whose_code_sections_differ_is_not_used(functions_in, said):
    module = unpack("folded")
    data = bytearray(module.read_bytes())
    struct.pack_into("<I", data, data.index(b".data\0") + 36, 0x60000020)  # Its flags now say code.
    module.write_bytes(data)
    assert functions_in(module, 0x1000, names="short") == ["~decode_audio"]
    assert "the PDB's code sections are not the module's" in "".join(said)


@pytest.mark.needs("llvm-symbolizer-19")
def test_some_dwarf_does_not_hide_the_inlines_in_a_pdb(frames_in):
    assert frames_in(unpack("codeview"), 0x1018, 0x1050, inline=True) == [INNERMOST, [("startup", 2)]]


@pytest.mark.needs(f"{MINGW}gcc", f"{MINGW}objdump", f"{MINGW}objcopy", "addr2line")
def test_a_pdb_does_not_hide_the_debug_file_that_its_module_links_to(frames_in, functions_in, said):
    flags = ["-O1", "-g", "-shared", "-Wl,--pdb=m.pdb,--image-base=0x10000000"]
    output_of(f"{MINGW}gcc", *flags, PREBUILT / "inlined.c", "-o", "m.dll")
    inner, hidden = (
        address_of(text, "m.dll", objdump=f"{MINGW}objdump") - 0x10000000 for text in ("$0x11223344", "$0x55667788")
    )
    output_of(f"{MINGW}objcopy", "--only-keep-debug", "m.dll", "m.debug")
    output_of(f"{MINGW}objcopy", "--strip-all", "--add-gnu-debuglink=m.debug", "m.dll")
    assert functions_in(Path("m.dll"), hidden) == ["hidden"]
    assert frames_in(Path("m.dll"), inner, inline=True) == [INNERMOST]

    # A PDB that is not needed may be damaged: here its .text is at another address.
    pdb = bytearray(Path("m.pdb").read_bytes())
    pdb[pdb.index(b".text\0\0\0") + 12] += 1
    Path("m.pdb").write_bytes(pdb)
    assert functions_in(Path("m.dll"), hidden) == ["hidden"]
    assert "PDB" not in "".join(said)


@pytest.mark.needs(f"{MINGW}gcc", f"{MINGW}objcopy")
def test_a_pdb_does_not_hide_that_the_linked_debug_file_is_another_builds(run, write):
    build = [f"{MINGW}gcc", "-g", "-shared", PREBUILT / "inlined.c"]
    output_of(*build, "-O1", "-Wl,--pdb=m.pdb", "-o", "m.dll")
    output_of(f"{MINGW}objcopy", "--only-keep-debug", "m.dll", "m.debug")
    output_of(f"{MINGW}objcopy", "--strip-all", "--add-gnu-debuglink=m.debug", "m.dll")
    output_of(*build, "-O0", "-o", "m.debug")
    (warning,) = run(write("m.dll+0x1000 1\n"), "--unverified").warnings
    assert "its debug file is not used" in warning
    assert "m.debug is another build's" in warning


@pytest.mark.needs(f"{MINGW}gcc", f"{MINGW}objdump", "addr2line")
def test_a_pdb_without_lines_leaves_them_to_the_dwarf(frames_in, said, hide_llvm):
    flags = ["-O1", "-g", "-shared", "-Wl,--pdb=m.pdb,--image-base=0x10000000"]
    output_of(f"{MINGW}gcc", *flags, PREBUILT / "inlined.c", "-o", "m.dll")
    address = address_of("$0x11223344", "m.dll", objdump=f"{MINGW}objdump") - 0x10000000
    hide_llvm()
    outside_the_code = 0x10
    assert frames_in(Path("m.dll"), address, outside_the_code, inline=True)[0] == INNERMOST
    assert "PDB" not in "".join(said)


@pytest.mark.parametrize("request_for_lines", ["--inline", "--by=line", "--to=source"])
def test_without_the_tools_for_lines_the_way_out_names_no_flag(run, write, monkeypatch, tmp_path, request_for_lines):
    monkeypatch.setenv("PATH", str(tmp_path))
    said = run(write("unstripped.so+0x1374 1\n"), "--libs", PREBUILT, "--unverified", request_for_lines).err
    assert "source lines need llvm-symbolizer 13 or later, or addr2line, on PATH; install LLVM" in said
    assert "--inline" not in said
    assert "a build with -g" not in said


def test_a_module_without_debug_information_needs_another_build(run, write):
    said = run(write("stripped.so+0x1300 1\n"), "--libs", PREBUILT, "--unverified", "--inline").err
    assert "they need a full PDB, a debug file or a build with -g" in said


@needs_elf_tools
@pytest.mark.parametrize(
    "flags",
    [
        "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4",
        "-gsplit-dwarf -gz",
        "-gdwarf64",
        "-gdwarf64 -gz",
        "-Wl,--compress-debug-sections=zlib-gnu",
    ],
)
def test_every_form_of_dwarf_gives_inlines(frames_in, said, flags):
    assert frames_in(*build_elf(flags), inline=True) == [INNERMOST]
    assert [text for text in said if "unverified" not in text] == []


@needs_elf_tools
@pytest.mark.needs("mold-2")
@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("has_llvm", [True, False])
def test_molds_separate_debug_file_gives_names_and_inlines(frames_in, said, hide_llvm, build_id, has_llvm):
    flags = f"{linking_with('mold-2')} -fvisibility=hidden -Wl,--separate-debug-file,--no-detach,--build-id={build_id}"
    module, address = build_elf(flags)
    if not has_llvm:
        hide_llvm()
    assert frames_in(module, address, inline=True) == [INNERMOST]
    assert [text for text in said if "not used" in text] == []


@needs_elf_tools
@pytest.mark.needs("mold-2")
def test_molds_separate_debug_file_names_the_first_section_of_code(run, write):
    source = write("int work(void) { return 0x11223344; }\n", "m.c")
    flags = ["-shared", "-nostdlib", "-fvisibility=hidden", "-Wl,--separate-debug-file,--no-detach"]
    output_of("gcc", "-g", linking_with("mold-2"), *flags, source, "-o", "m.so")
    capture = write(f"m.so+{address_of('$0x11223344', 'm.so'):#x} 1\n")
    assert list(run(capture, "--unverified", "--json").counts) == ["m.so!work"]


@needs_elf_tools
@pytest.mark.needs("g++")
@pytest.mark.parametrize("llvm", ["works", "is missing", "fails", "only complains"])
def test_a_headers_code_has_its_own_file_and_name(run, write, hide_llvm, wrap_llvm, llvm):
    write(HEADER, "header.h")
    output_of("g++", "-O1", "-gdwarf-5", "-shared", "-fPIC", write(INCLUDER, "m.cpp"), "-o", "m.so")
    capture = write(f"m.so+{address_of('$0x11223344', 'm.so'):#x} 2\nm.so+{address_of('$0x22334455', 'm.so'):#x} 1\n")
    if llvm == "is missing":
        hide_llvm()
    elif llvm == "fails":
        wrap_llvm("echo out of order >&2; exit 1")
    elif llvm == "only complains":
        wrap_llvm("""echo out of order >&2; sed 's/.*/{{"Symbol": []}}/'""")
    result = run(capture, "--unverified", "--by", "line", "--names", "short", "--json")
    in_a_header, inlined = (row["symbol"] for row in result.json["self"])
    assert inlined == "m.so!header.h:2 (inlined)"
    if llvm == "works" or "a wrong file" not in result.err:
        assert in_a_header == "m.so!header.h:1 (in_a_header)"
    if llvm == "works":
        assert "addr2line" not in result.err
    assert ("out of order" in result.err) == (llvm in ("fails", "only complains"))


@needs_elf_tools
@pytest.mark.parametrize("content", ["#!/bin/sh\nexit 127\n", "no program"])
def test_addr2line_stands_in_for_an_llvm_that_cannot_start(frames_in, write, hide_llvm, content):
    module, address = build_elf("")
    hide_llvm()
    write(content, "llvm-symbolizer").chmod(0o755)
    assert frames_in(module, address, inline=True) == [INNERMOST]


@needs_elf_tools
@pytest.mark.needs("g++")
def test_a_static_function_that_was_inlined_in_cpp_has_its_own_name(frames_in):
    (frames,) = frames_in(*build_elf("-x c++"), inline=True, names="short")
    assert frames == INNERMOST


@needs_elf_tools
@pytest.mark.needs("g++", "objcopy")
@pytest.mark.parametrize("stripped", ["nothing", "its symbol table"])
def test_a_function_inlined_at_the_start_of_another_keeps_its_name(frames_in, write, hide_llvm, stripped):
    output_of("g++", "-O2", "-g", "-shared", "-fPIC", write(INLINED_AT_THE_START, "m.cpp"), "-o", "m.so")
    address = address_of("$0x22334455", "m.so")
    if stripped != "nothing":
        output_of("objcopy", "--strip-all", "--keep-section=.debug_*", "m.so")
    hide_llvm()
    assert frames_in(Path("m.so"), address, inline=True, names="short") == [[("host", 2), ("helper", 1)]]


@pytest.mark.needs(f"{MINGW}gcc", f"{MINGW}objdump", "addr2line")
def test_code_without_dwarf_gets_no_other_codes_frames(frames_in, write, hide_llvm):
    output_of(f"{MINGW}gcc", "-O1", "-g", "-c", write(WITH_A_STATIC_FUNCTION, "a.c"), "-o", "a.o")
    output_of(f"{MINGW}gcc", "-O1", "-c", write(WITH_ITS_NAMESAKE, "b.c"), "-o", "b.o")
    flags = ["-shared", "-nostdlib", "-Wl,--image-base=0x10000000,--entry=0"]
    output_of(f"{MINGW}gcc", *flags, "a.o", "b.o", "-o", "m.dll")
    with_dwarf = address_of("$0x22334455", "m.dll", objdump=f"{MINGW}objdump") - 0x10000000
    without = address_of("$0x11223344", "m.dll", objdump=f"{MINGW}objdump") - 0x10000000
    hide_llvm()
    found = frames_in(Path("m.dll"), with_dwarf, without, inline=True)
    assert [[line for _, line in frames] for frames in found] == [[2, 1], [0]]


@needs_elf_tools
@pytest.mark.needs("g++", "dwz")
def test_dwarf_that_dwz_has_packed_keeps_its_inlined_frames(frames_in, write):
    write(SHARED_HEADER, "shared.h")
    sources = [write(USER_OF_IT.format(number), f"m{number}.cpp") for number in range(1, 5)]
    output_of("g++", "-O1", "-g", "-shared", "-fPIC", *sources, "-o", "m.so")
    output_of("dwz", "m.so")
    addresses = [at for at, _, text in instructions("m.so") if "$0x11223344" in text]
    assert frames_in(Path("m.so"), *addresses, inline=True, names="short") == [
        [(f"user{number}", 3), ("Sink::middle", 5), ("Sink::inner", 4)] for number in range(1, 5)
    ]


@needs_elf_tools
@pytest.mark.needs("dwz")
def test_names_in_a_shared_dwz_file_are_found_or_their_loss_is_told(frames_in, run, write):
    module, address = build_elf("")
    shared = Path("shared.debug").resolve()
    output_of("dwz", "-m", shared, "-M", shared, module, shutil.copy(module, "other.so"))
    assert frames_in(module, address, inline=True) == [INNERMOST]
    shared.unlink()
    assert frames_in(module, address, inline=True) == [[("outer", 0)]]
    said = run(write(f"m.so+{address:#x} 1\n"), "--unverified", "--inline").err
    assert "lines are left out at 1 of 1 addresses" in said


@needs_elf_tools
def test_llvm_is_asked_first_about_the_older_form_of_compression_too(frames_in, wrap_llvm):
    module, address = build_elf("")
    Path("m.so").rename("plain.so")
    build_elf("-Wl,--compress-debug-sections=zlib-gnu")
    wrap_llvm("{} --obj=" + str(Path("plain.so").resolve()) + " -i --output-style=JSON | sed s/middle/from_llvm/")
    assert frames_in(module, address, inline=True)[0][1] == ("from_llvm", 10)


@needs_elf_tools
def test_relative_dwo_files_are_found_beside_the_module(frames_in):
    assert frames_in(*build_elf(f"-gsplit-dwarf -ffile-prefix-map={Path.cwd()}=."), inline=True) == [INNERMOST]


@needs_elf_tools
@pytest.mark.needs("ld.gold", "objcopy")
@pytest.mark.parametrize("index", ["-fuse-ld=gold -Wl,--gdb-index", ""], ids=["GDB's index", "none, as from rustc"])
def test_split_dwarf_is_known_though_it_is_compressed_and_lacks_gnus_index(frames_in, index):
    long_name = f"-dumpbase {'m' * 80}"  # A section is compressed only if that makes it smaller.
    module, address = build_elf(f"-gsplit-dwarf -gdwarf-4 {long_name} {index} -Wl,--compress-debug-sections=zlib")
    output_of("objcopy", "--remove-section=.debug_gnu_pub*", module)
    assert b".dwo" not in module.read_bytes()
    (dwo,) = Path().glob("*.dwo")
    dwo.rename("elsewhere")
    assert frames_in(module, address, inline=True) != [INNERMOST]
    Path("elsewhere").rename(dwo)
    assert frames_in(module, address, inline=True) == [INNERMOST]


@needs_elf_tools
@pytest.mark.needs("objcopy")
def test_split_dwarf_may_be_in_the_object_files(frames_in):
    """As from Clang with -gsplit-dwarf=single, linked with --gdb-index."""
    module, address = build_elf("-gsplit-dwarf")
    output_of("objcopy", "--remove-section=.debug_gnu_pub*", module)
    module.write_bytes(module.read_bytes().replace(b".dwo\0", b".o\0\0\0"))
    assert frames_in(module, address, inline=True) != [INNERMOST]
    (dwo,) = Path().glob("*.dwo")
    dwo.rename(dwo.with_suffix(".o"))
    assert frames_in(module, address, inline=True) == [INNERMOST]


@needs_elf_tools
@pytest.mark.needs("llvm-dwp-19")
def test_a_dwarf_package_stands_for_the_dwo_files(frames_in, run, write):
    module, address = build_elf("-gsplit-dwarf -gdwarf-4")
    output_of("llvm-dwp-19", "-e", module, "-o", "package")
    (dwo,) = Path().glob("*.dwo")
    dwo.unlink()
    assert "m.so.dwp beside it" in run(write(f"m.so+{address:#x} 1\n"), "--unverified", "--inline").err
    Path("package").rename("m.so.dwp")
    assert frames_in(module, address, inline=True) == [INNERMOST]


@needs_elf_tools
def test_the_complaint_is_shown_if_neither_tool_reads_the_dwarf(frames_in, said):
    assert frames_in(*build_elf("-gdwarf64 -Wl,--compress-debug-sections=zlib-gnu"), inline=True) == [[("outer", 0)]]
    assert "m.so: addr2line says: DWARF error" in "".join(said)


@pytest.mark.needs("gcc", "objdump")
def test_symbols_inside_symbols_and_labels(functions_in, write):
    output_of("gcc", "-shared", "-nostdlib", write(ASSEMBLY, "m.s"), "-o", "m.so")
    addresses = [address for address, _, _ in instructions("m.so")]
    assert functions_in(Path("m.so"), *addresses) == [
        "outer", "inner", "outer", "outer", f"m.so+{addresses[4]:#x}", "~copy_fast",
    ]  # fmt: skip
    assert functions_in(Path("m.so"), addresses[2]) == ["outer"]
