"""A diff in milliseconds a frame, and its gate."""

import random
from xml.etree import ElementTree

import pytest

import aps5conv
from aps5conv.hooks import Registry
from aps5conv.reports.spread import student_tail
from tests.support.runs import summary_lines, write_snapshots

QUIET = {"on_message": lambda level, text: None}
SAMPLES = 7000


def capture(ms_by_stack):
    """The text of a capture of these milliseconds a frame, and its frame time."""
    frame = sum(ms_by_stack.values())
    return "".join(f"{stack} {round(SAMPLES * ms / frame)}\n" for stack, ms in ms_by_stack.items()), frame


@pytest.fixture
def diff(run, write):
    def diff(before, after, *options):
        (old, old_ms), (new, new_ms) = capture(before), capture(after)
        times = ["--before-frame-ms", old_ms, "--after-frame-ms", new_ms]
        return run("diff", write(old, "a.txt"), write(new, "b.txt"), *times, *options)

    return diff


@pytest.fixture
def compared(write):
    """The TimeComparison of the same."""

    def compared(before, after, **options):
        (old, old_ms), (new, new_ms) = capture(before), capture(after)
        sides = write(old, "a.txt"), write(new, "b.txt")
        return aps5conv.diff(*sides, before_frame_ms=old_ms, after_frame_ms=new_ms, **QUIET, **options).time

    return compared


@pytest.mark.parametrize(
    ("t", "freedom", "tail"),
    [(6.314, 1, 0.05), (4.303, 2, 0.025), (3.365, 5, 0.01), (4.144, 10, 0.001), (2.326, 999, 0.01)],
)
def test_students_tail_is_that_of_the_printed_tables(t, freedom, tail):
    assert student_tail(t, freedom) == pytest.approx(tail, rel=0.002)


def simulated_run(rng, folder, write, slower_by=0.0):
    """The whole machine drifts by 3% from run to run, and each function by another 3%."""
    drift = rng.gauss(1, 0.03)
    ms = {f"main;group{rank % 3};f{rank}": 6 / rank * drift * rng.gauss(1, 0.03) for rank in range(1, 16)}
    ms["main;group2;f2"] += slower_by
    ms["main;Sleep"] = max(0.1, 21 - sum(ms.values()))
    frame = sum(ms.values())
    counts = {
        stack: round(rng.gauss(SAMPLES * each / frame, (SAMPLES * each / frame) ** 0.5)) for stack, each in ms.items()
    }
    write(summary_lines([frame], seconds=30), f"{folder}/aps5-summary.jsonl")
    return write("".join(f"{stack} {count}\n" for stack, count in counts.items()), f"{folder}/cpu.collapsed.txt").parent


@pytest.mark.parametrize("repeats", [1, 2, 3])
def test_false_alarms_are_rare_and_a_real_rise_is_found(write, repeats):
    rng, plugins = random.Random(repeats), Registry()

    def fails(limit, slower_by):
        before = [simulated_run(rng, f"a{n}", write) for n in range(repeats)]
        after = [simulated_run(rng, f"b{n}", write, slower_by) for n in range(repeats)]
        time = aps5conv.diff(before, after, runs=True, plugins=plugins, **QUIET).time
        return any(rise.shift.significant for rise in time.rises(limit))

    assert sum(fails(0, 0.0) for _ in range(120)) / 120 < 0.05
    assert sum(fails(1, 1.5) for _ in range(20)) >= 19


def test_repeats_that_disagree_widen_the_noise(run, write):
    for name, ms in {
        "a1": 10,
        "a2": 10.1,
        "a3": 9.9,
        "b1": 13,
        "b2": 13.1,
        "b3": 12.9,
        "c1": 7,
        "c2": 19,
        "c3": 13,
    }.items():
        write(summary_lines([ms + 5]), f"{name}/aps5-summary.jsonl")
        write(capture({"main;f": ms, "main;g": 5})[0], f"{name}/cpu.collapsed.txt")
    assert run("diff", "a?", "b?", "--runs", "--fail-above", "1ms").status == 1
    result = run("diff", "a?", "c?", "--runs", "--fail-above", "1ms")
    assert (result.status, "within the noise" in result.err, "could not be judged" in result.out) == (0, True, False)
    assert [run("diff", "a?", after, "--runs", "--fail-above", 0.5).status for after in ("c2", "c?")] == [1, 0]


