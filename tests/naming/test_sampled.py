"""Telling builds apart by the sampled addresses, where a capture has few return addresses or none."""

import gzip
import sys
from pathlib import Path
from types import ModuleType

import pytest

from tests.support import images
from tests.support import perf_files as perf
from tests.support.corpus import LIBS, LINUX, OTHER_BUILD, assert_named_as_in_truth, rows_of
from tests.support.images import CODE, STATIC

DRIVER, OTHER_DRIVER = (images.without_timestamp((each / "libDriver.prx").read_bytes()) for each in (LIBS, OTHER_BUILD))
LEAVES = [row for row in rows_of("libDriver.prx") if row["is_leaf"] == "1"]
WORK = LINUX / "libs" / "libwork.so"
WORK_LEAVES = [int(row["rva"], 16) for row in rows_of("libwork.so", LINUX) if row["is_leaf"] == "1"]
BASE = 0x7F00_0000_0000
DOUBT = "sampled addresses start no instruction"


def capture_of(addresses, name, image):
    """As AnyPS5's sampler writes a guest's samples: its walk ends at the first of their frames."""
    return images.record_for(name, image) + "".join(f"[truncated];{name}+{each:#x} 1\n" for each in addresses)


@pytest.fixture
def capture(write):
    write(DRIVER, "builds/ran/libDriver.prx")
    write(OTHER_DRIVER, "builds/other/libDriver.prx")
    return write(capture_of([int(row["rva"], 16) for row in LEAVES], "libDriver.prx", DRIVER))


@pytest.mark.parametrize("libs", ["builds/ran", "builds"])
def test_they_choose_the_build_that_ran(load, run, capture, libs):
    assert_named_as_in_truth(load(capture, libs=libs), LEAVES)
    assert run(capture, "--libs", libs).err == "libDriver.prx: a weak match, because the timestamp is 0\n"
    assert "64 of 64 addresses start an instruction" in run("doctor", capture, "--libs", libs).out


def test_a_text_capture_keeps_its_names_with_a_note_that_is_saved_too(run, capture):
    result = run(capture, "--libs", "builds/other", "--strict", "-o", "saved.pb.gz")
    assert (result.status, DOUBT in result.err) == (0, True)
    assert DOUBT in run("saved.pb.gz").err


def test_of_two_builds_that_both_misfit_neither_is_chosen(load, write, capture):
    write(capture_of([int(row["rva"], 16) + 3 for row in LEAVES], "libDriver.prx", DRIVER), "invented.txt")
    (report,) = load("invented.txt", libs="builds").reports.values()
    assert report.status == "ambiguous"


@pytest.mark.parametrize("capstone", [None, ModuleType("capstone")], ids=["missing", "broken"])
def test_without_a_decoder_they_are_no_evidence(run, capture, monkeypatch, capstone):
    monkeypatch.setitem(sys.modules, "capstone", capstone)
    assert "known by size alone" in run(capture, "--libs", "builds/other").err


def recording_of(addresses):
    samples = [perf.sample(1, 7, BASE + address) for address in addresses]
    return perf.perf_file(perf.mapping(0, 7, BASE, 0x100_0000, "/gone/libwork.so"), *samples)


def report_of(load, *files):
    (report,) = load(list(files), libs=WORK.parent, unverified=True).reports.values()
    return report


@pytest.mark.parametrize(("shift", "status"), [(0, "unverified"), (16, "rejected"), (0x8000, "rejected")])
def test_a_recording_without_callers_or_build_ids_refuses_moved_code(load, write, shift, status):
    recording = write(recording_of(address + shift for address in WORK_LEAVES), "perf.data")
    assert report_of(load, recording).status == status


def test_a_recording_warns_where_a_part_has_moved_also_once_it_is_saved(run, write):
    in_order = sorted(WORK_LEAVES)
    first_moved = len(in_order) * 3 // 4
    recording = recording_of([*in_order[:first_moved], *(address + 3 for address in in_order[first_moved:])])
    run(write(recording, "perf.data"), "--libs", WORK.parent, "--unverified", "-o", "saved.pb.gz")
    for file in ("perf.data", "saved.pb.gz"):
        (warning,) = run(file, "--libs", WORK.parent, "--unverified").warnings
        assert warning.startswith("warning: libwork.so: its names may be another build's")
        assert DOUBT in warning


