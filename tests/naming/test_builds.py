"""Telling builds apart where there is no timestamp, and naming a saved profile later."""

import re
from pathlib import Path

import pytest

from tests.support import images
from tests.support.corpus import (
    LIBS,
    OTHER_BUILD,
    SMALL,
    SMALL_COUNTS,
    STACKS,
    assert_named_as_in_truth,
    capture_of_frames,
    counts,
    rows_of,
)
from tests.support.images import CODE, STATIC
from tests.support.viewers import output_of

ROWS = rows_of("libDriver.prx")


def zeroed(capture):
    return re.sub(r"(# module libDriver.prx \S+) \S+", r"\1 0x0", capture)


@pytest.fixture(autouse=True)
def _builds(write):
    write(images.without_timestamp((LIBS / "libDriver.prx").read_bytes()), "builds/ran/libDriver.prx")
    write(images.without_timestamp((OTHER_BUILD / "libDriver.prx").read_bytes()), "builds/other/libDriver.prx")


def test_a_build_of_the_same_size_whose_calls_are_elsewhere_is_refused(run, write):
    capture = write(zeroed(STACKS.read_text()))
    result = run(capture, "--libs", "builds/other", "--json", "--no-system-dlls")
    assert [symbol for symbol in result.counts if symbol.startswith("libDriver.prx!")] == []
    assert "return addresses follow no call" in result.err


@pytest.mark.parametrize("libs", ["builds/ran", "builds"])
def test_the_build_that_ran_is_taken(load, write, libs):
    assert_named_as_in_truth(load(write(zeroed(capture_of_frames(ROWS))), libs=libs), ROWS)


def test_too_little_evidence_is_said(run, write):
    assert "too few return addresses" in run(write(zeroed(SMALL["stacks"])), "--libs", "builds/ran").err


def test_the_vdso_is_no_missing_file(run, write):
    result = run(write("# module linux-vdso.so.1 0x1000 0x0\nlinux-vdso.so.1+0x800 1\n"), "--strict")
    assert (result.status, result.warnings) == (0, [])
    assert "--libs" not in result.err


@pytest.mark.parametrize("kind", SMALL)
def test_a_profile_that_was_saved_unnamed_takes_names_later(run, load, write, said, kind):
    run(write(SMALL[kind]), "--to", "pprof", "-o", "saved.pb.gz")
    assert counts(load("saved.pb.gz", libs=LIBS)) == SMALL_COUNTS
    assert said == []


def test_naming_later_goes_through_the_gate(run, load, write, said):
    run(write(SMALL["stacks"]), "--to", "pprof", "-o", "saved.pb.gz")
    assert {function.kind for function in load("saved.pb.gz", libs=OTHER_BUILD).functions} == {"address"}
    assert "another build" in said[0]


def test_naming_later_weighs_the_calls_too(run, load, write):
    run(write(zeroed(capture_of_frames(ROWS))), "--to", "pprof", "-o", "saved.pb.gz", "--no-system-dlls")
    assert_named_as_in_truth(load("saved.pb.gz", libs="builds"), ROWS)


CALLS = 30


def calling(moved=0, timestamp=0):
    """A module of calls in a row, of which the last few lie a byte further on."""
    call = b"\xe8\0\0\0\0\x90\x90\x90"
    code = call * (CALLS - moved) + b"\x90" + call * moved
    symbols = [("f", 1, 0, STATIC, 0x20)]
    return images.pe_file([(".text", 0x1000, 0x1000, code, CODE)], timestamp=timestamp, symbols=symbols)


@pytest.fixture
def partly_moved(write):
    write(calling(), "calls/ran/m.dll")
    write(calling(moved=5), "calls/other/m.dll")
    stacks = (f"m.dll+{0x1005 + 8 * index:#x};m.dll+0x1000 1\n" for index in range(CALLS))
    return write(images.record_for("m.dll", calling()) + "".join(stacks))


def test_a_build_in_which_a_few_calls_moved_costs_a_warning_that_is_saved_too(run, partly_moved):
    doubt = "its names may be another build's: 5 of its 30 return addresses"
    assert doubt in run(partly_moved, "--libs", "calls/other", "-o", "saved.pb.gz").warnings[0]
    assert doubt in run("saved.pb.gz").warnings[0]


def test_one_of_several_merged_captures_can_refuse_a_file(run, write, partly_moved):
    stacks = (f"m.dll+{0x1007 + 8 * index:#x};m.dll+0x1000 1\n" for index in range(3))
    write(images.record_for("m.dll", calling()) + "".join(stacks), "of another build.txt")
    result = run(partly_moved, "of another build.txt", "--libs", "calls/ran")
    assert "another build: 3 of the capture's 3 return addresses" in result.warnings[0]


