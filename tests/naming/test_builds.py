"""Telling builds apart where there is no timestamp, and naming a saved profile later."""

import re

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
