"""Modules that objcopy has split: each names as its unsplit twin does, and a wrong debug file names nothing."""

import lzma
import struct
from pathlib import Path

import pytest

from tests.plugins.locators.entries import any_has, files_in
from tests.support import perf_files as perf
from tests.support.corpus import (
    EXAMPLES,
    LIBS,
    LINUX,
    OTHER_BUILD,
    assert_named_as_in_truth,
    capture_of_frames,
    frames_at,
    key_of,
    rows_of,
)
from tests.support.images import as_molds_debug_file, record_for
from tests.support.toolchains import PREBUILT, address_of
from tests.support.viewers import output_of

ELF, BUILD_ID = LINUX / "libs/libwork.so", "bd56da312663cf9092ab875f03afbdb04fceb4ae"  # From readelf -n.
ROWS = [row for row in rows_of("libwork.so", LINUX) if row["symbol"]]
STORE_PATH = f"_.debug/elf-buildid-sym-{BUILD_ID}/_.debug"
MINGW = "x86_64-w64-mingw32-"
PE_OBJCOPY = f"{MINGW}objcopy"

pytestmark = pytest.mark.needs("objcopy", PE_OBJCOPY)


def split(module, debug_file, *, link=True, objcopy="objcopy"):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    output_of(objcopy, "--only-keep-debug", module, debug_file)
    flags = [f"--add-gnu-debuglink={debug_file}"] if link else []
    output_of(objcopy, "--strip-all", *flags, module, module.name)
    return Path(debug_file)


@pytest.fixture
def capture(write):
    return write(capture_of_frames(ROWS, LINUX))


def private_names(profile):
    return [function.name for function in profile.functions if "anonymous" in function.name]


@pytest.mark.parametrize("place", ["work.dbg", ".debug/work.dbg", "more/deep/work.dbg"])
def test_a_debug_link_is_followed(load, run, capture, said, place):
    split(ELF, place)
    Path("more").mkdir(exist_ok=True)
    assert_named_as_in_truth(load(capture, libs="more"), ROWS)
    assert said == []
    assert "work.dbg" in run("doctor", capture, "--libs", "more").out


def test_a_build_id_folder_is_searched(load, capture):
    assert private_names(load(capture, libs=ELF.parent))
    split(ELF, f"root/usr/lib/debug/.build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}.debug", link=False)
    assert private_names(load(capture)) == []
    assert_named_as_in_truth(load(capture, libs="root/usr/lib/debug"), ROWS)
    assert_named_as_in_truth(load(capture, system_dlls=True, system_root="root"), ROWS)


def test_the_debug_file_in_perfs_archive_is_found(load, capture):
    split(ELF, f"archive/.build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}/debug", link=False)
    assert_named_as_in_truth(load(capture, libs="archive"), ROWS)


@pytest.mark.parametrize("place", ["more/work.dbg", "libwork.so.debug"])
def test_the_linked_debug_file_wins_over_one_that_has_only_its_build_id(load, write, capture, place):
    output_of("objcopy", "--strip-debug", ELF, ELF.name)
    linked = split(Path(ELF.name), "work.dbg")
    whole = write(linked.read_bytes(), place).read_bytes()
    linked.write_bytes(whole.replace(b"_GLOBAL__N_1", b"before_today"))
    write("", "more/empty")
    assert_named_as_in_truth(load(capture, libs="more"), ROWS)
    Path(place).unlink()
    assert any("before_today" in function.symbol for function in load(capture).functions)


def test_a_debug_file_with_its_modules_identity_is_not_the_module(load, write, said):
    Path("symbols").mkdir()
    output_of(PE_OBJCOPY, "--preserve-dates", "--only-keep-debug", LIBS / "libDriver.prx", "symbols/libDriver.prx")
    capture = write(capture_of_frames(rows_of("libDriver.prx"), EXAMPLES))
    (report,) = load(capture, libs=["symbols", LIBS]).reports.values()
    assert (report.path.parent, [each.reason for each in report.rejected]) == (
        LIBS,
        ["its debug file, which has no code"],
    )


