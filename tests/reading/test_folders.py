"""Run folders, and folders of snapshots."""

import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aps5conv
from tests.support.corpus import KINDS, SMALL, TOTALS, early
from tests.support.runs import write_snapshots

QUIET = {"on_message": lambda level, text: None}


def test_which_file_a_run_folder_stands_for(run, write):
    write("part\tms\nframe\t17\n", "run/notes.tsv")
    assert run("run").failed_with("no capture")
    write("main 1\n", "run/cpu.folded")
    assert run("run", "--json").json["samples"] == 1
    write(SMALL["addresses"], "run/cpu.txt")
    assert run("run", "--json").json["has_stacks"] is False
    write(SMALL["threads"], "run/threads.txt")
    assert run("run").failed_with("several captures: cpu.txt, threads.txt")
    write("main 7\n", "run/cpu.collapsed.txt")
    assert run("run", "--json").json["samples"] == 7
    write("main 7\n", "run/other.collapsed.txt")
    assert run("run").failed_with("cpu.collapsed.txt, other.collapsed.txt")


def test_a_run_goes_on_after_its_watch(run, write):
    write_snapshots("run/watched", [{"main;f": 100}] * 3)
    write("main;f 300\nmain;late 50\n", "run/cpu.collapsed.txt")
    last = run("run", "--json").json["timeline"][-1]
    assert (last["start_s"], last["end_s"], last["self"]) == (30, 35, [{"symbol": "late", "count": 50}])


@pytest.mark.parametrize("times", [(20, 40, 60, 680, 700), (20, 640, 660, 680), (20, 40, 660), (20, 40, 60, 680, 1300)])
def test_a_pause_of_the_whole_process_does_not_move_the_samplers_start(run, write, times):
    for rewrites, seconds in enumerate(times, 1):
        write(f"main;f {1000 * rewrites}\n", f"snaps/{seconds:07.1f}.txt")
    first = run("snaps", "--json").json["timeline"][0]
    assert (first["start_s"], first["end_s"]) == (0, 20)


BROKEN = {"empty": "", "zeros": "\0" * 20, "cut off": "main;f 400\nmain;"}


@pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
def test_a_broken_last_snapshot_is_left_out_and_is_no_restart(run, write, broken):
    write_snapshots("snaps", [{"main;f": 100, "main;g": 50}] * 3)
    write(broken, "snaps/00040.0.txt")
    result = run("snaps", "--json")
    assert (result.json["samples"], result.json["timeline"][-1]["end_s"]) == (450, 30)
    assert ["after 30 s are left out" in each and "00040.0.txt" in each for each in result.warnings] == [True]
    assert run("snaps", "--window", "10:30").warnings == []


@pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
def test_a_broken_snapshot_before_a_missed_rewrite_does_not_date_the_samplers_start(load, write, broken):
    for seconds in (20, 40, 60, 120, 140):
        write(f"main;f {50 * seconds}\n", f"snaps/{seconds:07.1f}.txt")
    write(broken, "snaps/00080.0.txt")
    assert load("snaps", window="120:140").clock.sampler_start_s == 0


@pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
def test_a_runs_capture_stands_in_for_a_broken_last_snapshot(run, write, broken):
    write_snapshots("run/watched", [{"main;f": 100, "main;g": 50}] * 3)
    write(broken, "run/watched/00040.0.txt")
    write("main;f 400\nmain;g 200\n", "run/cpu.collapsed.txt")
    result = run("run", "--json")
    assert [(stretch["end_s"], stretch["samples"]) for stretch in result.json["timeline"]] == [
        (end, 150) for end in (10, 20, 30, 40)
    ]
    assert (result.warnings, "after 30 s are left out" in result.err) == ([], True)


@pytest.mark.parametrize("name", ["00010.0.txt", "00020.0.txt", "00030.0.txt"])
def test_a_run_with_an_unreadable_earlier_snapshot_is_read_without_times(run, write, name):
    write_snapshots("run/watched", [{"main;f": 100}] * 4)
    write("", f"run/watched/{name}")
    write("main;f 450\n", "run/cpu.collapsed.txt")
    result = run("run", "--json")
    assert (result.json["samples"], "timeline" in result.json) == (450, False)
    assert f"{name}: the file is empty" in result.err
    assert run("run", "--window", "10:30").failed_with(f"{name}: the file is empty")


def test_without_a_whole_snapshot_the_last_says_what_is_wrong(run, write):
    write("", "snaps/00010.0.txt")
    assert run("snaps").failed_with("00010.0.txt: the file is empty")


def test_another_runs_snapshots_are_not_used(run, write):
    write_snapshots("run/watched", [{"main;f": 100}] * 3)
    write("main;g 900\n", "run/cpu.collapsed.txt")
    result = run("run", "--json")
    assert (result.json["samples"], "timeline" in result.json, "is no later copy" in result.err) == (900, False, True)


def test_a_rebuild_is_blamed_on_the_first_snapshot_of_the_new_build(run, write):
    for seconds, timestamp in {20: 1, 40: 1, 70: 2, 90: 2}.items():
        write(f"# module a.dll 0x2000 0x{timestamp}\na.dll+0x1000 {seconds}\n", f"snaps/{seconds:07.1f}.txt")
    assert run("snaps").failed_with("00070.0.txt", "--window :40 or --window 70:")
    assert run("snaps", "--window", "40:").failed_with("identity of a.dll changed", "within one run")


