"""A folder keeps the frames of earlier runs, and a file may hold only a part of this one's. Neither passes unseen."""

import os
from pathlib import Path

import pytest

from aps5conv.api import Context
from aps5conv.hooks import Registry
from aps5conv.reading.watch import Watcher
from tests.support.runs import bench_file, summary_lines, traced_line, write_snapshots

SUMMARY, CAPTURE = "run/aps5-summary.jsonl", "run/cpu.collapsed.txt"


@pytest.fixture
def lasting(write):
    def lasting(seconds):
        write(write_snapshots("run/snaps", [{"main;f": 100}] * (seconds // 10)), CAPTURE)

    return lasting


@pytest.mark.parametrize("earlier", [traced_line(30, 40, commit="old"), summary_lines([40] * 3, commit="old")])
def test_a_traced_windows_length_does_not_pick_the_run(run, write, lasting, earlier):
    lasting(30)
    write(earlier + traced_line(15, 20), SUMMARY)
    assert run("run", "--json").json["frame_ms"] == 20


def test_marks_pick_among_runs_that_were_only_traced(run, write):
    before, own, after = (traced_line(19, mean, pid=mean) for mean in (40, 20, 50))
    write(before, SUMMARY)
    watcher = Watcher(Path(CAPTURE), Path("run/snaps"), Registry(), Context())
    for now, lines in ((10, before), (20, before + own)):
        write(lines, SUMMARY)
        os.utime(write(f"main;f {now}\n", CAPTURE), (0, now))
        assert (watcher.poll(now), watcher.poll(now + 0.1).name) == (None, f"{now:07.1f}.txt")
    write(before + own + after, SUMMARY)
    assert run("run", "--json").json["frame_ms"] == 20


@pytest.mark.parametrize(
    "earlier",
    [
        traced_line(5, 40, pid=1) + summary_lines([40] * 3),
        summary_lines([40] * 3) + traced_line(5, 40, pid=1),
        summary_lines([40] * 3) + traced_line(5, 40, commit="other"),
    ],
    ids=["before its intervals", "after them", "another build's in between"],
)
def test_a_run_traces_only_one_window(run, write, earlier):
    write("main;f 1\n", CAPTURE)
    write(earlier + traced_line(5, 20), SUMMARY)
    result = run("run", "--json")
    assert (result.json["frame_ms"], "only a traced window" in result.warnings[0]) == (20, True)


@pytest.mark.parametrize(("ms", "other_ms"), [(500, 787), (125, 134)])
def test_a_slow_games_few_frames_do_not_let_another_run_agree(run, write, ms, other_ms):
    write("main;f 1\n", CAPTURE)
    write(summary_lines([ms] * 60, seconds=2), SUMMARY)
    write(bench_file([other_ms] * (121_000 // other_ms)), "run/aps5-bench-abc-1.json.gz")
    result = run("run", "--json")
    assert (result.json["frame_ms"], "from different runs" in result.warnings[0]) == (ms, True)
    write(bench_file([ms - 10, ms + 10] * (60_000 // ms)), "run/aps5-bench-abc-2.json.gz")
    result = run("run", "--json")
    assert (result.json["frames"]["p99_ms"], result.warnings) == (ms + 10, [])


@pytest.mark.parametrize(
    ("frames", "is_enough"),
    [
        (summary_lines([20] * 8), True),
        (summary_lines([20] * 2, seconds=30), False),
        (traced_line(85, 20), True),
        (traced_line(60, 20), False),
    ],
    ids=["an open interval of 10 s", "of 30 s", "a long traced window", "a short one"],
)
def test_only_a_short_open_interval_counts_as_covered(run, write, lasting, frames, is_enough):
    lasting(90)
    write(frames, SUMMARY)
    result = run("run", "--json")
    assert result.json["frame_ms"] == 20
    assert ["APS5_TRACE_SUMMARY_EVERY=2" in warning for warning in result.warnings] == ([] if is_enough else [True])


def test_a_bench_file_that_was_being_written_is_passed_over(run, write):
    write("main;f 1\n", CAPTURE)
    write(summary_lines([20]), SUMMARY)
    write(bench_file([20] * 500)[:30], "run/aps5-bench-abc-7.json.gz.tmp")
    result = run("run", "--json")
    assert (result.json["frame_ms"], result.warnings) == (20, [])


ON_DEMAND = "# rounds=500 threads=1 interval_us=1000 depth=64 duration_ms={}\nthread-7;?+0x1000 500\n"
TRACE_EVENTS = '[{"name": "f", "ph": "X", "ts": 0, "dur": 5000000, "pid": 1, "tid": 1}]'


@pytest.mark.parametrize("capture", [ON_DEMAND.format(5000), TRACE_EVENTS], ids=["a fork's", "a recorder's"])
def test_a_short_capture_may_be_from_anywhere_in_its_run(run, write, capture):
    arguments = [write(capture), "--frame-times", write(summary_lines([10] + [50] * 9), SUMMARY)]
    assert "nothing says in which 5.0 s" in run(*arguments).warnings[0]
    run(*arguments, "-o", "saved.pb.gz")
    assert run("diff", "saved.pb.gz", "saved.pb.gz", "--fail-above", "1ms", "--bisect").status == 125


def test_one_that_is_about_as_long_as_its_run_is_from_its_start(run, write):
    result = run(write(ON_DEMAND.format(85_000)), "--frame-times", write(summary_lines([20] * 10), SUMMARY), "--json")
    assert (result.json["frame_ms"], result.warnings) == (20, [])


def test_a_forks_dated_copies_say_which_seconds_they_hold(run, write):
    """The sampler is ten times as quick from 20 s on."""
    early = write("# samples=1000 seconds=20\n?+0x1000 1000\n", "run/cpu.collapsed.t20.txt")
    late = write("# samples=11000 seconds=40\n?+0x1000 11000\n", "run/cpu.collapsed.t40.txt")
    write(summary_lines([10] * 2 + [50] * 2 + [100] * 6), SUMMARY)
    result = run(late, "--since", early, "--per-frame", "--json")
    assert (result.json["frame_ms"], result.warnings) == (pytest.approx(50), [])


@pytest.mark.parametrize(
    ("samples", "is_uneven"), [((1000, 1200), False), ((640, 10_000), True), ((640, 0), True)], ids=str
)
def test_a_sampler_that_changes_its_rate_is_a_warning(run, write, samples, is_uneven):
    lines = (f"# window {at} at {10 * at + 10} s: {n} samples\nstack {n} ?+0x1{at}\n" for at, n in enumerate(samples))
    capture = write("".join(lines))
    assert ("rate changed" in run(capture, "--frame-ms", 20).err) == is_uneven
    assert "rate changed" not in run(capture).err + run(capture, "--frame-ms", 20, "--window", ":10").err
