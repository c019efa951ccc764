"""The page, in a real browser, shows the numbers that the text outputs print."""

import re
from dataclasses import replace

import pytest

import aps5conv
from aps5conv.api import Unit
from tests.support.corpus import LIBS, ROOT, STACKS, THREADS
from tests.support.pages import PROCESSES, in_a_browser, perf_sample, rows, use
from tests.support.runs import BAD, DRAW, GOOD, write_snapshots

pytestmark = in_a_browser
_SUMMARY_ROW = re.compile(r" +([\d.]+(?: \w+)?) +([\d.]+%)  (?: *([\d.]+ m?s)  )?(?: *([\d.]+) ms/frame  )?(.*)")
_DIFF_ROW = re.compile(r" +([+-][\d.]+) ([* ]) +([\d.]+%?) +([\d.]+%?)  (.*)")


def printed(text, row, heading):
    """For `self` and `inclusive`, the rows under that heading."""
    found = {}
    for measure in ("self", "inclusive"):
        lines = re.search(rf"(?m)^{heading.format(measure)}:\n((?: .*\n)*)", text)[1].splitlines()
        found[measure] = [match.groups() for match in map(row.fullmatch, lines) if match]
    return found


def assert_same_as_summary(seen, text):
    """Two static functions may be spelled alike, so rows are compared as lists."""
    shown = {"self": [], "inclusive": []}
    for row in seen["tables"]["function-table"]:
        cells = [cell.replace(",", "") for cell in row["cells"][:-1]]
        half = len(cells) // 2
        if cells[1] != "0":
            shown["self"].append([row["spelling"], *cells[:half]])
        shown["inclusive"].append([row["spelling"], *cells[half:]])
    assert shown["self"]
    for measure, found in printed(text, _SUMMARY_ROW, "hottest by {}").items():
        expected = [[name, share, count, *filter(None, [ms or time])] for count, share, time, ms, name in found]
        assert sorted(shown[measure]) == sorted(expected)


@pytest.fixture
def check(run):
    """Each pair is some steps on the page, and the flags that ask the summary the same question."""

    def check(capture, *pairs):
        assert run(*capture, "--to", "html", "-o", "p.html").status == 0
        steps = [step for own, _ in pairs for step in (*own, ["allRows"])]
        seen = use("p.html", *steps)[1:]
        listed = [each for each, step in zip(seen, steps, strict=True) if step == ["allRows"]]
        for each, (_, flags) in zip(listed, pairs, strict=True):
            assert_same_as_summary(each, run(*capture, *flags, "--top", 0, "--names", "full").out)
        return listed

    return check


def test_a_run_and_a_window_of_it(check):
    _, window = check([BAD], ([], []), ([["drag", 0.55, 0.7]], ["--window", "16.5:22.5"]))
    assert window["text"]["window"].startswith("16.")
    assert "known to within 2.0 s" in window["text"]["time-note"]


def test_one_of_several_runs(check):
    check([GOOD, BAD], ([], []), ([["thread", "bad-1"]], ["--thread", "bad-1"]))


def test_a_window_after_filters(check):
    check([BAD, "--ignore", "MixAudio", "--hide", "Changed"], ([["drag", 0.55, 0.7]], ["--window", "16.5:22.5"]))


@pytest.mark.parametrize("flags", [[], ["--by", "module"], ["--root", "drv_frame"]], ids=" ".join)
def test_stacks_with_recursion(check, flags):
    check([STACKS, "--libs", LIBS, *flags], ([], []))


@pytest.mark.needs("llvm-symbolizer-19")
@pytest.mark.parametrize("flags", [["--inline"], ["--by", "line"]], ids=" ".join)
def test_inlined_functions_and_lines_count_on_their_own_when_asked(check, flags):
    (seen,) = check([BAD, *flags], ([], []))
    assert "bind" in seen["text"]["chosen-heading"]
    assert seen["listings"][0]


def test_flat_threads(check, run):
    whole, _ = check([THREADS, "--libs", LIBS], ([], []), ([["thread", "thread 272"]], ["--thread", 272]))
    threads = [row["cells"] for row in whole["tables"]["thread-table"]]
    lines = [f"  {name}: {count.replace(',', '')} samples, {waits} waiting" for _, count, waits, name in threads]
    assert sorted(lines) == sorted(run(THREADS, "--libs", LIBS).out.splitlines()[-3:])


