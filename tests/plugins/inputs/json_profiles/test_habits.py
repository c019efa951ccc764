"""What particular recorders and viewers put in their files, which taken at its word would give wrong counts."""

import copy
import json

import pytest

import aps5conv
from aps5conv.api import waits
from tests.plugins.inputs.json_profiles.documents import firefox, gecko, sampled, saved, speedscope, stacks_of


@pytest.fixture
def read(load, write):
    return lambda document, **options: load(saved(write, document), **options)


def test_a_scripts_index_in_its_process_is_no_part_of_a_name(read):
    document = gecko("http://host/a.js[1]", "http://host/a.js:5:6[1]", "table[2]")
    document["processes"] = [gecko("http://host/a.js[13]", "http://host/a.js:5:6[13]", "table[2]")]
    assert stacks_of(read(document)) == {"http://host/a.js;(anonymous) (a.js:5);table[2]": 6, "http://host/a.js": 2}


def test_the_viewer_keeps_that_index(read):
    document = firefox(stack=[0])
    document["threads"][0]["stringArray"][0] = "http://host/a.js[13]"
    assert stacks_of(read(document)) == {"game.exe!http://host/a.js": 1}


@pytest.mark.parametrize(
    ("gaps", "is_from_firefox", "interval_ms"),
    [
        ([2, 2.2], True, 2),
        ([2, 8], True, 5),  # It fell behind.
        ([2, 8], False, 2),  # The thread paused.
        ([0.25, 0.25, 1], False, 0.25),  # An importer's interval is made up.
    ],
)
def test_the_stated_interval_is_checked_against_the_times(read, gaps, is_from_firefox, interval_ms):
    document = firefox(stack=[0] * (1 + 100 * len(gaps)))
    samples = document["threads"][0]["samples"]
    samples |= {"time": None, "timeDeltas": [0, *gaps * 100]}
    if is_from_firefox:
        samples |= dict.fromkeys(("eventDelay", "threadCPUDelta"), [0] * samples["length"])
    assert read(document).sampling.interval_ms == pytest.approx(interval_ms)


def test_pythons_own_profiler_gives_a_function_any_of_its_lines(read):
    document = firefox(stack=[1])
    document["meta"]["importedFrom"] = "Tachyon Sampling Profiler"
    document["threads"][0]["funcTable"]["resource"] = [-1] * 3
    document["threads"].append(copy.deepcopy(document["threads"][0]))
    for line, thread in enumerate(document["threads"], 4):
        thread["funcTable"]["lineNumber"][1] = line
    assert stacks_of(read(document)) == {"main;draw (draw.cpp)": 2}


def test_samplys_tracks_for_each_processor_repeat_the_threads(read):
    document = firefox(stack=[0, 0, 0])
    (thread,) = document["threads"]
    document["threads"] += [thread | {"name": name, "processName": "CPU", "pid": "0"} for name in ("CPU", "CPU 0")]
    assert stacks_of(read(document)) == {"game.exe!main": 3}


def test_austins_processor_time_and_wall_time_are_not_added(read):
    kinds = {"CPU time": 1000, "Wall time": 3000}
    document = speedscope(
        *(sampled([[0]], [us], "microseconds", f"{kind} profile for 7:0:7") for kind, us in kinds.items())
    )
    assert (read(document).total, read(document, value="wall").total) == (1_000_000, 3_000_000)


def test_our_further_views_stay_out_after_speedscope_has_exported_them(run, read, write):
    run(write("thread 1;a 3\nthread 2;b 4\n"), "--interval", 2, "--frame-ms", 10, "--to", "speedscope", "-o", "ours")
    with open("ours", encoding="utf-8") as file:
        ours = json.load(file)
    exported = {"exporter": "speedscope@1.25.0", "shared": ours["shared"], "profiles": ours["profiles"]}
    assert stacks_of(read(exported)) == {"a": 6_000_000, "b": 8_000_000}


