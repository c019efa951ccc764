"""What began when, and whether it stalls."""

import random

import pytest

from aps5conv.api import timeline
from tests.support import perf_files as perf
from tests.support.runs import bench_file, write_snapshots

STEADY = {"main;draw": 1000}


def onsets_of(profile):
    return [
        (each.function.name, each.kind, each.earliest_s, each.latest_s, each.end_s) for each in timeline(profile).onsets
    ]


def test_a_steady_cost_is_no_stall(load, write):
    write_snapshots("snaps", [STEADY] * 3 + [{"main;draw": 400, "main;fog": 600}] * 3)
    write(bench_file([10] * 3000 + [25] * 1200), "aps5-bench-abc-1.json.gz")
    assert onsets_of(load("snaps", per_frame=True)) == [("fog", "steady", 30, 40, None)]


def test_the_main_cost_grows_though_its_share_cannot(load, write):
    write_snapshots("snaps", [STEADY] * 6)
    write(bench_file([10] * 3000 + [20] * 1500), "aps5-bench-abc-1.json.gz")
    assert onsets_of(load("snaps", per_frame=True)) == [("draw", "steady", 30, 40, None)]


def test_a_stall_and_a_steady_cost_that_begin_together(load, write):
    write_snapshots("snaps", [STEADY] * 3 + [{"main;draw": 600, "main;fog": 120, "main;flush": 280}] * 3)
    write(bench_file([10] * 3000 + ([12] * 59 + [292]) * 30), "aps5-bench-abc-1.json.gz")
    first_hitch = pytest.approx(30 + 59 * 0.012)
    assert onsets_of(load("snaps", per_frame=True)) == [
        ("fog", "steady", 30, 40, None),
        ("flush", "stall", first_hitch, first_hitch, None),
    ]


def test_a_stall_that_comes_and_goes(load, write):
    stalls = [2, 0, 5, 1, 0, 4, 0, 3]
    write_snapshots("snaps", [{"main;draw": 1000 - 20 * n, "main;compile": 20 * n} for n in stalls])
    write(bench_file([ms for n in stalls for ms in [200] * n + [10] * (1000 - 20 * n)]), "aps5-bench-abc-1.json.gz")
    assert [found[:2] for found in onsets_of(load("snaps", per_frame=True))] == [("compile", "stall")]


def test_loading_ends(load):
    write_snapshots("snaps", [{"main;load": 1000}] * 2 + [STEADY] * 4)
    assert onsets_of(load("snaps")) == [("load", None, 0, 10, 20), ("draw", None, 20, 30, None)]


def test_noise_begins_nothing(load):
    rng = random.Random(3)
    stacks = [f"main;f{index}" for index in range(40)]
    draws = [rng.choices(stacks, [1 / rank for rank in range(1, 41)], k=500) for _ in range(30)]
    write_snapshots("snaps", [{stack: draw.count(stack) for stack in stacks} for draw in draws])
    assert onsets_of(load("snaps")) == []


def test_a_filter_leaves_each_stretch_its_own_frame(load, write):
    write_snapshots("snaps", [{"main;a": 500, "main;b": 500}, {"main;a": 250, "main;b": 750}])
    write(bench_file([10] * 1000 + [20] * 500), "aps5-bench-abc-1.json.gz")
    stretches = timeline(load("snaps", per_frame=True, focus="^a$")).stretches
    assert [row.ms_per_frame for stretch in stretches for row in stretch.hottest] == pytest.approx([5, 5])


def test_a_capture_without_times_has_no_timeline(run, write):
    assert run(write("a 1\n"), "--to", "timeline").failed_with("needs times", "aps5conv watch")
    assert run("in.txt", "--window", "1:2").failed_with("--window needs times")
    assert "timeline" not in run("in.txt", "--json").json


def test_waits_go_to_the_first_caller_that_is_not_system_code(run, write):
    stacks = [
        "g.exe!main;g.exe!pace;kernelbase.dll!Sleep;ntdll.dll!NtDelayExecution 30",
        "g.exe!main;g.exe!fence;g.exe!std::condition_variable::wait();g.exe!pthread_cond_wait;ntdll.dll+0x1 50",
        "g.exe!main;g.exe!unknown;ntdll.dll+0x2 5",
        "g.exe!main;g.exe!copy;msvcrt.dll+0x2 15",
    ]
    assert [
        line.split(None, 2)[::2]
        for line in run(write("\n".join(stacks) + "\n"), "--to", "waits").out.splitlines()
        if line[0] == " "
    ] == [
        ["50", "g.exe!fence, in g.exe!std::condition_variable::wait()"],
        ["30", "g.exe!pace, in kernelbase.dll!Sleep"],
        ["5", "g.exe!unknown, in ntdll.dll"],
    ]


def costs_by_stretch(profile, name):
    rows = [[row for row in each.hottest if row.function.name == name] for each in timeline(profile).stretches]
    return [round(sum(row.ms_per_frame for row in found), 1) for found in rows]