def test_waiting_is_shown_apart_and_never_fails(diff):
    result = diff({"main;f": 10, "main;pace;Sleep": 6}, {"main;f": 4, "main;pace;Sleep": 12}, "--fail-above", "0ms")
    assert (result.status, result.out.splitlines()[0]) == (0, "16.0 to 16.0 ms a frame; f -6.0 ms")
    assert result.out.partition("which is not judged")[2].split()[4:8] == ["+6.00", "6.00", "12.00", "Sleep"]


def test_a_wait_is_never_significant(compared):
    time = compared({"main;f": 10, "main;Sleep": 4}, {"main;f": 10, "main;Sleep": 18})
    (main,) = (shift for shift in time.shifts("inclusive") if shift.function.name == "main")
    assert (main.waiting.ms, main.waiting.significant) == (pytest.approx(14), False)


def test_hidden_frames_leave_their_callers_time_as_idle_as_it_was(compared):
    side = {"main": 7, "main;Sleep": 2, "main;ntdll.dll+0x10": 5}
    time = compared(side, side, hide="Sleep|ntdll")
    assert (time.busy.after, time.waiting.after, time.undecided.after) == pytest.approx((7, 2, 5))


def test_system_code_that_one_side_cannot_name_is_judged_on_neither(compared):
    time = compared({"g.exe!f": 10, "ntdll.dll!RtlAllocateHeap": 4}, {"g.exe!f": 10, "ntdll.dll+0x10": 4})
    assert (time.busy.before, time.undecided.before) == pytest.approx((10, 4))
    assert (time.busy.after, time.undecided.after) == pytest.approx((10, 4))


@pytest.mark.parametrize(("top", "shown"), [(1, "a"), (2, "ab"), (3, "acb"), (4, "acdb"), (0, "acdeb")])
def test_the_top_rows_are_the_largest_changes_either_way(compared, top, shown):
    time = compared(dict.fromkeys("edcba", 7), {"e": 7, "d": 9, "c": 9, "b": 4, "a": 11})
    assert "".join(shift.function.name for shift in time.shifts("self", top)) == shown


def test_rises_are_listed_from_the_cause_outwards(compared):
    before = {"main;physics;step": 2, "main;physics": 2, "main;draw": 3}
    time = compared(before, {"main;physics;step": 5, "main;physics": 2.5, "main;draw": 2})
    assert [(rise.what, round(rise.shift.ms, 1)) for rise in time.rises(1)] == [
        ("step (self)", 3.0),
        ("physics (inclusive)", 3.5),
        ("step (inclusive)", 3.0),
        ("main (inclusive)", 2.5),
        ("busy time", 2.5),
    ]


def test_a_rise_spread_over_many_functions_goes_to_their_caller(diff):
    before = {"main;other": 8} | {f"main;physics;step{index}": 0.02 for index in range(100)}
    after = {"main;other": 8} | {f"main;physics;step{index}": 0.04 for index in range(100)}
    result = diff(before, after, "--fail-above", "1ms")
    assert (result.status, result.out.splitlines()[0]) == (
        1,
        "10.0 to 12.0 ms a frame; physics and its callees +2.0 ms",
    )


def test_library_code_is_charged_to_each_caller_apart(diff):
    before = {
        "g.exe!main;g.exe!load;msvcrt.dll!memcpy": 5,
        "g.exe!main;g.exe!draw;g.exe!std::copy<int>(int);g.exe!memmove": 1,
    }
    after = {
        "g.exe!main;g.exe!load;msvcrt.dll!memcpy": 5,
        "g.exe!main;g.exe!draw;g.exe!std::copy<int>(int);g.exe!memmove": 4,
    }
    assert diff(before, after).out.splitlines()[0].endswith("; std::copy from draw +3.0 ms")


def test_the_thread_fails_though_no_function_does(diff):
    result = diff(
        {f"f{index}": 0.5 for index in range(20)}, {f"f{index}": 0.9 for index in range(20)}, "--fail-above", "1ms"
    )
    assert (result.status, "busy time rose by 8.0 ms" in result.err) == (1, True)


