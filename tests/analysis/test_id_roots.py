"""Roots that name a process or a thread by an id, which is another in each run."""

import pytest

import aps5conv

THREADS = {
    "py-spy": "thread ({tid})",
    "py-spy with a name": "thread (0x{tid:X}): Thread-{tid} (worker)",
    "py-spy with subprocesses": 'process {pid}:"python a.py";process {tid}:"";thread ({tid}): MainThread',
    "py-spy with spawn": 'process {pid}:"python -c import a; a.run({tid})";thread ({tid})',
    "Python": "tid:{tid}",
    "Austin": "P{pid};T0:{tid}",
    "older Austin": "P{pid};T{tid}",
    "async-profiler": "[C2 CompilerThread0 tid={tid}]",
    "async-profiler without a name": "[tid={tid}]",
    "stackcollapse-perf.pl": "my-app-{pid}/{tid}",
    "stackcollapse-perf.pl without the process": "app-?/{tid}",
    "our own": "app ({pid});thread-{tid}",
}
ROOTS = THREADS | {"py-spy without threads": 'process {tid}:"python a.py"'}


def recording(roots, pid, draw=500):
    main, loader = roots.format(pid=pid, tid=pid), roots.format(pid=pid, tid=pid + 1)
    return f"{main};main;draw {draw}\n{loader};load {1000 - draw}\n"


@pytest.fixture
def rows(write):
    """Inclusive samples before and after, by spelling."""

    def rows(before, after, **options):
        changes = aps5conv.diff(write(before, "a.txt"), write(after, "b.txt"), **options).changes("inclusive")
        return {change.function.spelling: (change.before, change.after) for change in changes}

    return rows


@pytest.mark.parametrize("roots", ROOTS.values(), ids=ROOTS)
def test_only_functions_are_compared(rows, roots):
    found = rows(recording(roots, 4100), recording(roots, 4200, draw=700))
    assert found == {"main": (500, 700), "draw": (500, 700), "load": (500, 300)}


@pytest.mark.parametrize("options", [(), ("--by", "module"), ("--by", "address"), ("--by", "line"), ("--hide", "main")])
def test_the_gate_passes_another_run_of_the_same_program(run, write, options):
    sides = [write(recording("tid:{tid}", pid), f"{pid}.txt") for pid in (4100, 4200)]
    assert run("diff", *sides, "--fail-above", 1, *options).status == 0


def test_the_gate_names_the_function_that_rose(run, write):
    assert run(write(recording("tid:{tid}", 4100)), "-o", "saved.pb.gz").status == 0
    result = run("diff", "saved.pb.gz", write(recording("tid:{tid}", 4200, draw=700)), "--fail-above", 1)
    assert (result.status, "draw rose by 20.0" in result.err, "left out" in result.err) == (1, True, True)


def test_every_format_shows_the_diff(run, write):
    sides = [write(f"tid:{tid};main (a.py:3) 5\ntid:{tid} 1\n", f"{tid}.txt") for tid in (4100, 4200)]
    for to in ("summary", "json", "markdown", "flamegraph", "html"):
        result = run("diff", *sides, "--frame-ms", 20, "--to", to, "-o", "-")
        assert (result.status, "tid:4" in result.out) == (0, False)


def test_threads_of_one_run_are_still_compared(rows):
    before, after = recording("tid:{tid}", 7), recording("tid:{tid}", 7, draw=700)
    assert rows(before, after)["tid:7"] == (500, 700)
    assert rows(before, f"{after}tid:9;load 1\n")["tid:9"] == (0, 1)


def test_a_root_that_both_sides_have_keeps_all_its_samples(rows):
    found = rows("P7;T0:7;f 1\nP7;T0:8;g 2\n", "P7;T0:7;f 3\nP7;T0:9;g 4\n")
    assert found == {"P7": (3, 7), "T0:7": (1, 3), "f": (1, 3), "g": (2, 4)}


def test_one_side_may_have_none(rows):
    assert rows("main;draw 5\nload 2\n", "tid:7;main;draw 6\nload 3\n") == {
        "main": (5, 6),
        "draw": (5, 6),
        "load": (2, 3),
    }


def test_a_filter_still_picks_a_thread(rows):
    before, after = (f"thread ({tid}): Main;f 5\nthread ({tid + 1}): Loader;g 2\n" for tid in (10, 20))
    assert rows(before, after, focus="Loader") == {"g": (2, 2)}


def test_a_sample_without_other_frames_still_counts(rows):
    assert rows("tid:7;f 5\ntid:7 1\n", "tid:9;f 5\ntid:9 2\n") == {"f": (5, 5), "[truncated]": (1, 2)}


@pytest.mark.parametrize("form", ["{} 5\n", "{};f 5\n", "main;{};f 5\n", "tid:7;{};f 5\n"])
@pytest.mark.parametrize("name", ["stage-{}", "shard-{}/4", "P{}", "T{}00", "draw ({})"])
def test_a_function_or_a_span_with_a_number_stays(rows, form, name):
    old, new = name.format(1), name.format(2)
    found = rows(form.format(old), form.format(new))
    assert (found[old], found[new]) == ((5, 0), (0, 5))


@pytest.mark.parametrize("roots", THREADS.values(), ids=THREADS)
def test_several_threads_share_one_frame_with_a_warning(run, write, roots):
    capture = write(recording(roots, 4100))
    assert run(capture).warnings == []
    assert "read as one" in run(capture, "--frame-ms", 20).warnings[0]
    assert run(write(recording(roots, 4100, draw=999)), "--frame-ms", 20).warnings == []


def test_a_thread_that_gets_its_name_late_is_one_thread(run, write):
    assert run(write("thread (7);start 1\nthread (7): MainThread;draw 9\n"), "--frame-ms", 20).warnings == []
