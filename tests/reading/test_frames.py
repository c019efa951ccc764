"""Frame times: each kind of file, the right run and window in it, and never a made-up time."""

import gzip
import json
import os
from itertools import accumulate
from pathlib import Path

import pytest

from aps5conv.api import FrameSpan, FrameTimes, FrameTimeSource
from tests.support.corpus import ROOT
from tests.support.etl import MS, ZERO, Etl
from tests.support.plugins import plugin
from tests.support.runs import TRACED, bench_file, summary_lines, write_snapshots

DATA = ROOT / "tests" / "data"
SUMMARY, LOG = ((DATA / "dialects" / name).read_text() for name in ("aps5-summary.jsonl", "frame-timing.log"))
CAPTURE = "main;f 300\nmain;g 100\n"


def trace_file(first_present):
    events = [{"name": "Driver.Packet", "ph": "X", "ts": 1, "dur": 5, "tid": 1}]
    events += [
        {"name": "present", "ph": "i", "ts": ts, "args": {"present": first_present + ts}} for ts in (50_000, 0, 20_000)
    ]
    return gzip.compress(json.dumps({"traceEvents": events}).encode())


@pytest.mark.parametrize(
    ("name", "content", "mean"),
    [
        ("aps5-summary.jsonl", SUMMARY, 20_000 / 750),
        ("aps5-summary.jsonl", SUMMARY.encode("utf-16"), 20_000 / 750),
        ("aps5-summary.jsonl", SUMMARY.replace("\n", f"\n{TRACED}", 1), 20_000 / 750),
        ("aps5-summary.jsonl", summary_lines([99, 99]) + SUMMARY, 20_000 / 750),
        ("aps5-summary.jsonl", SUMMARY.replace("\n", f"\n{TRACED}{TRACED}", 1), 20_000 / 750),
        ("aps5-summary.jsonl", TRACED, 450),
        ("aps5-summary.jsonl", summary_lines([20], commit="abc") + TRACED, 20),
        ("aps5-summary.jsonl", summary_lines([20], commit="older") + TRACED, 450),
        (
            "aps5-summary.jsonl",
            summary_lines([20]) + TRACED.replace("{", '{"env":{"APS5_TRACE_FRAMES":"5:2"},', 1),
            450,
        ),
        ("aps5-bench-abc-7.json.gz", bench_file([10, 20, 60]), 30),
        ("aps5-trace-abc-7.json.gz", trace_file(900), 25),
        ("frame-timing.log", LOG, 30),
        ("frame-timing.log", LOG.rstrip(), 30),
        ("frame-timing.log", LOG.replace("flip_interval_ms", "other"), 30),
        ("frame-timing.log", LOG.replace("=40.000", "=90.000") + LOG, 30),
    ],
    ids=range(15),
)
def test_each_kind_of_file(run, write, name, content, mean):
    write(CAPTURE, "run/logs/cpu.collapsed.txt")
    write(content, f"run/{name}")
    result = run("run/logs/cpu.collapsed.txt", "--per-frame", "--json")
    assert (result.json["frame_ms"], result.json["self"][0]["ms_per_frame"]) == pytest.approx((mean, 0.75 * mean))
    assert name in result.err
    renamed = Path("run", name).rename("renamed")
    assert run("run/logs", "--frame-times", renamed, "--json").json["frame_ms"] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("outputs", "warnings"),
    [([1, 2] * 30, 0), ([1] * 20 + [2] * 40, 1), ([1] * 20 + [2] * 40 + [1], 1)],
    ids=["beside", "after", "between"],
)
def test_only_the_first_output_of_a_log_counts(run, write, outputs, warnings):
    lines = [
        f"[FrameTiming] frame={frame} output={output} flip_interval_ms={16 * output} gpu_busy_ms=1\n"
        for frame, output in enumerate(outputs, 1)
    ]
    result = run(write(CAPTURE), "--frame-times", write("".join(lines), "frame-timing.log"), "--json")
    assert result.json["frame_ms"] == pytest.approx(16)
    assert sum("40 flips in a row" in warning for warning in result.warnings) == len(result.warnings) == warnings


def test_without_the_flag_a_file_is_only_mentioned(run, write):
    write("not even JSON", "aps5-summary.jsonl")
    result = run(write(CAPTURE), "--json")
    assert (result.json["frame_ms"], result.warnings, "--per-frame" in result.err) == (None, [], True)
    assert run("in.txt", "--per-frame").failed_with("aps5-summary.jsonl:1")
    assert run("in.txt", "--frame-times", "in.txt").failed_with("no frame-time file")


