"""The marks with which `watch` ties frame times to its snapshots."""

import os
from pathlib import Path

import pytest

from aps5conv.api import Context
from aps5conv.hooks import Registry
from aps5conv.reading.watch import Watcher
from tests.support.corpus import ROOT
from tests.support.runs import TRACED, summary_lines

DATA = ROOT / "tests" / "data"
CAPTURE = "main;f 300\nmain;g 100\n"


def watch_a_run(write, *, loading_s, earlier=""):
    """Frames take 10 ms for 20 s and then 40 ms for 20 s. The capture is rewritten every 10 s."""
    write(earlier, "aps5-summary.jsonl")
    watcher = Watcher(Path("cpu.collapsed.txt"), Path("snaps"), Registry(), Context())
    lines = summary_lines([10] * 10 + [40] * 10, seconds=2).splitlines(keepends=True)
    for now in range(10, loading_s + 41, 10):
        if now > loading_s:
            write(earlier + "".join(lines[: (now - loading_s) // 2]), "aps5-summary.jsonl")
        write(f"main;f {100 * now}\n", "cpu.collapsed.txt")
        os.utime("cpu.collapsed.txt", (0, now))
        assert (watcher.poll(now), watcher.poll(now + 0.1).name) == (None, f"{now:07.1f}.txt")


def test_watch_ties_the_frames_to_the_snapshots(run, write):
    watch_a_run(write, loading_s=30, earlier=summary_lines([99] * 7))
    write(Path("aps5-summary.jsonl").read_text() + summary_lines([77] * 7), "aps5-summary.jsonl")
    for window, mean in (("30:50", 10), ("50:70", 40)):
        result = run("snaps", "--per-frame", "--window", window, "--json")
        assert (result.json["frame_ms"], result.warnings) == (pytest.approx(mean, rel=0.05), [])
        assert "run 2 of the 3" in result.err
    assert run("snaps", "--per-frame", "--window", ":20").failed_with("do not cover")
    write(summary_lines([77] * 70), "aps5-summary.jsonl")
    assert run("snaps", "--per-frame").failed_with("not the file that was watched")


def test_runs_that_were_only_traced_do_not_upset_the_marks(run, write):
    traced = TRACED.replace("abc", "other")
    watch_a_run(write, loading_s=0, earlier=traced)
    write(Path("aps5-summary.jsonl").read_text() + summary_lines([77] * 4) + traced, "aps5-summary.jsonl")
    result = run("snaps", "--per-frame", "--window", "20:40", "--json")
    assert (result.json["frame_ms"], "run 2 of the 4" in result.err) == (pytest.approx(40, rel=0.05), True)


def test_a_window_in_which_the_game_hangs_has_only_the_frames_before_that(run, write):
    """Frames of 10 ms are shown for 22 s, and then none."""
    watcher = Watcher(Path("cpu.collapsed.txt"), Path("snaps"), Registry(), Context())
    for now in (10, 20, 30, 40):
        write(summary_lines([10] * min(now // 2, 11), seconds=2), "aps5-summary.jsonl")
        write(f"main;f {100 * now}\n", "cpu.collapsed.txt")
        os.utime("cpu.collapsed.txt", (0, now))
        assert (watcher.poll(now), watcher.poll(now + 0.1).name) == (None, f"{now:07.1f}.txt")
    assert run("snaps", "--per-frame", "--window", "20:30").failed_with("cover 2.")


def test_a_loading_screen_before_the_frames_is_noted(run, write):
    watch_a_run(write, loading_s=10)
    summary = Path("aps5-summary.jsonl")
    write(summary.read_text() + summary_lines([40] * 70, seconds=2).split("\n", 20)[20], summary)
    for now in range(60, 151, 10):
        write(f"main;f {100 * now}\n", f"snaps/{now:07.1f}.txt")
    assert "before its first frame are spread over the frames" in run("snaps", "--per-frame").err


def test_the_end_of_a_restarted_run_that_outlasted_the_watch_is_a_guess_from_its_own_rate(run, write):
    for seconds, count in {10: 1000, 20: 2000, 110: 1000, 120: 2000, 130: 3000}.items():
        write(f"f {count}\n", f"run/snaps/{seconds:07.1f}.txt")
    write("f 6000\n", "run/cpu.collapsed.txt")
    assert "its end at 160 s is a guess" in run("run", "--window", "110:").err


@pytest.mark.parametrize("given", ["snaps", "snaps/00008.0.txt"])
def test_one_snapshot_has_the_frames_from_the_first_to_its_mark(run, write, given):
    """The watch began late, 8 s before the rewrite."""
    watcher = Watcher(Path("cpu.collapsed.txt"), Path("snaps"), Registry(), Context())
    write(summary_lines([40] * 5 + [10] * 5, seconds=2), "aps5-summary.jsonl")
    write(CAPTURE, "cpu.collapsed.txt")
    assert (watcher.poll(8), watcher.poll(8.1).name) == (None, "00008.0.txt")
    write(summary_lines([40] * 5 + [10] * 5 + [99] * 5, seconds=2), "aps5-summary.jsonl")
    assert run(given, "--per-frame", "--json").json["frame_ms"] == pytest.approx(16, rel=0.05)


def test_a_file_that_did_not_grow_is_another_runs(run, write):
    write(summary_lines([20]), "aps5-summary.jsonl")
    watcher = Watcher(Path("cpu.collapsed.txt"), Path("snaps"), Registry(), Context())
    write(CAPTURE, "cpu.collapsed.txt")
    assert (watcher.poll(10), watcher.poll(10.1).name) == (None, "00010.0.txt")
    assert run("snaps", "--per-frame").failed_with("did not grow")


def test_marks_of_version_1_open_whole(run):
    """The folder holds `watch_a_run` with 30 s of loading. Never write it again: users keep such folders."""
    result = run(DATA / "v1-marks", "--per-frame", "--window", "50:70", "--json")
    assert result.json["frame_ms"] == pytest.approx(40, rel=0.05)


def test_snapshots_that_are_given_as_files_use_the_marks_too(run):
    folder = DATA / "v1-marks"
    result = run(folder / "00050.0.txt", "--since", folder / "00030.0.txt", "--per-frame", "--json")
    assert result.json["frame_ms"] == pytest.approx(10, rel=0.05)