@pytest.mark.needs("addr2line")
def test_inlined_frames_come_from_the_debug_file(load, capture):
    def chains(profile):
        found = frames_at(profile)
        return [[(function.name, frame.line) for function, frame in found[key_of(row)]] for row in ROWS]

    unsplit = chains(load(capture, libs=ELF.parent, inline=True))
    assert max(map(len, unsplit)) > 1
    split(ELF, "work.dbg")
    assert chains(load(capture, inline=True)) == unsplit


def test_embedded_symbols_are_unpacked(load, write, capture, said):
    packed = lzma.compress(split(ELF, "elsewhere/work.dbg", link=False).read_bytes())
    output_of("objcopy", "--add-section", f".gnu_debugdata={write(packed, 'whole.xz')}", ELF.name)
    assert_named_as_in_truth(load(capture), ROWS)
    output_of("objcopy", "--update-section", f".gnu_debugdata={write(packed[:900], 'cut.xz')}", ELF.name)
    assert private_names(load(capture)) == []
    assert any_has(said, "damaged in its .gnu_debugdata")


@pytest.mark.parametrize("problem", ["another build", "damaged"])
def test_a_wrong_debug_file_costs_only_its_own_names(load, capture, said, problem):
    debug_file = split(ELF, "work.dbg")
    whole = debug_file.read_bytes()
    debug_file.write_bytes(whole[:5000] if problem == "damaged" else whole.replace(bytes.fromhex(BUILD_ID), bytes(20)))
    profile = load(capture)
    assert private_names(profile) == []
    assert any(function.kind == "named" for function in profile.functions)
    assert any_has(said, "its debug file is not used", problem)


def test_a_debug_file_that_places_nothing_in_memory_is_damaged(load, capture, said):
    debug_file = split(ELF, "work.dbg")
    data = bytearray(as_molds_debug_file(debug_file.read_bytes()))
    sections_at, count = struct.unpack_from("<40xQ12xH", data)
    for row in range(sections_at, sections_at + 64 * count, 64):
        data[row + 8] &= ~2  # SHF_ALLOC
    debug_file.write_bytes(data)
    assert private_names(load(capture)) == []
    assert any_has(said, "its debug file is not used", "no segment or section that is loaded")


@pytest.mark.parametrize("name", ["libwork.debug", "libwork.so.debug"])
def test_a_debug_file_may_be_named_after_its_module_whatever_the_link_says(load, capture, said, name):
    split(ELF, "work.dbg").rename(name)
    assert_named_as_in_truth(load(capture), ROWS)
    assert said == []


def test_a_pe_files_debug_link_is_checked_by_its_checksum(load, write, said):
    rows = [row for row in rows_of("libDriver.prx") if row["symbol"]]
    split(LIBS / "libDriver.prx", "driver.dbg", objcopy=PE_OBJCOPY)
    record = record_for("libDriver.prx", Path("libDriver.prx").read_bytes())
    stacks = [line for line in capture_of_frames(rows, EXAMPLES).splitlines(keepends=True) if line[0] != "#"]
    capture = write(record + "".join(stacks))
    assert_named_as_in_truth(load(capture), rows)
    assert said == []
    output_of(PE_OBJCOPY, "--only-keep-debug", OTHER_BUILD / "libDriver.prx", "driver.dbg")
    assert private_names(load(capture)) == []
    assert any_has(said, "its debug file is not used", "checksum")


@pytest.mark.needs("addr2line")
def test_a_debug_file_may_have_its_modules_name_or_be_its_twin(load, capture):
    def has_lines(*libs):
        return load(capture, libs=libs, inline=True).has_lines

    Path("syms").mkdir()
    Path("bin").mkdir()
    output_of("objcopy", "--only-keep-debug", ELF, "syms/libwork.so")
    output_of("objcopy", "--strip-debug", "--add-gnu-debuglink=syms/libwork.so", ELF, "bin/libwork.so")
    assert (has_lines("bin"), has_lines("bin", "syms"), has_lines("bin", ELF.parent)) == (False, True, True)


def test_a_debug_file_without_a_key_is_found_loose_in_the_symbol_path(load, write, monkeypatch):
    split(LIBS / "libDriver.prx", "syms/driver.dbg", objcopy=PE_OBJCOPY)
    record = record_for("libDriver.prx", Path("libDriver.prx").read_bytes())
    row = next(row for row in rows_of("libDriver.prx") if "_GLOBAL__N" in row["symbol"])
    capture = write(record + capture_of_frames([row], EXAMPLES).splitlines(keepends=True)[-1])
    assert private_names(load(capture)) == []
    monkeypatch.setenv("_NT_SYMBOL_PATH", "syms")
    assert_named_as_in_truth(load(capture), [row])


