"""PE headers, beside what pefile reads; and damage to PE and ELF headers that would give wrong names."""

import struct
from pathlib import Path

import pefile
import pytest

from aps5conv import Error
from aps5conv.api import Wanted
from aps5conv.naming.gate import objection
from aps5conv.naming.headers import elf, pe
from tests.support.corpus import EXAMPLES, LIBS, LINUX

MODULES = sorted(path for path in EXAMPLES.rglob("*") if path.is_file() and path.read_bytes().startswith(b"MZ"))
MSVC = (LIBS / "msvc style.dll").read_bytes()
HEADER = struct.unpack_from("<I", MSVC, 0x3C)[0]
OPTIONAL_HEADER = HEADER + 24
SECTIONS = OPTIONAL_HEADER + 240
LIBWORK = (LINUX / "libs" / "libwork.so").read_bytes()


def headers_of(data):
    return pe.read_headers(data, pe.identity_of(data))


def check_beside_pefile(data):
    ours, theirs = headers_of(data), pefile.PE(data=data)
    assert ours.identity == (theirs.OPTIONAL_HEADER.SizeOfImage, theirs.FILE_HEADER.TimeDateStamp)
    assert ours.image_base == theirs.OPTIONAL_HEADER.ImageBase
    assert [(each.rva, each.size, each.offset, each.is_code) for each in ours.sections] == [
        (each.VirtualAddress, each.Misc_VirtualSize, each.PointerToRawData, each.IMAGE_SCN_MEM_EXECUTE)
        for each in theirs.sections
    ]
    exports = getattr(theirs, "DIRECTORY_ENTRY_EXPORT", None)
    assert ours.own_name == (exports.name.decode() if exports else None)
    unwind_entries = getattr(theirs, "DIRECTORY_ENTRY_EXCEPTION", [])
    if unwind_entries:
        assert ours.tables["exceptions"].offset == unwind_entries[0].struct.get_file_offset()
    pdbs = [each.entry for each in getattr(theirs, "DIRECTORY_ENTRY_DEBUG", []) if hasattr(each.entry, "Age")]
    assert (ours.pdb_identity and ours.pdb_identity.age) == (pdbs[0].Age if pdbs else None)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(EXAMPLES).as_posix())
def test_the_examples(path):
    check_beside_pefile(path.read_bytes())


@pytest.mark.parametrize("launcher", ["t32.exe", "t64.exe", "t64-arm.exe"])
def test_each_machines_layout(launcher):
    """pip brings a small program for each kind of Windows."""
    distlib = pytest.importorskip("pip._vendor.distlib")
    check_beside_pefile((Path(distlib.__file__).parent / launcher).read_bytes())


def patched(offset, new):
    return MSVC[:offset] + new + MSVC[offset + len(new) :]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (MSVC[: SECTIONS + 50], "section table is incomplete"),
        (patched(SECTIONS + 40, bytes(40)), "section table is incomplete"),
        (patched(OPTIONAL_HEADER, b"\x07\x01"), "of an unknown kind"),
        (patched(HEADER + 20, b"\x40\0"), "optional header is incomplete"),
        (patched(OPTIONAL_HEADER + 112, b"\0\0\0\x7f"), "exports table lies outside"),
        (patched(SECTIONS + 12, b"\0\x90"), "at 0x9000 overlaps another, or lies outside"),
        (patched(SECTIONS + 40 + 12, b"\0\x10"), "at 0x1000 overlaps"),
        (patched(HEADER + 20, b"\xe4\0"), "section"),
    ],
    ids=[
        "cut",
        "a section of zeros",
        "ROM image",
        "short optional header",
        "stray directory",
        "moved",
        "overlap",
        "shifted",
    ],
)
def test_damage_is_named(data, problem):
    with pytest.raises(Error, match=problem):
        headers_of(data)


def test_a_huge_count_of_directories_is_bounded_by_the_header():
    assert headers_of(patched(OPTIONAL_HEADER + 108, b"\xff" * 4)).tables == headers_of(MSVC).tables


def test_a_cut_in_the_debug_directory_is_named():
    record = MSVC.index(b"RSDS")
    for length in (record - 10, record + 10):
        with pytest.raises(Error, match="truncated"):
            headers_of(MSVC[:length])


def with_each_bit_flipped(data, start, size):
    for at in range(start, start + size):
        for bit in range(8):
            yield data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def test_no_flipped_bit_moves_a_pe_files_code():
    for damaged in with_each_bit_flipped(MSVC, SECTIONS + 12, 4):
        with pytest.raises(Error, match="its section at"):
            headers_of(damaged)


@pytest.mark.parametrize(
    ("section", "field"),
    [
        (".strtab", "offset"),
        (".dynstr", "offset"),
        (".symtab", "link"),
        (".text", "address"),
        (".plt", "address"),
        (".plt", "offset"),
    ],
)
def test_no_flipped_bit_moves_an_elf_files_names_or_code(section, field):
    identity = elf.identity_of(LIBWORK)
    index = [each.name for each in elf.read_headers(LIBWORK, identity).sections].index(section)
    row = int.from_bytes(LIBWORK[40:48], "little") + 64 * index
    for damaged in with_each_bit_flipped(LIBWORK, row + {"address": 16, "offset": 24, "link": 40}[field], 4):
        if reason := objection(Wanted(name="libwork.so", identity=identity), damaged):
            assert reason.startswith("damaged: ")
        else:  # Names that were moved into the padding between segments are empty, and name nothing.
            moved = elf.read_headers(damaged, identity).sections[index]
            assert set(damaged[moved.offset : moved.offset + moved.file_size]) == {0}
