"""addr2line is not asked where it would give wrong answers, and what it may miss is told."""

import pytest

from tests.support.toolchains import PREBUILT, address_of

# It knows nothing of an address that ends in f.
ADDR2LINE = """
import sys
if "--version" in sys.argv:
    print("{version}\\nCopyright (C) 2019 Free Software Foundation, Inc.")
else:
    for request in sys.stdin:
        print(request + ("??\\n??:0" if request.endswith("f\\n") else "from_addr2line\\na.c:1\\nouter\\na.c:2"))
"""
LLVM_WITHOUT_NAMES = """
import json, sys
for request in sys.stdin:
    print(json.dumps(dict(Symbol=[dict(FunctionName="", FileName="a.c", Line=line) for line in (1, 2)])))
"""
DWARF_4 = ("codeview.dll", 0x1050)
CLANGS_DWARF_5 = ("unstripped.so", 0x1330)
SCATTERED = ("scattered.so", 0x1303)


@pytest.fixture
def is_believed(frames_in, write, write_program, monkeypatch):
    """Whether an addr2line that states this version names the inlined function."""

    def is_believed(version, name, address, change=lambda data: data):
        monkeypatch.setenv("PATH", str(write_program(ADDR2LINE.format(version=version), "bin/addr2line").parent))
        module = write(change((PREBUILT / name).read_bytes()), name)
        (frames,) = frames_in(module, address, inline=True)
        return frames[-1][0] == "from_addr2line"

    return is_believed


@pytest.mark.parametrize(
    "version",
    [
        "GNU addr2line (GNU Binutils) 2.25.1",
        "GNU addr2line (crosstool-NG 1.24.0.133_b0863d8_dirty) 2.31.1",
        "GNU addr2line version 2.30-123.el8",
    ],
)
def test_a_release_that_is_too_old_is_not_asked(is_believed, said, version):
    assert not is_believed(version, *DWARF_4)
    assert "misreads too many; use binutils 2.43" in "".join(said)


@pytest.mark.parametrize(("release", "lends"), [("2.31.1", False), ("2.43", True)])
def test_nor_does_it_lend_llvm_its_names(is_believed, write_program, release, lends):
    write_program(LLVM_WITHOUT_NAMES, "bin/llvm-symbolizer-19")
    assert is_believed(f"GNU addr2line (GNU Binutils) {release}", *DWARF_4) == lends


@pytest.mark.parametrize(
    ("version", "module"),
    [
        ("GNU addr2line (GNU Binutils) 2.33.1", DWARF_4),
        ("GNU addr2line (Gentoo 2.4 p5) 2.41.0", DWARF_4),
        ("GNU addr2line (GNU Binutils for Debian) 2.40", CLANGS_DWARF_5),
        ("llvm-addr2line", SCATTERED),
    ],
)
def test_others_are_believed_without_a_warning(is_believed, said, version, module):
    assert is_believed(version, *module)
    assert [text for text in said if "addr2line" in text] == []


def test_clangs_dwarf_5_needs_a_later_release(is_believed, said):
    assert not is_believed("GNU addr2line (GNU Binutils) 2.39", *CLANGS_DWARF_5)
    assert "unstripped.so gets no lines, because addr2line 2.39 misreads Clang's DWARF 5" in "".join(said)


@pytest.mark.parametrize(
    ("release", "address", "is_in_doubt"),
    [("2.35.1", 0x130F, True), ("2.35.1", 0x1303, False), ("2.36.1", 0x130F, False)],
)
def test_old_releases_lose_lines_in_gccs_dwarf_5(is_believed, said, release, address, is_in_doubt):
    def as_from_gcc(data):
        return data.replace(b".debug_str_offsets", b".other_str_offsets")

    is_believed(f"GNU addr2line (GNU Binutils) {release}", "unstripped.so", address, as_from_gcc)
    assert ("cannot read all of DWARF 5" in "".join(said)) == is_in_doubt


@pytest.mark.parametrize(("release", "is_told"), [("2.36.1", True), ("2.39", False)])
def test_old_releases_lose_the_frames_of_code_without_a_line(run, write, write_program, monkeypatch, release, is_told):
    script = ADDR2LINE.format(version=f"GNU addr2line (GNU Binutils) {release}")
    monkeypatch.setenv("PATH", str(write_program(script, "bin/addr2line").parent))
    write((PREBUILT / "scattered.so").read_bytes().replace(b".debug_str_offsets", b".other_str_offsets"), "m.so")
    said = run(write("m.so+0x130f 1\n"), "--unverified", "--inline").err
    assert ("to which Clang or rustc gave no line" in said) == is_told


def test_one_that_is_too_old_does_not_hide_a_later_one(is_believed, write_program):
    write_program(ADDR2LINE.format(version="GNU addr2line (GNU Binutils) 2.31.1"), "bin/x86_64-w64-mingw32-addr2line")
    assert is_believed("GNU addr2line (GNU Binutils) 2.43", *DWARF_4)


def test_one_that_does_not_tell_its_version_is_believed(frames_in, write_program, monkeypatch):
    script = "import sys\nassert '--version' not in sys.argv\n" + ADDR2LINE
    monkeypatch.setenv("PATH", str(write_program(script, "bin/addr2line").parent))
    name, address = CLANGS_DWARF_5
    assert frames_in(PREBUILT / name, address, inline=True)[0][-1] == ("from_addr2line", 1)


def test_range_lists_alone_are_no_cause_for_doubt(is_believed, said):
    def as_if_nothing_were_inlined(data):
        return data.replace(b"\x1d\x00\x31\x13\x55\x23", b"\x0b\x00\x31\x13\x55\x23")  # To a lexical block.

    assert is_believed("GNU addr2line (GNU Binutils) 2.43", *SCATTERED, as_if_nothing_were_inlined)
    assert "addr2line" not in "".join(said)


@pytest.mark.needs("addr2line", "objdump", "llvm-symbolizer-19")
def test_a_scattered_inlined_function_is_found_or_its_loss_is_told(frames_in, said, hide_llvm):
    module = PREBUILT / "scattered.so"
    address = address_of("$0x11223344", module)
    truth = [[("outer", 10), ("inner", 6)]]
    assert frames_in(module, address, inline=True) == truth
    assert "addr2line" not in "".join(said)
    hide_llvm()
    assert frames_in(module, address, inline=True) == truth or "Clang's DWARF 5" in "".join(said)
