"""Lines where nothing can be written, so that the tools cannot be given a copy of the module."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.support.toolchains import INNERMOST, PREBUILT, unpack
from tests.support.viewers import output_of

INNER = 0x1018  # In codeview.dll.
ELF_INNER = 0x1374  # In unstripped.so.
WITHOUT_LINES = [("outer", 0)]
STARTUP = 0x1050  # The function in codeview.dll that has DWARF.
NO_COPY = "cannot copy it to "

pytestmark = pytest.mark.needs("llvm-symbolizer-19")


def with_dwarf(name="m.so"):
    return Path(shutil.copy(PREBUILT / "unstripped.so", name)).resolve()


def another_build():
    return (PREBUILT / "unstripped.so").read_bytes().replace(b"middle\0", b"centre\0")


@pytest.mark.parametrize("room", [0, 100])
def test_a_full_disk_changes_no_line(spawn, spawn_on_a_full_disk, write, room):
    arguments = write(f"{with_dwarf().name}+{ELF_INNER:#x} 1\n"), "--unverified", "--by", "line"
    full = spawn_on_a_full_disk(*arguments, room=room)
    usual = spawn(*arguments)
    assert b"inlined.c:5" in full.stdout
    assert (full.returncode, full.stdout, full.stderr) == (0, usual.stdout, usual.stderr)


def test_a_pdb_needs_no_copy(frames_in, no_temporary_folder):
    assert frames_in(unpack("codeview"), INNER, inline=True) == [INNERMOST]


@pytest.mark.needs("addr2line", "objcopy")
@pytest.mark.parametrize("name", ["m.dll", "-m.dll", "@m.dll"])
def test_addr2line_reads_the_module_under_any_name(frames_in, write, hide_llvm, no_temporary_folder, name):
    write("--version", "m.dll")  # The options that `@m.dll` would stand for.
    module = unpack("codeview", as_name=name)
    output_of("objcopy", "--strip-all", "--keep-section=.debug_*", module.resolve())
    hide_llvm()
    assert frames_in(module, STARTUP, inline=True) == [[("~startup", 2)]]


@pytest.mark.needs("addr2line")
def test_addr2line_does_not_read_a_module_with_symbols_in_place(frames_in, said, hide_llvm, no_temporary_folder):
    hide_llvm()
    assert frames_in(with_dwarf(), ELF_INNER, inline=True) == [WITHOUT_LINES]
    assert frames_in(unpack("codeview"), STARTUP, inline=True) == [[("startup", 0)]]
    assert "".join(said).count(NO_COPY) == 2


def test_llvm_does_not_read_a_module_that_names_a_pdb_in_place(frames_in, said, no_temporary_folder):
    assert frames_in(unpack("codeview"), STARTUP, inline=True) == [[("startup", 0)]]
    (warning,) = (text for text in said if NO_COPY in text)
    assert f"{NO_COPY}{no_temporary_folder}: " in warning
    assert "a build with -g" not in "".join(said)


def test_a_module_that_is_rebuilt_meanwhile_gives_no_lines(run, write, wrap_llvm, no_temporary_folder):
    module = with_dwarf()
    rebuilt = write(another_build(), "next build")
    wrap_llvm(f'cp "{rebuilt}" "{module}"; exec {{}} "$@"')
    result = run(write(f"m.so+{ELF_INNER:#x} 1\n"), "--unverified", "--inline", "--json")
    assert result.counts == {"m.so!outer": (1, 1)}
    assert "it changed while its lines were read" in result.err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows takes `..` away before it follows a link")
def test_a_path_through_a_link_leads_to_the_checked_module(frames_in, write, no_temporary_folder):
    write((PREBUILT / "unstripped.so").read_bytes(), "real/libs/m.so")
    write(another_build(), "libs/m.so")
    Path("real/run").mkdir()
    Path("run").symlink_to("real/run")
    assert frames_in(Path("run/../libs/m.so"), ELF_INNER, inline=True) == [INNERMOST]


def test_a_gsym_file_beside_the_module_is_not_believed(frames_in, write, said, no_temporary_folder):
    write("of another build", "m.so.gsym")
    assert frames_in(with_dwarf(), ELF_INNER, inline=True) == [WITHOUT_LINES]
    assert NO_COPY in "".join(said)


def test_what_was_read_in_place_is_not_kept(frames_in, asked, no_temporary_folder):
    module = with_dwarf()
    for _ in range(2):
        assert frames_in(module, ELF_INNER, inline=True) == [INNERMOST]
    assert asked == [1, 1]


@pytest.mark.needs("objcopy")
def test_files_that_a_module_links_to_are_not_read_unchecked(frames_in, write, said, no_temporary_folder):
    module = with_dwarf()
    link = write(b"shared.debug\0" + bytes(20), "link")
    output_of("objcopy", f"--add-section=.gnu_debugaltlink={link}", module)
    assert frames_in(module, ELF_INNER, inline=True) == [WITHOUT_LINES]
    assert NO_COPY in "".join(said)
