"""Parts of real runs, and saved ones, put together again: the answer is the whole run's, or there is a warning."""

import shutil
from itertools import permutations
from pathlib import Path

import pytest

from tests.support import perf_files as perf
from tests.support.corpus import ROOT
from tests.support.runs import BAD, DRAW, GOOD, RUN_LIBS, RUNS, stopwatch, summary_lines

DIALECTS = ROOT / "tests" / "data" / "dialects"


def ms_of_draw(result):
    return next(row["ms_per_frame"] for row in result.json["self"] if row["symbol"] == DRAW)


@pytest.fixture
def watched_early():
    """The run as if its watch had begun 20 s earlier. The sampler then starts at 20.4 s."""
    shutil.copytree(BAD, "early")
    for snapshot in sorted(Path("early/watched").iterdir(), reverse=True):
        snapshot.rename(snapshot.with_name(f"{float(snapshot.stem) + 20:07.1f}.txt"))
    return "early"


@pytest.mark.parametrize("window", ["20.4:22.4", "21:24.4", "21.6:24.4", ":22.4"])
def test_a_window_at_the_start_is_the_same_in_snapshots_and_in_their_saved_profile(run, watched_early, window):
    run(watched_early, "-o", "saved.pb.gz")
    direct, saved = (run(each, "--window", window, "--json").json for each in (watched_early, "saved.pb.gz"))
    assert direct["samples"] == saved["samples"]
    assert direct["frame_ms"] == pytest.approx(saved["frame_ms"], abs=0.1)


@pytest.mark.parametrize("second", ["", "# 600 samples\nother.dll+0x1000 600\n"], ids=["empty", "another run's"])
def test_a_second_snapshot_outside_the_window_does_no_harm(run, write, second):
    write((BAD / "watched" / "00002.4.txt").read_bytes(), "snaps/00002.4.txt")
    write(second, "snaps/00060.0.txt")
    (stretch,) = run("snaps", "--window", ":3", "--json").json["timeline"]
    assert (stretch["start_s"], stretch["end_s"]) == (0, 2.4)


def test_parts_that_since_cut_out_of_one_run_are_averaged(run):
    early, middle, late = (BAD / "watched" / f"{seconds:07.1f}.txt" for seconds in (2.4, 14.5, 30.6))
    result = run(late, middle, "--since", middle, "--since", early, "--per-frame", "--json")
    assert ms_of_draw(result) == pytest.approx(stopwatch("bad-1")["Agc::Draw(unsigned int)"], abs=1)


def test_a_part_that_overlaps_two_others_is_a_warning_in_any_order(run):
    for name, window in {"early": ":14", "late": "15:", "whole": "0:"}.items():
        run(BAD, "--window", window, "-o", f"{name}.pb.gz")
    assert "overlaps two parts" not in run("early.pb.gz", "late.pb.gz").err
    for files in permutations(["early.pb.gz", "late.pb.gz", "whole.pb.gz"]):
        assert any("overlaps two parts" in warning for warning in run(*files).warnings)


@pytest.mark.parametrize("suffix", [".pb.gz", ".speedscope.json"])
def test_saved_repeats_with_a_given_frame_time_do_not_add_up_in_silence(run, suffix):
    for name in ("good-1", "good-2"):
        run(RUNS[name], *RUN_LIBS, "--frame-ms", 20, "-o", name + suffix)
    assert "add up, as threads" in run(f"good-1{suffix}", f"good-2{suffix}").err


def test_repeats_work_alike_and_do_not_only_wait_alike(run, write):
    files = [write(f"a.dll+{rva} 10\nntdll.dll+0x5000 90\n", f"{rva}.txt") for rva in ("0x1000", "0x2000")]
    assert "add up" not in run(*files, "--frame-ms", 20).err
    assert "add up" in run(*files, write("a.dll+0x2000 12\n"), "--frame-ms", 20).err


@pytest.mark.parametrize("name", ["saved.speedscope.json", "saved.firefox.json.gz"])
def test_a_viewers_file_keeps_a_given_frame_time(run, name):
    given = run(GOOD / "cpu.collapsed.txt", "--frame-ms", 20, "--json", "-o", name)
    assert ms_of_draw(run(name, "--json")) == ms_of_draw(given)


