"""ETW traces as files: packed, cut off, damaged or too large."""

import gzip
import struct
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aps5conv_plugins.inputs.etw.lz77 import expand
from tests.support.corpus import STACKS
from tests.support.etl import MS, Etl, buffer, lz77, zipped

SAMPLES = 200
COUNTS = {"?+0x10": (SAMPLES, SAMPLES), "?+0x20": (0, SAMPLES)}


def sampled(count=SAMPLES):
    etl = Etl()
    for number in range(1, count + 1):
        etl.walked(number * MS, 4, 8, [0x10, 0x20])
    return etl


def unsampled():
    etl = Etl()
    etl.other_event(MS)
    etl.sample(MS, 0, etl.kernel)
    return etl.file()


TRACE = sampled().file()


@pytest.mark.parametrize(
    ("packed", "plain"),
    [
        (bytes.fromhex("3f000000") + b"abcdefghijklmnopqrstuvwxyz", b"abcdefghijklmnopqrstuvwxyz"),
        (bytes.fromhex("ffffff1f 616263 1700 0f ff 2601"), b"abc" * 100),
    ],
    ids=["literals", "a long match"],
)
def test_the_examples_in_ms_xca(packed, plain):
    assert expand(packed, 1000) == plain
    assert lz77(plain) == packed


@given(st.lists(st.tuples(st.binary(max_size=40), st.sampled_from([1, 2, 3, 9, 24, 25, 26, 280, 281])), max_size=30))
def test_lz77_comes_back(pieces):
    plain = b"".join(piece * times for piece, times in pieces)
    assert expand(lz77(plain), len(plain)) == plain


@pytest.mark.parametrize("length", [9, 10, 24, 25, 279, 280])
def test_lz77_on_each_side_of_where_a_length_needs_more_room(length):
    plain = b"a" + b"a" * length + b"bc"
    assert expand(lz77(plain), len(plain)) == plain


def test_lz77_stops_at_the_size():
    assert expand(lz77(b"a" * 70_000 + b"b"), 70_001) == b"a" * 70_000 + b"b"
    assert expand(bytes.fromhex("ffffff7f 61 0700 0f ff 0000 ffffffff"), 5) == b"aaaaa"


