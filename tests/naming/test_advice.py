"""Advice names only what would help."""

import pytest

from tests.support import images
from tests.support.corpus import LIBS, LINUX, STACKS, capture_of_frames, rows_of


@pytest.mark.parametrize(("timestamp", "is_offered"), [(7, True), (0, False)])
def test_a_server_is_offered_only_for_a_module_that_it_can_be_asked_for(run, write, timestamp, is_offered):
    (warning,) = run(write(f"# module m.dll 0x2000 {timestamp:#x}\nm.dll+0x1000 1\n")).warnings
    assert ("--libs" in warning, "--symbol-server" in warning) == (True, is_offered)


@pytest.mark.parametrize(("name", "is_offered"), [("ntdll.dll", True), ("game.dll", False)])
def test_a_server_is_offered_for_a_system_dll_that_was_updated(run, write, name, is_offered):
    ran, updated = (images.pe_file([(".text", 0x1000, 16, b"\x90", images.CODE)], timestamp=each) for each in (7, 8))
    write(updated, name)
    (warning,) = run(write(images.record_for(name, ran) + f"{name}+0x1000 1\n")).warnings
    assert ("another build" in warning, "--symbol-server" in warning) == (True, is_offered)


def test_addresses_in_no_module_do_not_make_a_pprof_file_a_viewers(run):
    assert "?+0x" in STACKS.read_text()
    run(STACKS, "-o", "saved.pb.gz")
    assert "viewer's file" not in run("saved.pb.gz", "--libs", LIBS).err


@pytest.mark.needs("llvm-symbolizer-19")
def test_a_module_that_gets_lines_later_does_not_hide_that_the_saved_ones_have_none(run, write):
    write(capture_of_frames(rows_of("libDriver.prx")), "windows.txt")
    write(capture_of_frames(rows_of("libwork.so", LINUX), LINUX), "linux.txt")
    run("windows.txt", "linux.txt", "--libs", LIBS, "-o", "saved.pb.gz")
    result = run("saved.pb.gz", "--libs", LINUX / "libs", "--by", "line")
    assert ("work.cpp:" in result.out, "was saved without --inline" in result.err) == (True, True)