def test_hitches_that_lose_their_times_get_no_milliseconds_in_silence(run, write):
    run(DIALECTS / "cpu.hitches.txt", "--frame-ms", 20, "-o", "saved.speedscope.json")
    assert "ms/frame" not in run("saved.speedscope.json").out
    assert "sampled only at times" in run("saved.speedscope.json", "--frame-ms", 20).err
    assert "sampled only at times" in run(DIALECTS / "cpu.hitches.txt", write("f 9\n"), "--frame-ms", 20).err


def test_a_filter_that_was_saved_with_one_side_is_a_warning(run):
    run(GOOD, "--focus", "Draw", "-o", "draw.pb.gz")
    assert "draw.pb.gz has been through --focus Draw" in run("diff", "draw.pb.gz", GOOD).err
    assert "filters here" not in run("diff", "draw.pb.gz", GOOD, "--focus", "Draw").err
    for side in (GOOD, BAD):  # Only the second has that function.
        run(side, "--ignore", "CompactCache", "-o", f"{side.name}.pb.gz")
    assert "filters here" not in run("diff", "good-1.pb.gz", "bad-1.pb.gz").err


def test_a_recording_of_several_processes_equals_its_folded_file(run, write):
    records = [perf.name(0, 7, "game"), perf.name(0, 8, "tool")]
    records += [perf.sample(ms, 7 + ms % 2, 0x1000) for ms in range(1, 40)]
    run(write(perf.perf_file(*records), "perf.data"), "-o", "saved.folded")
    assert Path("saved.folded").read_text(encoding="utf-8").startswith("game (7);thread-7;")
    changes = run("diff", "perf.data", "saved.folded", "--json").json["inclusive"]
    assert {change["points"] for change in changes} == {0}


def test_windows_add_up_though_the_watch_began_late(run, write):
    for second in (0, 2, 4):  # The sampler had run for 6 s by then.
        write(f"f {600 + 100 * second}\n", f"snaps/{second:07.1f}.txt")
    run("snaps", "-o", "saved.pb.gz")
    for capture in ("snaps", "saved.pb.gz"):
        counts = [run(capture, f"--window={each}", "--json").json["samples"] for each in ("-60:2", "2:", ":2", "-2:2")]
        assert counts == [800, 200, 200, 200]


def windows(*samples):
    return "".join(
        f"# window {index} at {10 * (index + 1)} s: {count} samples\nstack {count} a.dll+0x1000\n"
        for index, count in enumerate(samples)
    )


def test_a_watched_file_with_times_of_its_own_keeps_its_own_seconds(run, write):
    for count in (1, 2, 3):  # The watch began 9 s before the game.
        write(windows(*[1000] * count), f"run/watched/{9 + 10 * count:07.1f}.txt")
    write(windows(1000, 1000, 1000), "run/w.txt")
    write(summary_lines([10, 20, 40]), "run/aps5-summary.jsonl")
    for capture in ("run/watched", "run"):
        result = run(capture, "--window", "10:20", "--per-frame", "--json")
        assert (result.json["samples"], result.json["frame_ms"], "is no later copy" in result.err) == (1000, 20, False)


def test_a_window_has_its_own_rate_of_sampling(run, write):
    assert "wall time: 10.00 s at 20 ms" in run(write(windows(1000, 500)), "--window", "10:").out


def test_a_thread_that_was_saved_alone_is_silent_for_a_part_of_a_window(run, write):
    for step, late in enumerate([0, 0, 100, 100], 1):
        write(f"thread 1;main {100 * step}\nthread 2;load {late}\n", f"snaps/{2 * step:07.1f}.txt")
    run("snaps", "--thread", 2, "-o", "saved.pb.gz")
    (row,) = run("saved.pb.gz", "--window", "2:6", "--frame-ms", 20, "--json").json["self"]
    assert row["ms_per_frame"] == 10


def test_the_frames_of_a_merge_are_those_of_its_longest_capture(run, write):
    short, long = write(windows(1000), "short.txt"), write(windows(1000, 1000).replace("a.dll", "b.dll"), "long.txt")
    write(summary_lines([10, 40]), "aps5-summary.jsonl")
    assert [run(*order, "--per-frame", "--json").json["frame_ms"] for order in ([short, long], [long, short])] == [
        16
    ] * 2


def test_a_snapshot_that_was_there_already_does_not_date_the_sampler(run, write):
    for second, count in {0: 450, 2: 800, 4: 1000, 6: 1200}.items():  # The first was written 1.5 s before the watch.
        write(f"f {count}\n", f"snaps/{second:07.1f}.txt")
    assert run("snaps", "--window=-60:2", "--json").json["timeline"][0]["start_s"] == -6