def test_bisect_skips_what_cannot_be_read_or_judged(run, write, diff):
    hidden = {"main;f": 10, "main;ntdll.dll+0x10": 1}, {"main;f": 10, "main;ntdll.dll+0x10": 9}
    assert diff(*hidden, "--fail-above", "1ms", "--bisect").status == 125
    result = diff(*hidden, "--fail-above", "1ms")
    assert (result.status, "cannot judge" in result.warnings[-1]) == (0, True)
    assert run("diff", "a.txt", "missing.txt", "--bisect", "--fail-above", 2).status == 125
    assert run("diff", "a.txt", "b.txt", "--bisect", "--fail-above", "1ms").status == 125
    assert run("diff", "a.txt", "b.txt", "--fail-above", "1ms").failed_with("no frame-time file")
    assert run("diff", "a.txt", "b.txt", "--bisect", "--fail-above", "1s").failed_with("1ms")
    assert run("diff", "a.txt", "a.txt", "--bisect", "--fail-above", 2, "--strict").status == 125


def test_workers_that_wait_do_not_explain_a_slower_frame(run, write):
    def with_workers(own, in_ntdll, name):
        workers = "".join(f"thread {id};work;pthread_cond_wait 4000\n" for id in (2, 3, 4))
        return write(f"thread 1;main;f {own}\nthread 1;main;ntdll.dll+0x10 {in_ntdll}\n{workers}", name)

    sides = with_workers(3000, 1000, "a.txt"), with_workers(1500, 2500, "b.txt")
    result = run("diff", *sides, "--before-frame-ms", 20, "--after-frame-ms", 40, "--fail-above", "1ms", "--bisect")
    assert (result.status, "in unnamed system code" in result.warnings[-1]) == (125, True)


@pytest.mark.parametrize(
    ("slower", "option"), [("main;draw", "--focus=mix"), ("main;draw", "--ignore=draw"), ("main;Sleep", "--busy")]
)
def test_time_that_a_filter_left_out_puts_nothing_in_doubt(diff, slower, option):
    before = {"main;mix": 5, "main;draw": 5, "main;Sleep": 5}
    assert diff(before, before | {slower: 25}, option, "--fail-above", "1ms", "--bisect").status == 0


def test_without_frame_times_it_says_once_that_shares_mislead(run, write):
    result = run("diff", write("a 1\n"), "in.txt", "--to", "summary,markdown,json")
    assert (result.out + result.err).count("mislead") == 1
    assert "in.txt has no frame times" in run("diff", write("a 1\n", "b.txt"), "in.txt", "--before-frame-ms", 9).err


def test_two_runs_cannot_share_one_runs_frames(run, write):
    write(summary_lines([16]) + summary_lines([33], commit="def"), "aps5-summary.jsonl")
    captures = write("f 100\n", "old.txt"), write("f 90\n", "new.txt")
    assert run("diff", *captures, "--per-frame").failed_with("frames of one run", "--before-frame-ms")
    assert run("diff", "old.txt", "*.txt", "--per-frame", "--runs").failed_with("frames of one run")
    assert run("diff", *captures, "--per-frame", "--before-frame-ms", 16).out.startswith("16.0 to 33.0 ms")


def test_sides_that_may_be_two_runs_with_one_runs_frames_are_skipped_by_bisect(run, write):
    write(summary_lines([16]), "aps5-summary.jsonl")
    result = run("diff", write("f 100\n", "old.txt"), write("f 90\n", "new.txt"), "--fail-above", "1ms", "--bisect")
    assert (result.status, "cannot judge this for sure: both sides have the frames" in result.err) == (125, True)


def test_the_flame_graph_shows_what_vanished(run, write):
    before = write("main;render 2000\nmain;audio 1200\nmain;shadow 800\n", "a.txt")
    run("diff", before, write("main;render 2500\nmain;audio 1500\n", "b.txt"), "--to", "flamegraph")
    boxes = {box[0].text.split("\n")[0]: box for box in ElementTree.parse("diff.svg").find(".//*[@id='boxes']")}
    red, _, blue = bytes.fromhex(boxes["shadow"][1].get("fill")[1:])
    assert (blue > red, boxes["shadow"].get("data-real"), "gone" in boxes["shadow"][0].text) == (True, "0", True)
    assert boxes["all"][0].text == "all\n4,000 samples"
    assert boxes["shadow"].get("data-span") == "4000 800"  # After the others, and as wide as it was.