@pytest.fixture
def late_thread(write):
    """Thread 2 starts for the last quarter of the second stretch. Frames take 20 ms."""
    main = {"thread 1;main;draw": 1000}
    write_snapshots("snaps", [main, main | {"thread 2;compile": 250}, main | {"thread 2;compile": 1000}, main])
    write(bench_file([20] * 2000), "aps5-bench-abc-1.json.gz")


def test_a_thread_costs_the_same_when_it_is_chosen_alone(load, late_thread):
    assert costs_by_stretch(load("snaps", per_frame=True), "compile") == [0, 5, 20, 0]
    assert costs_by_stretch(load("snaps", per_frame=True, thread=2), "compile") == [0, 5, 20, 0]


@pytest.mark.parametrize("saved_as", ["pprof", "firefox"])
@pytest.mark.parametrize("choice", ["--thread=2", "--focus=compile"])
def test_a_window_of_a_saved_part_has_its_share_of_the_frame(run, load, late_thread, choice, saved_as):
    run("snaps", choice, "--to", saved_as, "-o", "saved")
    (row,) = load("saved", window=(10, 20), frame_ms=20).hottest()
    assert row.ms_per_frame == pytest.approx(5)


def test_merged_samplers_each_count_by_their_own_rate(load, write):
    write_snapshots("quick", [{"work": 4000}] * 3)
    write_snapshots("slow", [{"present": 1000}] * 3)
    write(bench_file([20] * 1500), "aps5-bench-abc-1.json.gz")
    profile = load(["quick", "slow"], per_frame=True)
    assert costs_by_stretch(profile, "work") == costs_by_stretch(profile, "present") == [20] * 3


def test_an_onsets_share_is_the_mean_of_the_repeats(load):
    for repeat in "abc":
        write_snapshots(repeat, [STEADY] * 3 + [{"main;draw": 400, "main;fog": 600}] * 3)
    onsets = timeline(load(["a", "b", "c"], runs=True)).onsets
    assert [each.percent for each in onsets if each.function.name == "fog"] == [pytest.approx(60)]


def at_intervals(on_ms, period_ms, times, start_ms=0, tid=7):
    """The samples of a thread that works for a while, and then sleeps. Its address is its id."""
    starts = range(start_ms, start_ms + times * period_ms, period_ms)
    return [perf.sample(start + ms, 7, tid, tid=tid) for start in starts for ms in range(on_ms)]


@pytest.mark.parametrize(("on_ms", "period_ms", "times"), [(50, 500, 16), (200, 500, 16), (100, 1000, 30)])
@pytest.mark.parametrize("is_alone", [True, False])
def test_work_at_intervals_has_no_start(load, write, on_ms, period_ms, times, is_alone):
    samples = at_intervals(on_ms, period_ms, times)
    if not is_alone:
        samples += at_intervals(1, 10, period_ms * times // 10, tid=8)
    assert onsets_of(load(write(perf.perf_file(*samples), "perf.data"))) == []


def test_a_recorder_that_was_off_for_a_while_moves_no_start(load, write):
    steady = [*at_intervals(4, 20, 400), *at_intervals(4, 20, 700, start_ms=16_000)]
    new = [*at_intervals(2, 20, 250, start_ms=3000, tid=8), *at_intervals(2, 20, 700, start_ms=16_000, tid=8)]
    (onset,) = timeline(load(write(perf.perf_file(*steady, *new), "perf.data"))).onsets
    assert (onset.earliest_s <= 3 <= onset.latest_s, onset.percent) == (True, pytest.approx(10, abs=1))


def test_time_in_which_nothing_ran_is_time_too(load, write):
    samples = [*at_intervals(50, 500, 16), *at_intervals(2, 20, 200, start_ms=4000, tid=8)]
    (onset,) = timeline(load(write(perf.perf_file(*samples), "perf.data"))).onsets
    assert (onset.function.spelling, onset.percent) == ("?+0x8", pytest.approx(10, abs=1))
    samples = [*at_intervals(2000, 2000, 1), *at_intervals(30, 300, 20, start_ms=2000, tid=8)]
    _, onset = timeline(load(write(perf.perf_file(*samples), "perf.data"))).onsets
    assert (onset.function.spelling, onset.percent) == ("?+0x8", pytest.approx(10, abs=1))


def test_a_pause_after_a_burst_is_no_part_of_it(load, write):
    steady = [*at_intervals(2, 20, 500), *at_intervals(2, 20, 825, start_ms=13_500)]
    recording = perf.perf_file(*steady, *at_intervals(10, 20, 50, start_ms=10_000))
    (onset,) = timeline(load(write(recording, "perf.data"))).onsets
    assert (onset.earliest_s, onset.ratio) == (pytest.approx(10, abs=0.5), pytest.approx(5, abs=1))