def test_processes_whose_samples_have_their_own_times(check, write):
    *_, last = check(
        [write(PROCESSES), "--frame-ms", 20],
        ([], []),
        ([["thread", "All of game (10)"]], ["--process", 10]),
        ([["open", "window=80-139"]], ["--window", "4:7"]),
        ([["click", "#thread-table >> text=audio"]], ["--window", "4:7", "--thread", 11]),
    )
    assert last["text"]["window"] == "4.00 to 7.00 s"
    assert "each sample has its own time; the page keeps it to 0.05 s" in last["text"]["time-note"]


def test_a_main_thread_is_not_its_whole_process(run, write):
    samples = [("10/10", "draw"), ("10/11", "mix"), ("10/10", "draw")]
    text = "".join(perf_sample("game", ids, second, leaf) for second, (ids, leaf) in enumerate(samples))
    run(write(text), "--to", "html")
    _, seen = use("in.html", ["click", "#thread-table >> text=game (10)"])
    assert (seen["text"]["shown"], sorted(rows(seen))) == ("2 samples", ["game!draw", "game!main"])


def test_a_window_has_its_own_interval_if_the_samplers_rate_changed(run, write):
    text = ""
    for number, (rounds, so_far) in enumerate([(10_000, 10_000), (1_280, 11_280)], 1):
        run_ids = f"pid=88 run=3600000000000 sequence={number}"
        text += f"# interval startMs={20_000 * (number - 1)} endMs={20_000 * number} "
        text += f"cumulativeRounds={so_far} intervalRounds={rounds} {run_ids}\n"
        text += f'thread 700 created 1 name "worker" samples {rounds} empty 0 failedContext 0\n'
        text += f"  a.dll 0x1100 {rounds} {rounds}\n# complete {run_ids}\n"
    run(write(text), "--to", "html")
    _, *windows = use("in.html", ["open", "window=0-0"], ["open", "window=1-1"])
    assert [rows(seen)["a.dll+0x1100"][1:3] for seen in windows] == [["10,000", "20.00 s"], ["1,280", "20.00 s"]]


def test_a_window_costs_a_short_recording_what_it_cost_while_it_lived(run, write):
    for leaf, pid, samples in (("long", 10, 1000), ("short", 20, 100)):
        write("".join(perf_sample("game", f"{pid}/{pid}", 5 + ms / 1000, leaf) for ms in range(samples)), f"{leaf}.txt")
    run("long.txt", "short.txt", "--frame-ms", 16, "-o", "p.html")
    _, seen = use("p.html", ["open", "window=0-99"])
    assert [float(rows(seen)[name][2]) for name in ("game!long", "game!short")] == pytest.approx([16, 16], rel=0.03)


def test_the_mean_frame_that_a_viewers_file_keeps_is_not_a_windows(run):
    run(BAD, "--to", "firefox", "-o", "saved.json.gz")
    run("saved.json.gz", "-o", "kept.html")
    run("saved.json.gz", "--frame-ms", 20, "-o", "given.html")
    (whole, kept), (_, given) = (use(page, ["open", "window=0-1"]) for page in ("kept.html", "given.html"))
    assert whole["text"]["headline"].startswith("27.0 ms a frame")
    assert (kept["text"]["shown"].endswith("samples"), "ms/frame" in kept["text"]["function-table"]) == (True, False)
    assert given["text"]["shown"].endswith("20.0 ms a frame")


def test_a_window_that_frames_hardly_cover_has_no_milliseconds(run):
    result = run(ROOT / "tests" / "data" / "v1-marks", "--per-frame", "-o", "p.html")
    whole, early, late = use("p.html", ["open", "window=0-2"], ["open", "window=3-3"])
    assert ("cover" in result.warnings[0], "not all of them" in whole["text"]["caveats"]) == (True, True)
    assert (early["text"]["shown"], late["text"]["shown"].endswith("ms a frame")) == ("3,000 samples", True)


def test_halves_round_as_they_do_in_text(check, write):
    check([write("m;a 1\nm;b 3\nm;c 5\nm;d 391\n"), "--frame-ms", 50], ([], []))


def test_weights_with_fractions(check, write):
    check([write("m;a 1.25\nm;b 1234.5\n")], ([], []))


def test_wall_time(check, write):
    check([write("m;a 15\nm;b 1234\n"), "--interval", 2.5], ([], []))