@pytest.mark.needs(f"{MINGW}gcc", f"{MINGW}objdump")
def test_mingws_build_id_tells_a_debug_file(run, write, serve):
    flags = ["-g", "-shared", "-Wl,--build-id,--exclude-all-symbols,--image-base=0x10000000", PREBUILT / "inlined.c"]
    output_of(f"{MINGW}gcc", "-O1", *flags, "-o", "full.dll")
    output_of(f"{MINGW}gcc", "-O2", *flags, "-o", "other.dll")
    output_of(PE_OBJCOPY, "--strip-all", "full.dll", "m.dll")
    rva = address_of("$0x11223344", "full.dll", objdump=f"{MINGW}objdump") - 0x10000000
    capture = write(record_for("m.dll", Path("m.dll").read_bytes()) + f"m.dll+{rva:#x} 1\n")
    server = serve({})
    assert "as m.dll.debug" in run("doctor", capture, "--debuginfod", server.url, "--symbol-cache", "cache").out
    assert server.requests == []
    output_of(PE_OBJCOPY, "--only-keep-debug", "full.dll", "m.dll.debug")
    assert "m.dll!outer" in run(capture).out
    output_of(PE_OBJCOPY, "--only-keep-debug", "other.dll", "m.dll.debug")
    assert "another build's: build id" in run(capture).warnings[0]


@pytest.fixture
def debuginfod(serve):
    return serve({f"buildid/{BUILD_ID}/debuginfo": split(ELF, "elsewhere/work.dbg", link=False).read_bytes()})


def test_debuginfod_is_asked_once_and_only_on_request(load, capture, debuginfod, monkeypatch):
    assert private_names(load(capture, symbol_cache="cache")) == []
    monkeypatch.setenv("DEBUGINFOD_URLS", f"file:///nowhere {debuginfod.url}/")
    assert private_names(load(capture, symbol_cache="cache", offline=True)) == []
    assert debuginfod.requests == []
    for _ in range(2):
        assert_named_as_in_truth(load(capture, symbol_cache="cache"), ROWS)
    assert len(debuginfod.requests) == 1
    assert files_in("cache") == {STORE_PATH}


def test_debuginfod_names_a_recording_that_was_saved_without_names(load, run, write, serve):
    row, start, path = ROWS[0], 0x7F00_0000_0000, "/gone/libwork.so"
    records = perf.mapping(0, 7, start, 0x10_0000, path), perf.sample(1, 7, start + int(row["rva"], 16))
    run(write(perf.perf_file(*records, build_ids={path: BUILD_ID}), "perf.data"), "-o", "saved.pb.gz")
    server = serve({f"buildid/{BUILD_ID}/executable": ELF.read_bytes()})
    assert [function.symbol for function in load("saved.pb.gz").functions] == [""]
    assert [each.symbol for each in load("saved.pb.gz", debuginfod=server.url, symbol_cache="cache").functions] == [
        row["symbol"]
    ]


def test_debuginfods_file_passes_the_gate_before_it_is_kept(load, capture, debuginfod, said):
    debuginfod.table = dict.fromkeys(debuginfod.table, (LINUX / "libs/host").read_bytes())
    assert private_names(load(capture, symbol_cache="cache", debuginfod=debuginfod.url)) == []
    assert any_has(said, "the file that it sent is another build's")
    assert files_in("cache") == set()


def test_a_debug_file_with_dwarf_needs_no_rival_though_it_was_compressed_later(load, capture, debuginfod):
    output_of("objcopy", "--compress-debug-sections", split(ELF, "work.dbg"))
    assert_named_as_in_truth(load(capture, symbol_cache="cache", debuginfod=debuginfod.url), ROWS)
    assert debuginfod.requests == []


def test_a_symbol_server_has_debug_files_too(load, capture, serve):
    server = serve({STORE_PATH: split(ELF, "elsewhere/work.dbg", link=False).read_bytes()})
    assert_named_as_in_truth(load(capture, symbol_cache="cache", symbol_servers=server.url), ROWS)