FORMS = {
    "plain": TRACE,
    "streamed": sampled().file(size=1 << 17),
    "compressed": sampled().file(compressed=True),
    "padded": TRACE + bytes(4096),
    "gzip": gzip.compress(TRACE),
    "zip": zipped({"LogFile.txt": "log", "run/Trace.ETL": TRACE, "__MACOSX/run/._Trace.ETL": "x"}),
    "streamed zip": zipped({"a.pdb": bytes(1 << 17), "a.etl": TRACE}, zipfile.ZIP_STORED),
    "unmerged zip": zipped({"a.etl": unsampled(), "a.kernel.etl": TRACE, "a.clrRundown.etl": b""}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_detected_and_read(run, write, form):
    result = run(write(FORMS[form], "no suffix"), "--json")
    assert (result.counts, result.warnings) == (COUNTS, [])


def test_standard_input(spawn):
    assert spawn("-", "--to", "collapsed", "-o", "-", input=FORMS["zip"]).stdout.split()[-1] == b"200"


def test_other_runs_import_nothing_of_it():
    program = "import sys, aps5conv; aps5conv.load(sys.argv[1]); print([m for m in sys.modules if '.etw' in m])"
    assert subprocess.run([sys.executable, "-c", program, STACKS], capture_output=True).stdout.strip() == b"[]"


def test_a_trace_does_not_change_which_capture_a_run_folder_means(run, write):
    write(FORMS["zip"], "run/trace.etl.zip")
    assert run("run", "--json").counts == COUNTS
    write("main 3\n", "run/cpu.collapsed.txt")
    assert run("run", "--json").counts == {"main": (3, 3)}


@pytest.mark.parametrize(
    ("how", "words"),
    [({"lost_events": 1234}, "events: 1,234"), ({"lost_buffers": 5}, "buffers: 5"), ({"flags": 2}, "lost events")],
)
def test_losses_are_a_warning(run, write, how, words):
    result = run(write(sampled().file(**how)), "--json")
    assert result.counts == COUNTS
    assert [words in warning for warning in result.warnings] == [True]


# A sample takes 32 bytes and its stack 48, so a buffer holds fifty of each.
@pytest.mark.parametrize(
    ("more", "zeros", "samples"),
    [(0, 0, 50), (0, 100, 50), (30, 0, 50), (72 + 820, 0, 60)],
    ids=["between buffers", "by a crash", "in a header", "in an event"],
)
def test_a_cut_off_trace_is_read_as_far_as_it_is_whole(run, write, more, zeros, samples):
    result = run(write(TRACE[: 512 + 4096 + more] + bytes(zeros)), "--json")
    assert result.counts["?+0x10"][0] == samples
    assert ["cut off" in warning for warning in result.warnings] == [True]


@pytest.mark.parametrize(
    "data",
    [FORMS["compressed"], zipped({"a.etl": TRACE}), zipped({"a.etl": TRACE}, zipfile.ZIP_STORED)],
    ids=["LZ77", "deflated", "stored"],
)
def test_a_cut_off_packed_trace_is_too(run, write, data):
    result = run(write(data[: len(data) * 2 // 3]), "--json")
    assert SAMPLES / 3 < result.counts["?+0x10"][0] < SAMPLES
    assert ["cut off" in warning for warning in result.warnings] == [True]


def test_a_circular_file_may_have_fewer_buffers_than_were_written(run, write):
    etl = sampled()
    assert run(write(etl.header(99, mode=2) + b"".join(etl.buffers()))).warnings == []


def test_a_further_header_that_the_first_one_counts_is_part_of_its_trace(run, write):
    etl = sampled()
    buffers = list(etl.buffers())
    assert run(write(etl.header(2 + len(buffers)) + etl.header(1) + b"".join(buffers)), "--json").counts == COUNTS


def test_a_zip_may_begin_with_an_entry_that_was_removed(run, write):
    old = zipped({"old.etl": TRACE})
    unlisted = old[: old.rindex(b"PK\x01\x02")]
    assert run(write(unlisted + zipped({"a.etl": TRACE})), "--json").counts == COUNTS


def with_event(*arguments, **options):
    etl = sampled(1)
    etl.kernel_event(MS, *arguments, **options)
    return etl.file()


def changed(data, at, new):
    return data[:at] + new + data[at + len(new) :]


def encrypted():
    data = zipped({"a.etl": TRACE})
    return changed(data, data.rindex(b"PK\x01\x02") + 8, b"\x01")


def lz77_bomb():
    packed = bytes.fromhex("ffffff7f ff 0700 0f ff 0000 ffffffff")
    return TRACE + buffer(packed, size=0, flags=0x40, filled=40 << 20) * 50


REFUSED = {
    "no samples": (unsampled, "no CPU samples", "wpr -start CPU"),
    "cut early": (lambda: TRACE[:520], "cut off before its first CPU sample"),
    "cut in the header": (lambda: TRACE[:200], "whole header"),
    "clock": (lambda: sampled().file(clock=9), "clock is of type 9", "wpr -start CPU"),
    "old": (lambda: with_event(3, 3, bytes(60), version=1), "process events are of version 1", "Windows 7 to 11"),
    "new": (lambda: with_event(24, 32, bytes(40), version=3), "stack events are of version 3", "samply import"),
    "short event": (lambda: with_event(15, 46, bytes(4)), "damaged in the buffer at byte 512"),
    "deep stack": (lambda: with_event(24, 32, bytes(16 + 8 * 2000)), "damaged"),
    "event size": (lambda: changed(TRACE, 512 + 72 + 4, bytes(2)), "damaged in the buffer at byte 512"),
    "buffer size": (lambda: changed(TRACE, 512, b"\xff" * 4), "damaged in the buffer at byte 512"),
    "time": (lambda: changed(TRACE, 512 + 72 + 8, struct.pack("<Q", 1 << 63)), "time is impossible"),
    "compression": (lambda: changed(FORMS["compressed"], 512 + 72, b"\xff" * 8), "LZ77", "xperf -merge"),
    "two traces": (lambda: TRACE * 2, f"a second trace begins at byte {len(TRACE):,}", "a file of its own"),
    "two circular traces": (lambda: sampled().file(mode=2) * 2, "a second trace begins"),
    "a part and a whole": (lambda: TRACE[: 512 + 4096] + TRACE, "a second trace begins at byte 4,608"),
    "two zips": (lambda: zipped({"a.etl": TRACE}) * 2, "several zip archives", "a file of its own"),
    "two zips with comments": (lambda: (zipped({"a.etl": TRACE})[:-2] + b"\x02\x00hi") * 2, "several zip archives"),
    "LZ77 bomb": (lz77_bomb, "expands to more than the limit of 64 MiB"),
    "zip bomb": (lambda: zipped({"a.etl": TRACE + buffer(b"", size=1 << 20) * 70}), "limit of 64 MiB"),
    "zip of others": (lambda: zipped({"cpu.txt": "main 1"}), "a zip archive, not a capture", "unpack it first"),
    "zip of two": (lambda: zipped({"a.etl": TRACE, "b.etl": TRACE}), "several traces with samples: a.etl, b.etl"),
    "zip of text": (lambda: zipped({"a.etl": "hello"}), "header of an ETW trace"),
    "zip method": (lambda: changed(zipped({"a.etl": TRACE})[:200], 8, b"\x09"), "method 9", "unpack it first"),
    "zip password": (encrypted, "encrypted", "unpack it first"),
    "zip damage": (lambda: changed(zipped({"a.etl": TRACE}, zipfile.ZIP_STORED), 400, b"?"), "archive is damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(run, write, case):
    make, *words = REFUSED[case]
    assert run(write(make(), "trace.etl")).failed_with("trace.etl", *words)


def test_a_zipped_trace_is_not_overwritten(run, write):
    packed = write(zipped({"a.etl": TRACE}), "a.etl.zip")
    assert run(write("a 1\n"), "-o", packed).failed_with("will not be overwritten")