@pytest.mark.parametrize(
    ("unit", "cells"),
    [
        (Unit(name="bytes", of="inuse_space", is_time=False), ["3 GiB", "1.19 MiB", "1.5 KiB", "7 B"]),
        (Unit(name="nanoseconds"), ["3.22 s", "1.2 ms", "1.5 us", "7 ns"]),
    ],
    ids=["bytes", "nanoseconds"],
)
def test_other_units(load, write, unit, cells):
    profile = replace(load(write(f"m;a {3 << 30}\nm;b 1250000\nm;c 1536\nm;d 7\n")), unit=unit)
    (seen,) = use(aps5conv.convert(profile, "html")[0])
    assert [rows(seen)[name][1] for name in "abcd"] == cells
    assert seen["text"]["shown"] == unit.amount(profile.total)


def test_waits_in_a_window(check):
    write_snapshots("snaps", [{"m;work": 90, "m;Sleep": 10}, {"m;work": 30, "m;Sleep": 70}])
    (seen,) = check(["snaps"], ([["drag", 0.9, 0.8], ["box", 0.1, 2]], ["--window", "10:20"]))
    assert seen["text"]["cursor"] == "30 samples (30.0%), self 30: work"
    assert rows(seen)["Sleep"][1] == "70"


@pytest.mark.parametrize(
    ("sides", "heading"),
    [
        ([GOOD, BAD], "change in busy time, {}"),
        ([GOOD / "cpu.collapsed.txt", BAD / "cpu.collapsed.txt"], "change in {} share"),
    ],
    ids=["time", "shares"],
)
def test_a_diff(run, sides, heading):
    text = run("diff", *sides, "--top", 0, "-o", "p.html").out
    _, seen = use("p.html", ["allRows"])
    shown, found = rows(seen), printed(text, _DIFF_ROW, heading)
    assert set(shown) == {name for *_, name in found["inclusive"]}
    for measure, cells in (("self", slice(3)), ("inclusive", slice(3, 6))):
        for change, star, before, after, name in found[measure]:
            assert shown[name][cells] == [change + star.strip(), before, after]
    if "time" in heading:
        assert seen["text"]["headline"] == text.splitlines()[0]
        assert rows(seen, "callers") == {"libAgc.prx!drv_frame": [shown[DRAW][0].rstrip("*"), *shown[DRAW][1:3]]}


@pytest.mark.needs("llvm-symbolizer-19")
def test_a_functions_own_change_in_the_graph_has_that_of_its_inlined_code(run):
    run("diff", GOOD, BAD, "--to", "html")
    _, seen = use("diff.html", ["box", 0.1, 7])
    assert seen["text"]["cursor"].endswith(DRAW)
    assert f", {rows(seen)[DRAW][0].rstrip('*')} its own (" in seen["text"]["cursor"]


def test_a_side_of_a_diff_in_a_window(run):
    run("diff", GOOD, BAD, "--to", "html")
    _, before, window = use("diff.html", ["click", "#sides >> text=Before"], ["drag", 0.55, 0.7, 1])
    for seen, command in ((before, [GOOD]), (window, [BAD, "--window", "16.5:22.5"])):
        count, share, _, ms, _ = printed(run(*command).out, _SUMMARY_ROW, "hottest by {}")["self"][0]
        assert [cell.replace(",", "") for cell in rows(seen)[DRAW][:3]] == [share, count, ms]


def test_callers_and_callees_count_a_sample_once(run, write):
    run(write("m;f;g;f;g 5\nm;f;f;f 3\nm;h;f;k 2\n"), "--to", "html")
    _, seen = use("in.html", ["open", "function=f"])
    counts = {table: {name: cells[1] for name, cells in rows(seen, table).items()} for table in ("callers", "callees")}
    assert counts == {"callers": {"m": "8", "g": "5", "f": "3", "h": "2"}, "callees": {"g": "5", "f": "3", "k": "2"}}


def test_modules_are_as_doctor_has_them(run):
    run(BAD, "--to", "html")
    (seen,) = use("bad-1.html")
    shown = {row["cells"][3]: row["cells"] for row in seen["tables"]["module-table"]}
    for module in run("doctor", BAD, "--json").json["modules"]:
        own, _, named, _, status, advice = shown[module["name"]]
        assert (own, named) == (f"{100 * module['self'] / 7624:.1f}%", f"{module['named_percent']:.1f}%")
        assert (status.startswith(module["status"]), advice) == (True, module["next"] or "")
