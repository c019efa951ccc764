"""A folder keeps the frames of other runs, which must not pass for the capture's."""

import os
from pathlib import Path

import pytest

from aps5conv.api import Context
from aps5conv.hooks import Registry
from aps5conv.reading.watch import Watcher
from tests.support.runs import bench_file, summary_lines, traced_line, write_snapshots

SUMMARY, CAPTURE = "run/aps5-summary.jsonl", "run/cpu.collapsed.txt"


@pytest.fixture
def _thirty_seconds(write):
    write(write_snapshots("run/snaps", [{"main;f": 100}] * 3), CAPTURE)


@pytest.mark.usefixtures("_thirty_seconds")
@pytest.mark.parametrize("earlier", [traced_line(30, 40, commit="old"), summary_lines([40] * 3, commit="old")])
def test_a_traced_windows_length_does_not_pick_the_run(run, write, earlier):
    write(earlier + traced_line(15, 20), SUMMARY)
    result = run("run", "--json")
    assert (result.json["frame_ms"], "for an earlier run" in result.warnings[0]) == (20, True)


@pytest.mark.usefixtures("_thirty_seconds")
def test_a_window_that_was_traced_after_the_capture_is_not_its_own(run, write):
    summary = write(summary_lines([20] * 3) + traced_line(15, 50, commit="later"), SUMMARY)
    os.utime(CAPTURE, (0, summary.stat().st_mtime - 60))
    result = run("run", "--json")
    assert (result.json["frame_ms"], result.warnings) == (20, [])


@pytest.mark.usefixtures("_thirty_seconds")
def test_an_earlier_traced_window_does_not_beat_a_last_run_that_loaded_for_long(run, write):
    write(traced_line(15, 50, commit="old") + summary_lines([20] * 2), SUMMARY)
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


def test_a_window_that_ends_after_the_next_interval_is_an_earlier_runs(run, write):
    write("main;f 1\n", CAPTURE)
    write(
        traced_line(1, 40, pid=1, first_present=300) + summary_lines([20] * 9, seconds=2) + traced_line(5, 50), SUMMARY
    )
    result = run("run", "--json")
    assert (result.json["frame_ms"], result.warnings) == (20, [])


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


def test_a_bench_file_that_was_being_written_is_passed_over(run, write):
    write("main;f 1\n", CAPTURE)
    write(summary_lines([20]), SUMMARY)
    write(bench_file([20] * 500)[:30], "run/aps5-bench-abc-7.json.gz.tmp")
    result = run("run", "--json")
    assert (result.json["frame_ms"], result.warnings) == (20, [])
