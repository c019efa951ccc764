"""The forks' dialects. Their totals are counted from the files in tests/data/dialects."""

import os

import pytest

import aps5conv
from aps5conv.api import timeline
from tests.reading.test_reading import FORMS
from tests.support.corpus import BLIT, LIBS, ROOT, SMALL, SUBMIT, counts

FOLDER = ROOT / "tests" / "data" / "dialects"
A, B = "libDriver.prx+0x1100", "libDriver.prx+0x1300"
LEAVES = {
    "cpu.hitches.txt": {A: 2, B: 1, "?+0x7ff600001000": 1},
    "threads.hitches.txt": {A: 1, B: 1, "ntdll.dll+0x900": 1},
    "worker-q0-t700.txt": {A: 7, B: 2, "[truncated]": 1},
    "cpu.txt.stacks": {"ntdll.dll+0x900": 5, A: 4, "[unlisted]": 1},
    "overlap.txt": {A: 8, B: 2},
    "intervals.txt": {A: 5, B: 3, "my lib.dll+0x900": 4, "[unlisted]": 1},
}
each_file = pytest.mark.parametrize("name", LEAVES)


def leaves(profile):
    return {name.lower(): own for name, (own, _) in counts(profile).items() if own}


def right_leaves(name):
    return {spelling.lower(): count for spelling, count in LEAVES[name].items()}


@each_file
@pytest.mark.parametrize(
    "form", ["CRLF", "UTF-16 LE", "gzip", "blank lines and indents", "tabs", "letter case", "fenced"]
)
def test_totals_in_every_form(load, write, name, form):
    assert leaves(load(write(FORMS[form]((FOLDER / name).read_text())))) == right_leaves(name)


@pytest.mark.parametrize("name", ["worker-q0-t700.txt", "cpu.txt.stacks", "overlap.txt"])
def test_a_last_line_that_is_plainly_whole_needs_no_line_end(load, write, name):
    assert leaves(load(write((FOLDER / name).read_text().rstrip()))) == right_leaves(name)


@each_file
def test_every_format_and_the_round_trip(run, name):
    formats = "summary,markdown,flamegraph,pprof,speedscope,firefox,collapsed"
    assert run(FOLDER / name, "--to", formats, "-o", "out").status == 0
    (saved,) = (path for path in os.listdir("out") if path.endswith(".pb.gz"))
    assert run(f"out/{saved}", "--json").json == run(FOLDER / name, "--json").json