@pytest.fixture
def with_a_fixed_timestamp(write):
    """A capture of each of two builds that share their identity."""
    for folder, shift in (("a", 0), ("b", 1)):
        image = calling(moved=shift * CALLS, timestamp=7)
        stacks = (f"m.dll+{0x1005 + 8 * index + shift:#x};m.dll+0x1000 1\n" for index in range(CALLS))
        write(images.record_for("m.dll", image) + "".join(stacks), f"{folder}.txt")
        write(image, f"fixed/{folder}/m.dll")


@pytest.mark.usefixtures("with_a_fixed_timestamp")
def test_a_fixed_timestamp_does_not_hide_that_the_calls_moved_also_once_it_is_saved(run):
    assert run("a.txt", "--libs", "fixed/a").err == ""
    for result in (run("a.txt", "--libs", "fixed/b", "-o", "saved.pb.gz"), run("saved.pb.gz")):
        assert ("follow no call" in result.err, result.warnings) == (True, [])
    assert "check that this file is the one that ran" in run("doctor", "a.txt", "--libs", "fixed/b").out


@pytest.mark.usefixtures("with_a_fixed_timestamp")
def test_a_fixed_timestamp_does_not_hide_that_a_few_calls_moved(run, load, write):
    for moved in (2, 3):
        write(calling(moved=moved, timestamp=7), f"{moved} moved/m.dll")
    assert run("a.txt", "--libs", "2 moved").err == ""
    assert "follow no call" in run("a.txt", "--libs", "3 moved").err
    (report,) = load("a.txt", libs=["3 moved", "fixed/a"]).reports.values()
    assert report.path.parent.name == "a"


@pytest.mark.usefixtures("with_a_fixed_timestamp")
@pytest.mark.parametrize("ran", "ab")
def test_of_two_builds_with_one_timestamp_the_one_that_ran_is_taken(load, write, ran):
    (among_both,) = load(f"{ran}.txt", libs="fixed").reports.values()
    assert among_both.path.parent.name == ran
    write(among_both.path.read_bytes(), "libs/m.dll")
    (in_a_later_place,) = load(f"{ran}.txt", libs="fixed/b" if ran == "a" else "fixed/a").reports.values()
    assert in_a_later_place.path.parent.name == "libs"


@pytest.mark.usefixtures("with_a_fixed_timestamp")
def test_a_merge_of_two_builds_with_one_timestamp_is_named_from_neither(load):
    (report,) = load(["a.txt", "b.txt"], libs="fixed").reports.values()
    assert report.status == "ambiguous"


@pytest.mark.parametrize(("moved", "taken"), [((10, 9), 10), ((30, 5, 0), 0)], ids=["hardly better", "better and best"])
@pytest.mark.usefixtures("with_a_fixed_timestamp")
def test_once_a_timestamp_is_in_doubt_every_file_is_weighed(load, write, moved, taken):
    """The last is in a later place than the others."""
    *in_libs, last = (calling(moved=each, timestamp=7) for each in moved)
    for index, image in enumerate(in_libs):
        write(image, f"many/{index}/m.dll")
    write(last, "libs/m.dll")
    (report,) = load("a.txt", libs="many").reports.values()
    assert report.calls_missed == taken


def test_a_packed_module_is_no_debug_file(load, write):
    sections = [("UPX0", 0x1000, 0x1000, b"", CODE), ("UPX1", 0x2000, 0x1000, b"\x90", CODE)]
    image = write(images.pe_file(sections, timestamp=7), "m.dll").read_bytes()
    (report,) = load(write(images.record_for("m.dll", image) + "m.dll+0x1000 1\n")).reports.values()
    assert report.status == "verified"


def test_code_is_decoded_only_from_the_build_that_ran(run, write, partly_moved):
    run(partly_moved, "-o", "unnamed.pb.gz")
    run(partly_moved, "--libs", "calls/ran", "-o", "named.pb.gz")
    assert "call" in run("named.pb.gz", "--to", "disasm", "--libs", "calls").out.partition("0x1000")[2]
    write(calling(moved=CALLS), "m.dll")
    assert "follow no call" in run("unnamed.pb.gz", "--to", "disasm").out


def test_of_two_builds_that_pass_the_better_fit_is_taken(load, said, partly_moved):
    (report,) = load(partly_moved, libs="calls").reports.values()
    assert (report.path.parent.name, said) == ("ran", [])


def test_a_build_in_which_a_few_calls_moved_does_not_hide_the_one_beside_the_capture(run, write, partly_moved):
    write(calling(), "m.dll")
    assert run(partly_moved, "--libs", "calls/other").warnings == []
    assert "is a worse fit than" in run("doctor", partly_moved, "--libs", "calls/other").out