def test_slower_frames_with_too_few_samples_are_not_called_good(run, write):
    times = ["--before-frame-ms", 20, "--after-frame-ms", 40, "--fail-above", "1ms", "--bisect"]
    assert run("diff", write("main;f 5\nmain;g 3\n"), "in.txt", *times).status == 125


def test_the_verdict_names_a_wait_that_is_all_of_the_change(diff):
    result = diff({"g.exe!main": 10, "g.exe!fence;Sleep": 1}, {"g.exe!main": 10, "g.exe!fence;g.exe!usleep": 21})
    assert result.out.splitlines()[0].endswith("beyond noise; waiting in fence +21.0 ms")


def test_one_frame_time_for_both_sides_leaves_the_json_judged_by_share(run, write):
    sides = write("a 5000\nb 5000\n", "a.txt"), write("a 5300\nb 4700\n", "b.txt")
    plain, timed = (run("diff", *sides, *flags, "--json").json for flags in ([], ["--frame-ms", 16]))
    assert [{key: row[key] for key in plain["self"][0]} for row in timed["self"]] == plain["self"]
    assert (timed["method"], timed["self"][0]["ms_per_frame"]) == (plain["method"], pytest.approx(0.48))


def test_a_repeat_without_samples_is_no_run(run, write):
    for name, draw in {"a1": 1000, "a2": 1000, "b1": 1500, "b2": 1500}.items():
        write(f"main;draw {draw}\nmain;Sleep {2000 - draw}\n", f"{name}.txt")
    write("# samples=0\n", "b3.txt")
    result = run("diff", "a?.txt", "b?.txt", "--runs", "--frame-ms", 20, "--fail-above", "1ms")
    assert (result.status, "rose by 5.0 ms" in result.err, "b3: there are no" in result.warnings[0]) == (1, True, True)


def test_profiles_that_were_saved_with_different_frames_are_repeats(run, load, write):
    for ms in (20, 22):
        run(write("draw 500\nSleep 500\n"), "--frame-ms", ms, "-o", f"{ms}.pb.gz")
    assert [row.ms_per_frame for row in load(["20.pb.gz", "22.pb.gz"]).hottest()] == pytest.approx([10.5, 10.5])


def test_two_windows_of_a_run_do_not_add_up(run, load, write):
    write_snapshots("snaps", [{"draw": 1000}] * 6)
    write(summary_lines([20] * 6), "aps5-summary.jsonl")
    for name, window in {"early": ":30", "late": "20:"}.items():
        run("snaps", "--per-frame", "--window", window, "-o", f"{name}.pb.gz")
    assert load(["early.pb.gz", "late.pb.gz"]).hottest()[0].ms_per_frame == pytest.approx(20)


def test_a_window_of_saved_repeats_leaves_out_those_that_had_ended(load, said):
    write_snapshots("long", [{"draw": 1000}] * 4)
    write_snapshots("short", [{"draw": 1000}] * 2)
    aps5conv.convert(["long", "short"], out="both.pb.gz", runs=True, **QUIET)
    assert load("both.pb.gz", window=(20, 40), frame_ms=20).hottest()[0].ms_per_frame == pytest.approx(20)
    assert "short: there are no samples" in said[0]


REST = {"main;draw": 6, "main;mix": 2}