@each_file
def test_a_file_cut_anywhere_gives_no_count_that_the_whole_lacks(load, write, name):
    text, right = (FOLDER / name).read_text(), right_leaves(name)
    for size in range(len(text) // 4, len(text), 7):
        try:
            found = leaves(load(write(text[:size])))
        except aps5conv.Error:
            continue
        assert [each for each, count in found.items() if count > right.get(each, 0) and each != "[unlisted]"] == []


@pytest.mark.parametrize(
    ("name", "stretches", "window", "total"),
    [
        ("cpu.hitches.txt", [(9.0002, 9.0417, 3), (15, 15.012, 0), (21.0007, 21.0208, 1)], "9.01:20", 2),
        ("worker-q0-t700.txt", [(0, 10, 6), (10, 20, 4)], "9:", 4),
        ("overlap.txt", [(0, 0.5, 4), (19.5, 20, 6)], "10:", 6),
        ("intervals.txt", [(0, 20.004, 10), (20.004, 40.01, 3)], ":20", 10),
    ],
)
def test_times_and_windows(load, name, stretches, window, total):
    found = timeline(load(FOLDER / name)).stretches
    assert [(each.start_s, each.end_s, each.samples) for each in found] == list(map(pytest.approx, stretches))
    assert load(FOLDER / name, window=window).total == total
    with pytest.raises(aps5conv.Error, match="widen the window"):
        load(FOLDER / name, window="500:600")


def test_the_slowest_hitches_come_first(run):
    lines = run(FOLDER / "cpu.hitches.txt", "--to", "timeline").out.splitlines()
    assert [line.split()[:2] for line in lines[2:7]] == [
        ["41.5", "ms"],
        ["2", A],
        ["1", B],
        ["20.1", "ms"],
        ["1", "?+0x7ff600001000"],
    ]


def test_threads_keep_their_names(load):
    assert [(t.id, t.name, t.total) for t in load(FOLDER / "intervals.txt").threads] == [
        (700, "queue worker 0", 8),
        (704, 'say "hi"', 5),
    ]
    assert [(t.id, t.name, t.total) for t in load(FOLDER / "threads.hitches.txt").threads] == [
        (700, "queue worker 0", 2),
        (704, "", 1),
    ]


def test_intervals_keep_the_last_of_a_key_and_tell_reused_ids_apart(load, write):
    text = (FOLDER / "intervals.txt").read_text().partition("\n# interval startMs=40010")[0]
    second = text[text.index("# interval startMs=20004") :]
    assert load(write(text + second.replace("samples 3", "samples 4"))).total == 14
    reused = text.replace(second, second.replace("created 134", "created 135"))
    assert sorted(thread.total for thread in load(write(reused)).threads) == [3, 5, 5]


@pytest.mark.parametrize("name", ["cpu.hitches.txt", "worker-q0-t700.txt", "overlap.txt", "intervals.txt"])
def test_only_the_last_run_of_a_file_is_read(run, write, name):
    text = (FOLDER / name).read_text()
    result = run(write(text.replace("0x1100", "0x7777").replace("pid=88", "pid=5") + text), "--json")
    assert ("libDriver.prx+0x7777" in result.counts, result.counts[A][0], "2 runs" in result.err) == (
        False,
        LEAVES[name][A],
        True,
    )


@pytest.mark.parametrize(
    ("counts_after", "second", "total"),
    [("captured=7", 3620, 7), ("captured=3", 3700, 3), ("", 100, 3), ("", 3620, 7)],
    ids=["one run", "counts that start again", "after a restart of the machine", "nothing to tell by"],
)
def test_a_second_run_of_buckets_may_begin_with_more_polls(load, write, counts_after, second, total):
    first = f"# overlap polls=4000 captured=4\n# bucket 7200 begin_ns 3600000000000 samples 4\n{A} 4\n"
    then = f"# overlap polls=4001 {counts_after}\n# bucket {2 * second} begin_ns {second}000000000 samples 3\n{B} 3\n"
    assert load(write(first + then)).total == total


@each_file
@pytest.mark.parametrize("other", ["addresses", "stacks"])
def test_a_capture_of_another_format_may_not_follow(run, write, name, other):
    text = (FOLDER / name).read_text()
    line = len(text.splitlines()) + 1
    assert run(write(text + SMALL[other])).failed_with(f"in.txt:{line}: a second capture begins here")


def test_what_is_written_as_the_game_ends_begins_no_run(load, write):
    last = f"# window 2 at 20 s: 1 samples; cpu 0.21 s user + 0.01 s kernel over 0.3 s wall\nstack 1 {B}\n"
    profile = load(write((FOLDER / "worker-q0-t700.txt").read_text() + last))
    assert (profile.total, profile.clock.end_s) == (11, 20.3)
    header = "# overlap polls=4000 captured=4\n"
    assert load(write(f"{header}# bucket 7200 begin_ns 3600000000000 samples 4\n{A} 4\n{header}")).total == 4


def test_gated_samples_give_no_milliseconds_a_frame(run):
    result = run(FOLDER / "overlap.txt", "--frame-times", FOLDER / "frame-timing.log", "--json")
    assert (result.json["frame_ms"], "ms_per_frame" in result.json["self"][0]) == (pytest.approx(30), False)
    assert "by the steady clock" in result.err


CHAINS = """# 10 samples, 2 distinct chains
6 libDriver.prx+0x1bc4;libDriver.prx+0x1c90
4 libDriver.prx+0x1bc4;~;libDriver.prx+0x1c90
"""


@pytest.mark.parametrize(
    ("before", "separator", "deepest"),
    [
        ("hitch 1 flip 0x0 9.00 ms at 5.0 ms, 1 samples\n  1.0 ", ";", 48),
        ("hitch 1 flip 0x0 9.00 ms at 5.0 ms, caller 7\n thread 7\n  1.0 ", ";", 24),
        ("# window 0 at 10 s: 1 samples\nstack 1 ", " ", 64),
        ("# 1 samples, 1 distinct chains\n1 ", ";", 96),
    ],
    ids=["hitches", "of all threads", "windows", "chains"],
)
def test_a_stack_at_the_samplers_limit_is_truncated(load, write, before, separator, deepest):
    found = [load(write(before + separator.join([A] * depth) + "\n")).truncated for depth in (deepest - 1, deepest)]
    assert found == [0, 1]


def test_samples_that_the_sampler_dropped_are_a_warning(run, write):
    before, _, after = (FOLDER / "overlap.txt").read_text().rpartition("dropped=0")
    assert "dropped" not in run(FOLDER / "overlap.txt").err
    assert "the sampler dropped 1,500 samples" in run(write(f"{before}dropped=1500{after}")).warnings[0]


def test_a_dash_is_no_threads_name(load, write):
    text = "# 1 rounds\n" + "".join(
        f"thread {head}\n  ? 0x10 1 1\n" for head in ("7 samples 1 name -", "8 samples 1 name a-b")
    )
    assert [thread.name for thread in load(write(text)).threads] == ["", "a-b"]


@pytest.mark.parametrize("name", ["cpu.txt", "samples"])
def test_a_run_folder_stands_for_its_chains_and_not_their_flat_twin(load, write, name):
    write(SMALL["addresses"], f"run/{name}")
    write(CHAINS, f"run/{name}.stacks")
    assert counts(load("run", libs=LIBS))[SUBMIT] == (0, 6)
    write(CHAINS.replace("10 samples", "99 samples"), f"run/{name}.stacks")
    with pytest.raises(aps5conv.Error, match="several captures"):
        load("run")


def test_a_guessed_caller_is_counted_apart(load, write):
    write(SMALL["addresses"], "cpu.txt")
    found = counts(load(write(CHAINS, "cpu.txt.stacks"), libs=LIBS))
    assert found == {BLIT: (10, 10), SUBMIT: (0, 6), SUBMIT.replace("!", "!~"): (0, 4)}


def test_chains_that_are_cut_at_a_line_end_are_a_warning(run, write):
    assert not any("cut off" in warning for warning in run(write(CHAINS)).warnings)
    assert "cut off" in run(write(CHAINS.replace("2 distinct", "3 distinct"))).warnings[0]


def test_the_samples_that_two_hitches_share_count_once(load, write):
    inner = f"hitch 1 commit 0x0 40.00 ms at 9010.0 ms, caller 704\n thread 700\n  6.04 {B}\n  22.00 {B}\n"
    outer = f"hitch 2 packet 0x15 80.00 ms at 8980.1 ms, caller 700\n thread 700\n  4.00 {A}\n  35.85 {B}\n"
    rest = f"  37.00 {B}\n  51.97 {B}\n  76.00 {A}\n thread 704\n  35.90 {B}\n"
    profile = load(write(inner + outer + rest))
    assert leaves(profile) == {A.lower(): 2, B.lower(): 4}
    (hitch,) = timeline(profile).slowest
    assert (hitch.end_s - hitch.start_s, hitch.samples) == pytest.approx((0.08, 6))


def test_a_hitch_never_gets_the_samples_of_a_merged_runs(load, write):
    long = write(f"hitch 1 packet 0x15 40.00 ms at 9000.0 ms, 3 samples\n  1.0 {A}\n  20.0 {A}\n  35.0 {A}\n", "a.txt")
    within = f"hitch 1 flip 0x0 10.00 ms at 9005.0 ms, 1 samples\n  1.0 {B}\n"
    apart = f"hitch 2 commit 0x0 20.00 ms at 9500.0 ms, 1 samples\n  1.0 {B}\n"
    found = timeline(load([long, write(within + apart, "b.txt")])).slowest
    assert [(each.label, each.samples) for each in found] == [
        ("packet 0x15 and what overlaps it", 4),
        ("commit 0x0", 1),
    ]


def test_hitches_get_no_samples_of_a_merged_capture_that_ran_all_the_time(run):
    result = run(FOLDER / "worker-q0-t700.txt", FOLDER / "cpu.hitches.txt", "--json")
    assert [(each["start_s"], each["end_s"]) for each in result.json["timeline"]][:2] == [(0, 10), (10, 20)]
    assert "hitches are listed only" in result.err


@pytest.mark.parametrize(("age", "is_named"), [(20, True), (200, True), (2000, False)])
def test_the_last_hitch_may_be_as_old_as_the_run_and_no_older(load, write, said, age, is_named):
    hitches = write("hitch 1 flip 0x0 9.00 ms at 5.0 ms, 1 samples\n  1.0 libDriver.prx+0x1bc4\n", "cpu.hitches.txt")
    write(SMALL["stacks"].replace("samples=10", "samples=10000"), "cpu.collapsed.txt")
    os.utime(hitches, (0, hitches.stat().st_mtime - age))
    assert (BLIT in counts(load(hitches, libs=LIBS))) == is_named
    assert any("3 minutes older" in warning for warning in said) == (age == 200)


def test_module_lines_come_only_from_a_sibling_of_the_same_run(load, write):
    capture = write(CHAINS, "chains.stacks")
    sibling = write(SMALL["stacks"], "cpu.collapsed.txt")
    assert BLIT in counts(load(capture, libs=LIBS))
    write(SMALL["stacks"].replace("0x68e77864", "0x1"), "other.collapsed.txt")
    assert BLIT not in counts(load(capture, libs=LIBS))
    os.remove("other.collapsed.txt")
    os.utime(sibling, (0, capture.stat().st_mtime + 3600))
    assert BLIT not in counts(load(capture, libs=LIBS))