def test_a_merge_keeps_the_doubt_of_each_folders_capture(run, write, partly_moved):
    write(partly_moved.read_text(), "a/in.txt")
    write(images.record_for("m.dll", calling()) + "m.dll+0x1005;m.dll+0x1000 1\n", "b/in.txt")
    for folders in ("ab", "ba"):
        (warning,) = run(*(f"{folder}/in.txt" for folder in folders), "--libs", "calls/other").warnings
        assert "5 of its 30 return addresses" in warning


@pytest.mark.parametrize("merged", [[], ["calls/other/in.txt"]], ids=["alone", "merged"])
def test_a_build_beside_the_capture_that_fits_as_well_is_named_in_a_note(run, write, partly_moved, merged):
    for build in ("ran", "other"):
        write(images.record_for("m.dll", calling()) + "m.dll+0x1005;m.dll+0x1000 1\n", f"calls/{build}/in.txt")
    result = run("calls/ran/in.txt", *merged, "--libs", "calls/other", "--strict")
    assert (result.status, f"fits as well: {Path('calls/ran/m.dll')};" in result.err) == (0, True)


def test_a_copy_beside_the_capture_or_a_worse_fit_there_needs_no_word(run, write, partly_moved):
    for image in (calling(), calling(moved=5)):
        write(image, "m.dll")
        assert "another build" not in run(partly_moved, "--libs", "calls/ran").err


def test_a_clearly_better_fit_in_a_later_place_wins_over_one_that_raises_no_doubt(run, write):
    """The near miss is in the next place too, and the build that ran is there with and without its symbols."""
    call = b"\xe8\0\0\0\0\x90\x90\x90"
    ran, other = call * 100, call * 97 + b"\x90" + call * 3
    files = {"other": (other, "f"), "run": (other, "g"), "run/libs": (ran, ""), "libs": (ran, "right")}
    for folder, (code, name) in files.items():
        symbols = [(name, 1, 0, STATIC, 0x20)] if name else []
        image = images.pe_file([(".text", 0x1000, 0x1000, code, CODE)], timestamp=0, symbols=symbols)
        write(image, f"{folder}/m.dll")
    stacks = (f"m.dll+{0x1005 + 8 * index:#x};m.dll+0x1000 1\n" for index in range(100))
    result = run(write(images.record_for("m.dll", image) + "".join(stacks), "run/in.txt"), "--libs", "other", "--json")
    assert (list(result.counts), "another build" in result.err) == (["m.dll!right"], False)


@pytest.mark.needs("gcc", "objcopy")
def test_files_with_one_build_id_and_equal_code_are_one_build(load, write):
    output_of(
        "gcc", "-g", "-shared", "-Wl,--build-id", write("int f(void) { return 7; }\n", "all/m.c"), "-o", "all/m.so"
    )
    Path("all/packed").mkdir()
    output_of("objcopy", "--compress-debug-sections", "all/m.so", "all/packed/m.so")
    (report,) = load(write("m.so+0x1100 1\n"), libs="all", unverified=True).reports.values()
    assert report.status == "unverified"


def test_a_guessed_caller_is_still_a_guess_when_it_is_named_later(run, load, write):
    write("# 4 samples, 1 distinct chains\n4 libDriver.prx+0x1bc4;~;libDriver.prx+0x1c90\n", "chains.txt")
    run("chains.txt", "-o", "saved.pb.gz")
    named_at_once = counts(load("chains.txt", libs=LIBS, unverified=True))
    assert "libDriver.prx!~drv::gpu::submit(int)" in named_at_once
    assert counts(load("saved.pb.gz", libs=LIBS, unverified=True)) == named_at_once


@pytest.mark.parametrize("files", [["named.pb.gz", "raw.pb.gz"], ["raw.pb.gz", "named.pb.gz"], ["in.txt", "raw.pb.gz"]])
def test_in_a_merge_each_saved_profile_is_named_and_none_loses_names(run, load, write, files):
    run(write(SMALL["stacks"]), "-o", "raw.pb.gz")
    run("in.txt", "--libs", LIBS, "-o", "named.pb.gz")
    assert counts(load(files, libs=LIBS)) == {name: (2 * own, 2 * total) for name, (own, total) in SMALL_COUNTS.items()}
    if "named.pb.gz" in files:
        assert SMALL_COUNTS.items() <= counts(load(files, libs=OTHER_BUILD)).items()


@pytest.mark.needs("gcc", "strip")
def test_a_build_with_another_id_is_no_twin_though_its_code_is_equal(load, write):
    for folder, comment in (("shipped", ""), ("rebuilt", "// The lines have moved.\n")):
        source = write(f"{comment}int work(int n) {{ return n * 7; }}\n", f"all/{folder}/m.c")
        output_of("gcc", "-g", "-shared", "-Wl,--build-id", source, "-o", source.with_name("m.so"))
    output_of("strip", "all/shipped/m.so")
    (report,) = load(write("m.so+0x1100 1\n"), libs="all", unverified=True).reports.values()
    assert report.status == "ambiguous"