def test_a_strangers_frame_times(load, write, said):
    def read(source, context):
        spans = [FrameSpan.of_one_frame((number - 1) * 0.01, float(text)) for number, text in source.lines()]
        return [FrameTimes(spans=spans, has_each_frame=True)]

    mine = plugin(FrameTimeSource(name="mine", help="", pattern="*.ms", detect=lambda source: False, read=read))
    write(CAPTURE, "run/cpu.collapsed.txt")
    write("10\n30\n", "run/Frames.MS")
    assert load("run", plugins=mine).frame_ms == pytest.approx(20)
    write("-10\n", "run/Frames.MS")
    assert (load("run", plugins=mine).frame_ms, "cannot be right" in said[0]) == (None, True)


@pytest.fixture
def _snapshots():
    write_snapshots("snaps", [{"main;f": 100}] * 6)


@pytest.mark.usefixtures("_snapshots")
def test_a_window_has_its_own_frames(run, write):
    write(summary_lines([10, 10, 10, 40, 40, 40]), "aps5-summary.jsonl")
    result = run("snaps", "--per-frame", "--window", "30:60", "--json")
    assert (result.json["frame_ms"], "750 frames" in result.err, "30.0 s to 60.0 s" in result.err) == (40, True, True)
    assert run("snaps/00060.0.txt", "--since", "snaps/00030.0.txt", "--per-frame", "--json").json["frame_ms"] == 40
    late, early = write("main;f 600\n", "late.txt"), write("main;f 300\n", "early.txt")
    assert run(late, "--since", early, "--per-frame", "--json").json["frame_ms"] == 40
    assert run(
        "diff", "snaps", "snaps", "--per-frame", "--before-window", ":30", "--after-window", "30:"
    ).out.startswith("10.0 to 40.0 ms a frame; f +30.0 ms")


@pytest.mark.usefixtures("_snapshots")
def test_of_several_runs_the_one_of_the_captures_length(run, write):
    write(summary_lines([20] * 6) + summary_lines([50]), "aps5-summary.jsonl")
    result = run("snaps", "--per-frame", "--json")
    assert (result.json["frame_ms"], "run 1 of the 2" in result.err) == (20, True)


@pytest.mark.usefixtures("_snapshots")
@pytest.mark.parametrize(
    ("name", "content", "window", "words"),
    [
        ("aps5-summary.jsonl", summary_lines([20] * 2), "40:60", "do not cover"),
        ("aps5-summary.jsonl", summary_lines([20] * 2), "10:60", "cover 10.0 s of the 50.0 s"),
        ("aps5-summary.jsonl", summary_lines([20]), ":", "cover 10.0 s of the 60.0 s"),
        ("aps5-summary.jsonl", "", ":", "no frames"),
        ("aps5-bench-abc-7.json.gz", bench_file([20] * 3000)[:-30], ":", "cut off"),
        ("aps5-trace-abc-7.json.gz", trace_file(900), "10:20", "when in the run"),
    ],
    ids=range(6),
)
def test_frames_that_do_not_cover_the_samples_give_no_time(run, write, name, content, window, words):
    write(content, name)
    assert run("snaps", "--per-frame", "--window", window).failed_with(name, words)


def test_a_file_that_is_cut_off_is_read_as_far_as_it_is_whole(run, write):
    write(CAPTURE, "run/cpu.collapsed.txt")
    write(summary_lines([20, 20, 50])[:-30], "run/aps5-summary.jsonl")
    write(bench_file([20] * 1000)[:-30], "run/aps5-bench-abc-7.json.gz")
    result = run("run", "--json")
    assert (result.json["frame_ms"], ["cut off" in warning for warning in result.warnings]) == (20, [True, True])


def test_files_of_other_runs_are_pointed_out(run, write):
    write(CAPTURE, "run/cpu.collapsed.txt")
    summary = write(summary_lines([20, 20]), "run/aps5-summary.jsonl")
    other = write(bench_file([40] * 500), "run/aps5-bench-abc-1.json.gz")
    result = run("run", "--json")
    assert (result.json["frame_ms"], "from different runs" in result.warnings[0]) == (20, True)
    write(bench_file([10, 30] * 500), "run/aps5-bench-abc-2.json.gz")
    result = run("run", "--json")
    assert (result.json["frames"]["p99_ms"], result.warnings) == (30, [])
    other.unlink()
    Path("run/aps5-bench-abc-2.json.gz").unlink()
    os.utime(summary, (0, summary.stat().st_mtime - 3600))
    assert "60 minutes apart" in run("run").warnings[0]