@pytest.mark.parametrize(("shift", "status"), [(0, "unverified"), (16, "rejected")])
def test_a_recording_that_was_saved_without_names_is_as_good_evidence(load, run, write, shift, status):
    run(write(recording_of(address + shift for address in WORK_LEAVES), "perf.data"), "-o", "saved.pb.gz")
    assert report_of(load, "saved.pb.gz").status == status
    assert b"gone" not in gzip.decompress(Path("saved.pb.gz").read_bytes())


def test_one_of_several_merged_recordings_can_refuse_a_file(load, write):
    ran = write(recording_of(WORK_LEAVES), "ran.data")
    other = write(recording_of(range(0x100, 0x108)), "other.data")
    assert report_of(load, ran, other).status == "rejected"


MOVE, CALL = b"\x48\xb8" + b"\x06" * 8, b"\xe8\x06\x06\x06\x06"  # 06 is no instruction.
INCREMENT = b"\x48\xff\xc0"
VPDPBUSD, VADDPH = b"\xc4\xe2\x75\x50\x50\x40", b"\x62\xf5\x74\x48\x58\xd0"  # capstone 5 knows neither.


def module_of(code):
    return images.pe_file([(".text", 0x1000, 0x1000, code, CODE)], timestamp=0, symbols=[("f", 1, 0, STATIC, 0x20)])


@pytest.mark.parametrize(
    ("code", "offsets", "missed"),
    [
        pytest.param(MOVE * 8, range(0, 80, 10), 0, id="from the section's start"),
        pytest.param(MOVE * 10, range(25, 100, 10), 8, id="inside instructions"),
        pytest.param(b"\x06" * 48 + INCREMENT * 8, range(48, 72, 3), 0, id="after a jump table"),
        pytest.param(VPDPBUSD * 16, range(48, 96, 6), 0, id="AVX-VNNI"),
        pytest.param(VADDPH * 16, range(48, 96, 6), 0, id="AVX-512 FP16"),
        pytest.param(CALL * 8, range(4, 40, 5), 0, id="the last bytes of calls"),
    ],
)
def test_what_counts_as_an_instructions_start(load, write, code, offsets, missed):
    image = module_of(code)
    write(image, "m.dll")
    (report,) = load(write(capture_of([0x1000 + offset for offset in offsets], "m.dll", image))).reports.values()
    assert (report.sampled_checked, report.sampled_missed) == (8, missed)


@pytest.mark.parametrize(("beside", "is_taken"), [(DRIVER, True), (OTHER_DRIVER, False)], ids=["ran", "as doubtful"])
def test_a_doubted_file_gives_way_to_a_better_one_in_a_later_place(load, write, capture, beside, is_taken):
    write(beside, "libDriver.prx")
    (report,) = load(capture, libs="builds/other").reports.values()
    assert (report.path.parent.name != "other", report.sampled_missed == 0) == (is_taken, is_taken)
    assert len(report.rejected) == 1


def test_two_doubted_files_do_not_hide_the_right_one(load, write, capture):
    write(OTHER_DRIVER + b"\0", "builds/other/too/libDriver.prx")
    write(DRIVER, "libDriver.prx")
    assert_named_as_in_truth(load(capture, libs="builds/other"), LEAVES)


def test_a_doubted_file_is_not_used_where_two_others_fit_better(load, write, capture):
    write(DRIVER, "libDriver.prx")
    write(DRIVER + b"\0", "libs/libDriver.prx")
    (report,) = load(capture, libs="builds/other").reports.values()
    assert report.status == "ambiguous"