@pytest.mark.parametrize(
    ("moved", "status"),
    [
        ({"main;simulate": 3}, 0),
        ({"main;broad": 1.5, "main;narrow": 1.5}, 0),
        ({"main": 3}, 0),
        ({"main;simulate": 5}, 1),
        ({"main;simulate": 3, "main;fog": 3}, 1),
        ({"main;draw": 9}, 1),
        ({"main;simulate": 3, "main;fog": 3, "main;draw": 3}, 1),
        ({"main;simulate": 3, "main;fog;mix": 3, "main;draw": 3}, 1),
    ],
    ids=[
        "renamed",
        "split",
        "inlined",
        "renamed and slower",
        "renamed, and another is new",
        "another is slower",
        "a fall hides a new one",
        "a fall hides a new caller",
    ],
)
def test_code_that_only_moved_passes_the_gate(diff, moved, status):
    result = diff(REST | {"main;physics": 3}, REST | moved, "--fail-above", "1ms", "--bisect")
    assert (result.status, "to have moved" in result.err) == (status, not status)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param({"x": 5}, {"x": 5, "KERNELBASE.dll!SleepEx": 5}, id="the frames got slower"),
        pytest.param({"x": 8}, {"x": 4, "KERNELBASE.dll!SleepEx": 4}, id="another function fell"),
        pytest.param(dict.fromkeys("abcd", 3), dict.fromkeys("abcd", 2.25) | {"h": 3}, id="more came than went"),
    ],
)
def test_what_may_hide_new_work_keeps_a_rename_from_passing(diff, before, after):
    assert diff(before | {"old": 4}, before | {"new": 4}, "--fail-above", "1ms").status == 0
    assert diff(before | {"old": 4}, after | {"new": 4}, "--fail-above", "1ms").status == 1


def test_a_rename_is_not_blamed_for_another_functions_rise(diff):
    result = diff(REST | {"main;physics": 3}, REST | {"main;simulate": 3, "main;mix": 4}, "--fail-above", "1ms")
    assert (result.status, "mix (self) rose by 2.0" in result.err) == (1, True)


def test_stacks_that_grow_too_deep_cost_nothing_more(diff):
    result = diff(REST | {"main;f;f": 3}, REST | {"[truncated];f;f": 3}, "--fail-above", "1ms")
    assert (result.status, "[truncated]" in result.out.splitlines()[0]) == (0, False)


def test_the_verdict_tells_namesakes_apart(diff):
    result = diff(REST | {"main;a.dll!step": 3}, REST | {"main;b.dll!step": 3})
    assert {"a.dll!step -3.0 ms", "b.dll!step +3.0 ms"} < set(result.out.splitlines()[0].split("; "))


def test_waiting_that_slows_the_frames_is_said(diff):
    result = diff(REST, REST | {"main;mix": 1, "main;load;g.exe!nanosleep": 5}, "--fail-above", "1ms")
    assert result.out.startswith("8.0 to 12.0 ms a frame; waiting in load +5.0 ms; mix -1.0 ms")
    assert (result.status, "by waiting in load" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("callees", "cause"),
    [
        ("g.exe!pow;g.exe!exp2l", "pow from step"),
        ("g.exe!clock_gettime;ntdll.dll!RtlQueryPerformanceCounter;?+0x7f0000001000", "clock_gettime from step"),
        ("g.exe!std::_Function_handler<void (), Job>::_M_invoke()", "std::_Function_handler::_M_invoke"),
    ],
)
def test_which_code_is_the_librarys(diff, callees, cause):
    result = diff(REST | {f"g.exe!step;{callees}": 1}, REST | {f"g.exe!step;{callees}": 4}, "--fail-above", "1ms")
    assert result.out.splitlines()[0].endswith(f"; {cause} +3.0 ms")
    if "pow" in cause:
        assert "the library calls of g.exe!step rose most" in result.err


def test_waiting_is_not_blamed_where_it_only_follows(diff, run, write):
    missed_vsync = diff({"draw": 14, "pace;nanosleep": 2}, {"draw": 18, "pace;nanosleep": 14})
    assert missed_vsync.out.splitlines()[0] == "16.0 to 32.0 ms a frame; draw +4.0 ms"
    for name, (works, loads) in {"a.txt": (4000, 0), "b.txt": (2000, 2000)}.items():
        write(f"thread 1;f {works}\nthread 1;load;nanosleep {loads}\nthread 2;idle;nanosleep 4000\n", name)
    result = run("diff", "a.txt", "b.txt", "--before-frame-ms", 10, "--after-frame-ms", 20, "--fail-above", "1ms")
    assert "by waiting" not in result.err
    assert (result.status, "only busy time, and frames take 10.0 ms more" in result.err) == (0, True)