@pytest.mark.parametrize("saved_as", ["pprof", "speedscope", "firefox"])
def test_a_profile_that_was_saved_with_since_gets_the_later_frames(run, write, saved_as):
    write(summary_lines([100, 20, 20, 20]), "aps5-summary.jsonl")
    early, late = write("load 1000\n", "early.txt"), write("load 1000\ndraw 3000\n", "late.txt")
    run(late, "--since", early, "--to", saved_as, "-o", "saved")
    assert run("saved", "--per-frame", "--json").json["frame_ms"] == 20


def test_the_share_that_since_took_off_opens_from_version_3(load):
    """`late.txt --since early.txt` of the test above. Never write it again: users keep such files."""
    assert load(DATA / "v3-since.pb.gz").origin.share_left_out == 0.25


def test_a_saved_profile_keeps_the_frame_time_that_was_given(run, write):
    run(write(CAPTURE), "--frame-ms", 16, "--to", "pprof")
    assert run("in.pb.gz", "--json").json["self"][0]["ms_per_frame"] == 12
    assert run("in.pb.gz", "--frame-ms", 32, "--json").json["self"][0]["ms_per_frame"] == 24
    assert run("diff", "in.pb.gz", "in.pb.gz", "--fail-above", "1ms").status == 0


@pytest.mark.usefixtures("_snapshots")
def test_frames_that_could_lie_anywhere_in_the_run_are_not_placed(run, write):
    write(summary_lines([20] * 18, seconds=2), "aps5-summary.jsonl")
    result = run("snaps", "--per-frame", "--json")
    assert ({each["frame_ms"] for each in result.json["timeline"]}, "nothing says which" in result.err) == (
        {None},
        True,
    )
    assert run("snaps", "--per-frame", "--window", "10:30").failed_with("nothing says which")


def test_a_bench_file_that_dropped_most_of_its_run_gives_no_time(run, write):
    interval = {"start_s": 90, "frame_us": [20_000] * 500}
    write(
        json.dumps({"format": "aps5-bench/1", "intervals_dropped": 9, "intervals": [interval]}), "aps5-bench-a-1.json"
    )
    assert run(write(CAPTURE), "--per-frame").failed_with("10.0 s of the 100.0 s")


def test_time_in_which_no_frame_was_shown_counts(run, write):
    write(summary_lines([20, 1e9, 20, 1e9], commit="a\n# b"), "aps5-summary.jsonl")
    found = run(write(CAPTURE), "--per-frame", "--json").json
    assert (found["frame_ms"], found["frames"]["commit"]) == (40, "a # b")


@pytest.mark.usefixtures("_snapshots")
def test_the_last_run_is_the_captures_though_it_loaded_for_long(run, write):
    write(summary_lines([40] * 26, seconds=2) + summary_lines([20] * 20, seconds=2), "aps5-summary.jsonl")
    result = run("snaps", "--per-frame", "--json")
    assert (result.json["frame_ms"], "loaded for long" in result.warnings[0]) == (20, True)
    write(summary_lines([40] * 30, seconds=2) + summary_lines([20] * 20, seconds=2), "aps5-summary.jsonl")
    assert run("snaps", "--per-frame", "--json").json["frame_ms"] == 40


def test_a_trace_of_the_first_frames_is_only_a_window_too(run, write):
    write(CAPTURE, "run/cpu.collapsed.txt")
    write(trace_file(0), "run/aps5-trace-abc-7.json.gz")
    assert "only a traced window" in run("run").warnings[0]


@pytest.mark.parametrize(("age", "mean"), [(0, 80 / 3), (100, 20)], ids=["the summary was copied early", "earlier"])
def test_a_longer_runs_bench_file_may_agree_at_first(run, write, age, mean):
    write(CAPTURE, "run/cpu.collapsed.txt")
    bench = write(bench_file([20] * 2000 + [40] * 1000), "run/aps5-bench-abc-7.json.gz")
    write(summary_lines([20] * 4), "run/aps5-summary.jsonl")
    os.utime(bench, (0, bench.stat().st_mtime - age))
    assert run("run", "--json").json["frame_ms"] == pytest.approx(mean)


def test_earlier_runs_bench_files_are_not_read_once_its_own_is_found(run, write):
    write(CAPTURE, "run/cpu.collapsed.txt")
    write(summary_lines([20] * 4), "run/aps5-summary.jsonl")
    write(bench_file([20] * 1000), "run/aps5-bench-abc-7.json.gz")
    old = write("{ damaged", "run/aps5-bench-abc-6.json")
    assert "abc-6" in run("run").err
    os.utime(old, (0, old.stat().st_mtime - 3600))
    assert "abc-6" not in run("run").err