def test_a_few_addresses_that_fit_another_file_by_luck_do_not_choose_it(load, write):
    meant, lucky = (module_of(code) for code in (MOVE * 12, b"\x90" * 120))
    write(meant, "meant/m.dll")
    write(lucky, "m.dll")
    (report,) = load(write(capture_of(range(0x1019, 0x1069, 10), "m.dll", meant)), libs="meant").reports.values()
    assert (report.path.parent.name, report.sampled_missed) == ("meant", 8)


@pytest.mark.parametrize("files", ["few.pb.gz many.pb.gz", "many.pb.gz few.txt", "few.txt many.pb.gz"])
def test_a_merge_keeps_a_saved_doubt(run, write, capture, files):
    write(capture_of([0x1BC4], "libDriver.prx", DRIVER), "few.txt")
    run("few.txt", "--libs", "builds/other", "-o", "few.pb.gz")
    run(capture, "--libs", "builds/other", "-o", "many.pb.gz")
    assert DOUBT in run(*files.split(), "--libs", "builds/other").err


@pytest.mark.parametrize("files", ["calls.pb.gz many.pb.gz", "many.pb.gz calls.pb.gz", "calls.pb.gz many.txt"])
def test_a_mere_note_hides_no_saved_warning_in_a_merge(run, write, files):
    image = module_of(CALL * 4 + MOVE * 12)
    write(image, "m.dll")
    callers = "".join(f"m.dll+{each:#x};m.dll+0x1000 1\n" for each in (0x1005, 0x100A, 0x101E, 0x1028))
    run(write(images.record_for("m.dll", image) + callers, "calls.txt"), "-o", "calls.pb.gz")
    run(write(capture_of(range(0x102D, 0x107D, 10), "m.dll", image), "many.txt"), "-o", "many.pb.gz")
    (warning,) = run(*files.split()).warnings
    assert "2 of its 4 return addresses follow no call" in warning


def test_a_short_capture_in_a_merge_leaves_the_choice_to_a_long_one(load, write):
    ran, other = module_of(b"\x90" * 400), module_of(b"\x90" * 200 + MOVE * 20)
    write(ran, "m.dll")
    write(other, "other/m.dll")
    moved = range(0x10E1, 0x1131, 10)
    long = write(capture_of([*range(0x1000, 0x1028), *moved], "m.dll", ran), "long.txt")
    short = write(capture_of(moved, "m.dll", ran), "short.txt")
    (report,) = load([long, short], libs="other").reports.values()
    assert (report.path.parent.name != "other", report.sampled_missed) == (True, 0)


@pytest.mark.parametrize(("folder", "status"), [(".", "unverified"), ("ran/too", "ambiguous")])
def test_a_doubted_file_does_not_lose_to_one_in_which_the_callers_are_no_evidence(load, write, folder, status):
    code = CALL * 8 + MOVE * 2
    write(module_of(code), "ran/m.dll")
    write(module_of(b"\xc3" * len(code)), f"{folder}/m.dll")  # After a `ret`, a caller may be a pointer to a function.
    start = BASE + module_of(code).index(code)
    callers = [start + offset for offset in (5, 10, 15, 20, 25, 30, 50, 55)]
    samples = [perf.sample(1, 7, start, caller, *callers[:2]) for caller in callers]
    recording = write(perf.perf_file(perf.mapping(0, 7, BASE, 0x2000, "/gone/m.dll"), *samples), "perf.data")
    (report,) = load(recording, libs="ran", unverified=True).reports.values()
    assert report.status == status
    assert not report.accepted or (report.path.parent.name, report.calls_missed) == ("ran", 2)


def test_disassembly_says_that_the_file_is_ambiguous(run, write, capture):
    write(DRIVER, "libDriver.prx")
    write(DRIVER + b"\0", "libs/libDriver.prx")
    assert "several different files fit" in run(capture, "--libs", "builds/other", "--to", "disasm").out


def test_doctor_advises_a_check_of_a_doubted_file(run, capture):
    assert "check that this file is the one that ran" in run("doctor", capture, "--libs", "builds/other").out
    run(capture, "--libs", "builds/other", "-o", "saved.pb.gz")
    assert "check that it was saved with the file that ran" in run("doctor", "saved.pb.gz").out
