"""What the views make of captures that differ in length, rate or kind, and of rows that are no functions."""

import gzip
import json
from pathlib import Path

import pytest

import aps5conv
from aps5conv.api import timeline, waits
from tests.support.corpus import ADDRESSES, LIBS, STACKS
from tests.support.runs import GOOD, stopwatch, summary_lines, write_snapshots

QUIET = {"on_message": lambda level, text: None}


def test_another_thread_of_a_run_folders_run_adds_up_with_it(load, write):
    write(summary_lines([10]), "run/aps5-summary.jsonl")
    write("draw 500\nrest 500\n", "run/cpu.collapsed.txt")
    profile = load(["run", write("mix 200\ndecode 800\n", "run/audio.folded")], per_frame=True)
    found = {row.function.name: row.ms_per_frame for row in profile.hottest()}
    assert found == pytest.approx({"draw": 5, "rest": 5, "mix": 2, "decode": 8})


def test_a_saved_window_of_a_run_folder_does_not_add_up_with_it(load):
    (saved,) = aps5conv.convert(load(GOOD, window=(10, 30)), "pprof")
    merged = load([GOOD, saved])
    assert merged.hottest()[0].ms_per_frame == pytest.approx(stopwatch("good-1")["Agc::Draw(unsigned int)"], abs=1)


def test_one_flat_thread_leaves_the_others_their_callers(write):
    old = [write("load;msvcrt.dll!memcpy 1000\nrest 9000\n", "a/main.txt"), write("w.dll+0x1 500\n", "a/w.txt")]
    new = [write("load;msvcrt.dll!memcpy 4000\nrest 9000\n", "b/main.txt"), write("# 500 samples\nw.dll 0x1 500 500\n")]
    time = aps5conv.diff(old, new, before_frame_ms=10, after_frame_ms=13, **QUIET).time
    assert ("load", "memcpy") in [(cause.function.name, cause.called.name) for cause in time.causes if cause.called]


def test_a_flat_capture_and_the_same_samples_with_stacks_show_no_cause():
    time = aps5conv.diff(ADDRESSES, STACKS, libs=LIBS, frame_ms=10, system_dlls=False, **QUIET).time
    assert time.causes == []
    assert max(abs(shift.ms) for shift in time.waits.values()) == pytest.approx(0)


def test_the_timeline_of_a_merge_has_the_coarser_stretches_where_both_ran(load):
    write_snapshots("fine", [{"draw": 20}] * 12, seconds=2)
    write_snapshots("coarse", [{"mix": 100}] * 2, seconds=10)
    found = timeline(load(["fine", "coarse"]))
    rows = [(stretch.start_s, stretch.end_s, stretch.samples) for stretch in found.stretches]
    assert (rows, found.resolution_s) == ([(0, 10, 200), (10, 20, 200), (20, 22, 20), (22, 24, 20)], 10)


def test_a_thread_alone_keeps_the_stretches_in_which_it_was_silent(load):
    steady, loading = {"thread-1;draw": 1000}, {"thread-1;draw": 1000, "thread-2;load": 1000}
    write_snapshots("snaps", [steady, steady, loading, loading, steady, steady])
    found = timeline(load("snaps", thread=2))
    assert [stretch.samples for stretch in found.stretches] == [0, 0, 1000, 1000, 0, 0]
    assert [(onset.earliest_s, onset.end_s) for onset in found.onsets] == [(20, 40)]


def test_a_thread_alone_has_no_onset_where_the_sampler_took_nothing(load):
    steady = {"thread-1;draw": 1000, "thread-2;mix": 400}
    write_snapshots("snaps", [steady] * 10 + [{}] * 3 + [steady] * 2, seconds=2)
    assert timeline(load("snaps", thread=2)).onsets == []


def test_speedscope_gives_each_merged_capture_its_own_length(load):
    write_snapshots("long", [{"draw": 100}] * 3)
    write_snapshots("short", [{"mix": 50}] * 2)
    (path,) = aps5conv.convert(load(["long", "short"]), "speedscope")
    profiles = json.loads(path.read_text(encoding="utf-8"))["profiles"]
    assert [each["endValue"] for each in profiles[1:]] == pytest.approx([30_000, 20_000])


def test_firefox_gives_each_merged_recording_its_own_rate(run, write):
    for name, period_ms in (("slow", 10), ("quick", 5)):
        heading = "game 10/10 [000] {:.6f}: " + f"{period_ms * 10**6} cpu-clock:"
        write("".join(f"{heading.format(100 + n / 100)}\n\t2c40 f+0x4 (/bin/game)\n\n" for n in range(50)), name)
    assert run("slow", "quick", "-o", "out.firefox.json.gz").status == 0
    threads = json.loads(gzip.decompress(Path("out.firefox.json.gz").read_bytes()))["threads"]
    assert sorted(sum(thread["samples"]["threadCPUDelta"]) for thread in threads) == [250_000, 500_000]


@pytest.mark.parametrize(("by", "has_column"), [("function", True), ("module", False), ("address", False)])
def test_markdown_tells_what_is_named_only_where_rows_show_it(run, by, has_column):
    assert ("Named" in run(STACKS, "--libs", LIBS, "--by", by, "--to", "markdown").out) == has_column


def test_markdown_lists_library_code_whose_caller_is_not_among_the_causes(run, write):
    for name, own, copying in (("a.txt", 2000, 100), ("b.txt", 6000, 3000)):
        write("".join(f"f{n} {own}\n" for n in range(5)) + f"g;msvcrt.dll!memcpy {copying}\n", name)
    result = run("diff", "a.txt", "b.txt", "--before-frame-ms", 10.1, "--after-frame-ms", 33, "--to", "markdown")
    assert "| **+2.90** | 0.10 | 3.00 | `memcpy` |" in result.out


def test_a_wait_has_the_same_caller_by_address(load):
    by_function, by_address = (waits(load(GOOD, by=by)) for by in ("function", "address"))
    callers = {wait.caller.name.partition(" (")[2][:-1] for wait in by_address if wait.is_certain}
    assert callers == {wait.caller.name for wait in by_function if wait.is_certain} == {"sampler::stop()"}