def record_the_end_of_a_run(write):
    """The game takes 20 ms a frame for 30 s, and then 40 ms for 10 s, of which the last 2 s are recorded."""
    etl = Etl()
    etl.interval(MS)
    for ms in range(38_000, 40_000):
        etl.sample(ms * MS, 44, 0x1000)
    write(summary_lines([20, 20, 20, 40]), "aps5-summary.jsonl")
    return write(etl.file(), "trace.etl")


def test_a_recording_that_could_lie_anywhere_in_the_run_gets_all_frames_and_a_warning(run, write):
    result = run(record_the_end_of_a_run(write), "--per-frame", "--json")
    assert result.json["frame_ms"] == pytest.approx(40_000 / 1750)
    assert "nothing says in which 2.0 s" in result.warnings[0]


def test_the_steady_clock_is_used_though_a_summary_is_there(run, write):
    flips = [(ms, 20) for ms in range(0, 30_001, 20)] + [(ms, 40) for ms in range(30_040, 40_001, 40)]
    lines = (
        f"[FrameTiming] frame={number} flip_interval_ms={length} flip_complete_at_ms={ZERO // MS + at}\n"
        for number, (at, length) in enumerate(flips, 1)
    )
    write("".join(lines), "frame-timing.log")
    result = run(record_the_end_of_a_run(write), "--per-frame", "--json")
    assert (result.json["frame_ms"], "by the steady clock" in result.err) == (pytest.approx(40), True)
    os.utime("frame-timing.log", (0, 0))  # The clock starts again with the machine.
    assert "by the steady clock" not in run("trace.etl", "--per-frame").err


def test_a_saved_window_of_a_recording_is_no_short_recording(run, write):
    etl = Etl()
    etl.interval(100 * MS)
    for ms in range(0, 40_001, 100):
        etl.sample(ms * MS, 44, 0x1000)
    run(write(etl.file(), "trace.etl"), "--window", "30:40", "-o", "late.pb.gz")
    summary = write(summary_lines([20, 20, 20, 40]), "aps5-summary.jsonl")
    assert run("late.pb.gz", "--frame-times", summary, "--json").json["frame_ms"] == pytest.approx(40)


def log_of(flips):
    """Each flip is its number and its length."""
    ends = accumulate(ms for _, ms in flips)
    return "".join(
        f"[FrameTiming] frame={number} flip_complete_at_ms={5000 + end} flip_interval_ms={ms} gpu_busy_ms=1\n"
        for (number, ms), end in zip(flips, ends, strict=True)
    )


def test_two_queues_may_number_their_flips_out_of_order(run, write):
    log = write(log_of([(1, 40), (2, 40), (4, 40), (3, 20), (5, 10)]), "frame-timing.log")
    assert run(write(CAPTURE), "--frame-times", log, "--json").json["frame_ms"] == pytest.approx(30)


def test_a_log_of_only_some_frames_gives_no_mean(run, write):
    log = write(log_of([(16, 17), (20, 90), (32, 17), (48, 17)]), "game.log")
    assert run(write(CAPTURE), "--frame-times", log).failed_with("only 4 of its 33 frames")


def test_a_log_that_lacks_the_quick_frames_is_in_doubt(run, load, write):
    lines = log_of([(number, 100 if number % 3 else 10) for number in range(1, 301)]).splitlines(keepends=True)
    log = write("".join(line for line in lines if "flip_interval_ms=100" in line), "game.log")
    assert "99 of its 299 frames are missing" in run(write(CAPTURE), "--frame-times", log).warnings[0]
    assert load("in.txt", frame_times=log).frame_times.is_in_doubt


def test_numbers_that_a_log_skips_are_no_missing_frames_unless_they_took_time(run, write):
    log = write(log_of([(number, 20) for number in range(1, 301) if number % 3]), "game.log")
    result = run(write(CAPTURE), "--frame-times", log, "--json")
    assert (result.json["frame_ms"], result.warnings) == (pytest.approx(20), [])


def test_a_line_that_a_log_has_twice_counts_once(run, write):
    lines = log_of([(1, 10), (2, 20), (3, 30), (4, 40)]).splitlines(keepends=True)
    log = write("".join([*lines[:3], *lines[2:]]), "game.log")
    assert run(write(CAPTURE), "--frame-times", log, "--json").json["frame_ms"] == pytest.approx(25)