@pytest.mark.parametrize("second_run", [("load 50", "load 120"), ("load 50\nother 200", "load 220\nother 200")])
def test_a_restart_is_noticed(run, write, second_run):
    for seconds, text in zip((20, 40, 70, 90), ("load 100", "load 200", *second_run), strict=True):
        write(f"{text}\n", f"snaps/{seconds:07.1f}.txt")
    assert run("snaps", "--window", ":").failed_with("started again")
    assert run("snaps").failed_with("00070.0.txt", "--window :40 or --window 70:")
    assert run("snaps", "--window", "70:90").status == 0


def test_a_snapshot_that_is_cut_off_joins_the_next(run, write):
    write_snapshots("snaps", [{"main;f": 100, "main;g": 10}] * 3)
    write("main;f 200\nmain;g", "snaps/00020.0.txt")
    assert [(each["end_s"], each["samples"]) for each in run("snaps", "--json").json["timeline"]] == [
        (10, 110),
        (30, 220),
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_capture_gets_times(run, write, kind):
    write(early(KINDS[kind]).read_bytes(), "snaps/00020.0.txt")
    write(KINDS[kind].read_bytes(), "snaps/00060.0.txt")
    found = run("snaps", "--json", "--top", 0).json
    assert sum(stretch["samples"] for stretch in found["timeline"]) == TOTALS[kind]
    assert found["self"] == run(KINDS[kind], "--json", "--top", 0).json["self"]
    assert run("snaps", "--to", "firefox,speedscope", "--busy").status == 0
    assert run("snaps", "--to", "pprof").status == 0
    assert run("snaps.pb.gz", "--json", "--top", 0).json["timeline"] == found["timeline"]


def test_callers_without_stacks_get_times_too(run, write):
    write("# 10 samples\na.dll 0x10 10 10\na.dll 0x20 0 10\n", "snaps/00010.0.txt")
    write("# 30 samples\na.dll 0x10 30 30\na.dll 0x20 0 13\n", "snaps/00020.0.txt")
    run("snaps", "--to", "pprof")
    assert run("snaps.pb.gz", "--window", "10:20", "--json").counts == {"a.dll+0x10": (20, 20), "a.dll+0x20": (0, 3)}


def test_unlisted_samples_fill_the_earliest_stretches(run, write):
    """Each stretch has 10 samples. The second address enters the list late, and brings 4 earlier samples along."""
    for rounds, rows in {10: {0x10: 4}, 20: {0x10: 8}, 30: {0x10: 12, 0x20: 10}}.items():
        listed = "".join(f"a.dll {rva:#x} {count} {count}\n" for rva, count in rows.items())
        write(f"# {rounds} rounds\nthread 7 samples {rounds}\n{listed}", f"snaps/000{rounds}.0.txt")
    assert [stretch["samples"] for stretch in run("snaps", "--json").json["timeline"]] == [4 + 6, 4 + 2, 4 + 10]


GAINS = st.lists(
    st.dictionaries(
        st.sampled_from(["m;a", "m;b;a", "m;Sleep", "m;b", "ntdll.dll+0x1"]), st.integers(1, 99), min_size=1
    ),
    min_size=2,
    max_size=5,
)


@given(GAINS, st.sampled_from([{}, {"busy": True}, {"hide": "b"}, {"focus": "^a$"}, {"by": "module"}]), st.data())
def test_a_window_of_times_is_the_difference_of_its_snapshots(gains, question, data):
    for old in Path("snaps").glob("*"):
        old.unlink()
    write_snapshots("snaps", gains)
    first = data.draw(st.integers(1, len(gains) - 1))
    last = data.draw(st.integers(first + 1, len(gains)))

    def summary(capture, **options):
        return json.loads(aps5conv.convert(capture, "json", "out", frame_ms=16, **QUIET, **options)[0].read_bytes())

    expected = summary(f"snaps/000{last}0.0.txt", since=f"snaps/000{first}0.0.txt", **question)
    (saved,) = aps5conv.convert("snaps", "pprof", **QUIET, **question)
    for found in (
        summary("snaps", window=(10 * first, 10 * last), **question),
        summary(saved, window=(10 * first, 10 * last)),
    ):
        keys = ("samples", "self", "inclusive", "captured", "waiting")
        assert [found[key] for key in keys] == [expected[key] for key in keys]
        in_stretches = sum(
            (Counter({row["symbol"]: row["count"] for row in each["self"]}) for each in found["timeline"]), Counter()
        )
        assert in_stretches == {row["symbol"]: row["count"] for row in expected["self"]}


def test_a_headerless_capture_is_picked_beside_its_exports_and_a_trace_of_frames(run, write):
    write("main;draw 5\n", "run/stacks.txt")
    write('[{"name": "present", "ph": "X", "ts": 0, "dur": 9, "pid": 1, "tid": 1}]', "run/aps5-trace-1.json")
    run("run/stacks.txt", "--to", "speedscope,firefox,pprof", "-o", "run")
    assert run("run", "--json").counts["draw"] == (5, 5)


def test_a_numbered_copy_does_not_hide_a_run_folders_capture_unsaid(run, write):
    write("main 3\n", "run/1.txt")
    assert run("run").warnings == []
    write("main 12\n", "run/cpu.collapsed.txt")
    assert "to read cpu.collapsed.txt, give that file" in run("run").warnings[0]