def test_one_mean_frame_is_a_whole_frame_of_its_run(run, write):
    for name in ("a", "b"):
        write("draw 100\n", f"{name}/cpu.collapsed.txt")
    profiles = run("a", "b", "--frame-ms", 20, "--to", "speedscope", "-o", "-").json["profiles"]
    assert [each["endValue"] for each in profiles if "mean frame" in each["name"]] == pytest.approx([20, 20])


def test_counts_that_are_no_time_stay_so_after_the_viewer_has_saved_them(read):
    document = firefox(75, stack=[0, 1, 1])
    product = "faults.data (the order of samples is not time; counts are samples of page-faults)"
    document["meta"] |= {"importedFrom": "aps5conv", "product": product}
    document["aps5conv"] = {"unit": {"name": "samples", "of": "page-faults", "is_time": False, "decimals": 0}}
    profile = read(document)
    assert (profile.unit.amount(profile.total), profile.sampling.interval_ms) == ("3 samples of page-faults", None)


MAIN, DRAW, BIND = 0, 1, 2


def from_samply(*rows):
    """Each row is a time, a stack, a weight and the processor time since the last row."""
    times, stack, weight, used = map(list, zip(*rows, strict=True))
    document = firefox(stack=stack, weight=weight)
    document["threads"][0]["samples"] |= {"time": times, "threadCPUDelta": used}
    return document


def waits_of(profile):
    return {(wait.caller.name, wait.samples) for wait in waits(profile)}


PAUSED = [(0, DRAW, 1, 900), (1, DRAW, 1, 1000), (2, BIND, 1, 270), (12, BIND, 10, 0), (13, DRAW, 1, 730)]


def test_both_rows_of_samplys_pause_wait(read):
    profile = read(from_samply(*PAUSED))
    assert (profile.total, waits_of(profile)) == (14, {("bind", 11)})
    assert read(from_samply(*PAUSED), busy=True).total == 3


def test_a_function_that_was_pushed_aside_waits_only_then(read):
    profile = read(from_samply(*PAUSED, (14, BIND, 1, 1000)))
    assert (profile.total, waits_of(profile)) == (15, {("bind", 11)})


def test_a_wait_too_short_for_a_pause_is_known_by_its_name(read):
    document = from_samply(*PAUSED, (14, MAIN, 1, 500))
    document["threads"][0]["stringArray"][0] = "usleep"
    assert read(document).waiting == 12


@pytest.mark.parametrize(
    "rows",
    [
        [(0, DRAW, 1, 0), (1, DRAW, 10, 0)],  # The writer knows no processor times.
        [(0, DRAW, 1, 5), (1, DRAW, 1, 0)],  # Its events are too short to have any.
        [(0, DRAW, 1, 5), (1, DRAW, 10, None)],
    ],
)
def test_other_writers_zeros_are_no_pause(read, rows):
    assert read(from_samply(*rows)).waiting == 0


@pytest.mark.parametrize(("window", "samples"), [("1:1.5", 500), ("2.5:4", 1500)])
def test_a_window_gets_its_part_of_a_pause(read, window, samples):
    profile = read(from_samply((0, BIND, 1, 300), (5000, BIND, 5000, 0)), window=window)
    assert profile.total == profile.waiting == pytest.approx(samples, abs=5)


@pytest.mark.parametrize("to", ["pprof", "firefox", "speedscope"])
def test_a_saved_profile_keeps_its_pauses(read, load, to):
    (export,) = aps5conv.convert(read(from_samply(*PAUSED, (14, BIND, 1, 1000))), to)
    assert waits_of(load(export)) == {("bind", 11)}


def test_a_merge_without_times_keeps_the_pauses(load, write):
    timed = saved(write, from_samply(*PAUSED, (14, BIND, 1, 1000)))
    merged = load([timed, write("main;idle;usleep 4\nmain;draw 2\n", "untimed.txt")])
    assert (merged.total, waits_of(merged)) == (21, {("bind", 11), ("idle", 4)})
    assert merged.clock is None
    assert [thread.times for thread in merged.threads] == [None, None]
