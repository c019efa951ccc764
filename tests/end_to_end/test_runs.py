"""Real runs before and after a regression, against the game's own stopwatch."""

import json
import os
import re
import shutil
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

import aps5conv
from tests.support import viewers
from tests.support.corpus import ROOT, installed_file
from tests.support.runs import BAD, COMPACT, DRAW, GOOD, RUN_LIBS, RUNS, stopwatch

FIREFOX = "npm:@firefox-devtools/profiler-cli"


@pytest.fixture(params=["without", pytest.param("with", marks=pytest.mark.needs("wine"))])
def system_dlls(request):
    if request.param == "without":
        return ["--no-system-dlls"]
    if not (ntdll := installed_file("ntdll.dll")):
        pytest.skip("the installed Wine is not the build that was sampled")
    return ["--system-root", ntdll.parent]


def assert_like_the_stopwatch(rows, key, truth):
    for part, ms in truth.items():
        if part != "frame":
            found = sum(row[key] for row in rows if row["symbol"].partition("!")[2].startswith(part))
            assert found == pytest.approx(ms, abs=1), part


def test_the_verdict_comes_first(run):
    verdict = run("diff", GOOD, BAD).out.splitlines()[0]
    assert re.match(
        r"17\.8 to 27\.0 ms a frame; Agc::Draw \+7\.\d ms; Agc::CompactCache stalls from second 16 ", verdict
    )
    assert re.search(r" from Agc::Changed \+2\.\d ms$", verdict)


@pytest.mark.parametrize("name", RUNS)
def test_each_run_agrees_with_its_stopwatch(run, name):
    found = run(RUNS[name], *RUN_LIBS, "--json").json
    assert found["frame_ms"] == pytest.approx(stopwatch(name)["frame"], abs=0.01)
    assert_like_the_stopwatch(found["inclusive"], "ms_per_frame", stopwatch(name))


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_diff_agrees_with_the_stopwatch(run, repeats, system_dlls):
    names = {
        side: [f"{build}-{n + 1}" for n in range(repeats)] for side, build in (("before", "good"), ("after", "bad"))
    }
    for name in names["before"] + names["after"]:
        shutil.copytree(RUNS[name], name, copy_function=shutil.copyfile)
    found = run("diff", "good-*", "bad-*", "--runs", *RUN_LIBS, *system_dlls, "--json").json
    jsonschema.validate(found, json.loads((ROOT / "schemas" / "diff.schema.json").read_bytes()))
    for side, runs in names.items():
        assert found[side]["frame_ms"] == pytest.approx(stopwatch(*runs)["frame"], abs=0.01)
        assert_like_the_stopwatch(found["inclusive"], f"{side}_ms_per_frame", stopwatch(*runs))
    assert [cause["symbol"] for cause in found["causes"]] == [DRAW, COMPACT, "libAgc.prx!Agc::Changed(int)"]
    assert sum(cause["ms_per_frame"] for cause in found["causes"]) == pytest.approx(
        found["busy"]["ms_per_frame"], abs=1
    )
    assert ("assumed" in found["method"]) == (repeats == 1)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("good-1", "bad-1", 1),
        ("fast-1", "good-1", 1),
        ("good-1", "fast-1", 0),
        ("bad-1", "good-1", 0),
        ("good-3", "good-1", 0),
        ("good-1", "good-3", 0),
        ("bad-2", "bad-1", 0),
    ],
)
def test_the_gate(run, system_dlls, before, after, status):
    result = run("diff", RUNS[before], RUNS[after], *RUN_LIBS, *system_dlls, "--fail-above", "1ms", "--bisect")
    assert result.status == status, result.err
    assert (f"aps5conv: --fail-above 1ms: {DRAW} (self) rose by" in result.err) == bool(status)
    assert "with one run a side" in result.out


@pytest.mark.parametrize("option", ["--hide=dll", "--by=module", "--busy"])
def test_hiding_system_code_does_not_turn_waits_into_work(run, option):
    arguments = [GOOD, RUNS["fast-1"], *RUN_LIBS, "--no-system-dlls", option, "--fail-above", "1ms"]
    assert run("diff", *arguments).status == 0


def test_a_saved_run_judges_and_tells_time_as_the_run_does(run):
    for folder in (GOOD, BAD):
        run(folder, "--to", "pprof")
    for arguments in (["diff", GOOD, BAD], [BAD, "--window", "16:24"], [BAD, "--busy"]):
        saved = [f"{each.name}.pb.gz" if each in (GOOD, BAD) else each for each in arguments]
        text = run(*saved).out.replace(".pb.gz", "")
        assert text == run(*arguments).out
    assert run("bad-1.pb.gz", "--to", "timeline").out == run(BAD, "--to", "timeline").out


def test_the_markdown_is_a_short_comment(run):
    text = run("diff", GOOD, BAD, "--to", "markdown").out
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert html.startswith("<h3>17.8 to 27.0 ms a frame; <code>Agc::Draw</code>")
    assert [commit in text for commit in ("6980e1d0", "6980b33a")] == [True, True]
    assert (html.count("<strong>"), "MixAudio" in text, "unsigned int" in text) == (3, False, False)


def test_the_flame_graph_blames_the_culprit_and_not_its_wrappers(run):
    run("diff", GOOD, BAD, "--to", "flamegraph")
    redness = {}
    for box in ElementTree.parse("diff.svg").find(".//*[@id='boxes']"):
        red, _, blue = bytes.fromhex(box[1].get("fill")[1:])
        redness[box[0].text.split("\n")[0]] = red - blue
    assert max(redness, key=redness.get) == DRAW
    assert redness["libAgc.prx!Agc::Changed(int)"] > 50
    assert [abs(redness[name]) < 10 for name in ("app.exe!main", "libAgc.prx!drv_frame")] == [True, True]


def test_the_timeline_puts_the_stall_at_second_16(run):
    found = run(BAD / "watched", "--json").json
    jsonschema.validate(found, json.loads((ROOT / "schemas" / "summary.schema.json").read_bytes()))
    assert sum(stretch["samples"] for stretch in found["timeline"]) == found["samples"] == 7624
    first = next(each for each in found["timeline"] if COMPACT in [row["symbol"] for row in each["self"]])
    assert (first["start_s"], first["end_s"]) == (14.5, 16.5)
    assert found["onsets"] == [{"symbol": COMPACT, "kind": None, "earliest_s": 14.5, "latest_s": 16.5, "end_s": None}]
    # The watch began about 0.4 s before the game.
    (stall,) = run(BAD, "--json").json["onsets"]
    assert (stall["kind"], stall["earliest_s"]) == ("stall", pytest.approx(16.4, abs=0.2))
    assert run(GOOD, "--json").json["onsets"] == []


def test_percentiles_from_intervals_are_near_those_of_every_frame(run):
    exact = run(BAD, "--json").json["frames"]
    estimated = run(BAD, "--frame-times", BAD / "aps5-summary.jsonl", "--json").json["frames"]
    assert (exact["percentiles_are_exact"], estimated["percentiles_are_exact"]) == (True, False)
    assert (exact["median_ms"], exact["p99_ms"]) == (
        21.23,
        244.038,
    )  # The 564th and the 1116th of the bench file's 1127.
    assert [estimated[key] for key in ("median_ms", "p99_ms")] == pytest.approx([21.23, 244.038], rel=0.05)


def test_who_waits(run, system_dlls):
    row = next(line for line in run(GOOD, "--to", "waits", *system_dlls).out.splitlines() if "WaitVblank" in line)
    assert float(row.split()[2]) == pytest.approx(stopwatch("good-1")["WaitVblank"], abs=1)
    assert ("!Sleep" in row) == (system_dlls != ["--no-system-dlls"])


def test_snapshot_folders_find_their_binaries_and_differ_in_their_labels(run):
    found = run("diff", GOOD / "watched", BAD / "watched", "--per-frame", "--json").json
    assert (found["before"]["title"], found["after"]["title"]) == ("good-1/watched", "bad-1/watched")
    assert found["self"][0]["symbol"] == DRAW
    threads = run(GOOD / "watched", BAD / "watched", "--json").json["threads"]
    assert [thread["name"] for thread in threads] == ["good-1/watched", "bad-1/watched"]


def test_merged_runs_give_the_mean_of_their_frames_and_not_the_sum(run):
    found = run(GOOD, RUNS["good-2"], *RUN_LIBS, "--json").json
    assert_like_the_stopwatch(found["inclusive"], "ms_per_frame", stopwatch("good-1", "good-2"))


@pytest.mark.needs(FIREFOX)
def test_the_firefox_profiler_shows_the_runs_length_frames_and_hitches(load):
    with viewers.firefox_session(aps5conv.convert(load(BAD), "firefox")[0]) as ask:
        length = ask("profile", "info")["context"]["rootRange"]
        assert (length["end"] - length["start"]) / 1000 == pytest.approx(30.4, abs=0.3)
        markers = {each["markerName"]: each["count"] for each in ask("thread", "markers", "--thread", "t-0")["byType"]}
        assert markers["Frame"] == pytest.approx(1127, abs=1)
        assert markers["Hitch"] >= 15  # A stall each second from 16 to 30.

        def samples_in_compact_cache():
            functions = ask("thread", "functions", "--thread", "t-0", "--limit", "0")["functions"]
            return sum(function["selfSamples"] for function in functions if "CompactCache" in function["name"])

        assert samples_in_compact_cache() > 900
        ask("zoom", "push", "0,14")
        assert samples_in_compact_cache() == 0


@pytest.mark.needs("chromium", "npm:playwright-core", "npm:speedscope")
def test_speedscope_has_time_order_and_a_mean_frame(load):
    document = json.loads(aps5conv.convert(load(BAD), "speedscope")[0].read_bytes())
    schema = viewers.NODE_MODULES / "speedscope/dist/release/file-format-schema.json"
    jsonschema.validate(document, json.loads(schema.read_bytes()))
    in_order, one_frame = document["profiles"]
    names = [document["shared"]["frames"][stack[-1]]["name"] for stack in in_order["samples"]]
    assert 13_500 < sum(in_order["weights"][: names.index("Agc::CompactCache()")]) < 17_000
    assert (in_order["endValue"], one_frame["endValue"]) == pytest.approx((30_400, 26.959), rel=0.01)


@pytest.mark.needs("pprof")
def test_pprof_has_milliseconds_a_frame(load):
    listing = viewers.run_pprof(aps5conv.convert(load(BAD), "pprof")[0], "-top", "-sample_index=per_frame", "-unit=ms")
    draw = re.search(r"([\d.]+)ms .* Agc::Draw", listing)
    assert "26.96ms total" in listing
    assert float(draw[1]) == pytest.approx(stopwatch("bad-1")["Agc::Draw(unsigned int)"], abs=1)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def make_older(path, seconds):
    then = os.path.getmtime(path) - seconds
    os.utime(path, (then, then))


def first_lines(path, count):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:count]))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda run: cut(run / "cpu.collapsed.txt", 3000),
        lambda run: first_lines(run / "cpu.collapsed.txt", 30),
        lambda run: first_lines(run / "aps5-summary.jsonl", 2),
        lambda run: cut(run / "aps5-summary.jsonl", 4000),
        lambda run: shutil.copy(next(BAD.glob("aps5-bench-*")), run),
        lambda run: make_older(shutil.copy(BAD / "aps5-summary.jsonl", run), 1800),
    ],
    ids=["cut capture", "short capture", "short frames", "cut frames", "another run's frames", "stale frames"],
)
def test_bisect_skips_a_run_that_is_not_whole(run, tmp_path, spoil):
    spoiled = tmp_path / "spoiled"
    shutil.copytree(RUNS["good-2"], spoiled, copy_function=shutil.copyfile)
    spoil(spoiled)
    for sides in ((GOOD, spoiled), (spoiled, GOOD)):
        assert run("diff", *sides, *RUN_LIBS, "--fail-above", "1ms", "--bisect").status == 125


def test_run_folders_are_repeats_with_a_given_frame_time_too(run):
    assert run(GOOD, RUNS["good-2"], *RUN_LIBS, "--frame-ms", 18, "--json").json["self"][0]["ms_per_frame"] < 9
    files = [folder / "cpu.collapsed.txt" for folder in (GOOD, RUNS["good-2"])]
    assert any("add up" in warning for warning in run(*files, "--frame-ms", 18).warnings)


def test_a_stall_that_fills_the_window_has_no_later_start(run):
    result = run("diff", BAD, BAD, "--before-window", ":14", "--after-window", "16:30")
    assert "Agc::CompactCache stalls throughout" in result.out.splitlines()[0]


@pytest.mark.parametrize(("age", "is_doubted"), [(20, False), (90, True)])
def test_a_capture_cannot_have_the_frames_of_a_run_that_began_after_it(run, write, age, is_doubted):
    write(b"".join((folder / "aps5-summary.jsonl").read_bytes() for folder in (GOOD, BAD)), "aps5-summary.jsonl")
    make_older(shutil.copy(GOOD / "cpu.collapsed.txt", "kept.txt"), age)
    assert ("before the last run" in run("kept.txt", "--per-frame").err) == is_doubted


def test_a_firefox_files_mean_frame_is_not_a_windows(run, load):
    run(BAD, "--to", "firefox", "-o", "saved.json.gz")
    whole = run(BAD, "--json").json["frame_ms"]
    assert run("saved.json.gz", "--window", "0:", "--json").json["frame_ms"] == whole
    result = run("saved.json.gz", "--window", "16:", "--json")
    assert (result.json["frame_ms"], "only its mean frame" in result.err) == (None, True)
    assert aps5conv.diff(load("saved.json.gz"), load(BAD), window=(16, None), on_message=print).time is None
    run("saved.json.gz", "-o", "again.pb.gz")
    assert run("again.pb.gz", "--window", "16:", "--json").json["frame_ms"] is None


def test_since_says_that_it_drops_frames(run):
    run(BAD, "-o", "late.pb.gz")
    run(BAD / "watched" / "00010.5.txt", "-o", "early.pb.gz")
    assert "the frames of late.pb.gz are left out" in run("late.pb.gz", "--since", "early.pb.gz").err


def test_a_side_that_the_filters_empty_is_not_taken_to_cost_nothing(run):
    """Its function may only have another name, or none."""
    assert run("diff", GOOD, BAD, "--focus", "CompactCache").failed_with("without the filters")


@pytest.mark.parametrize(("pattern", "status"), [("Draw|lap", 125), ("libAgc", 1), ("main$", 1)])
def test_a_pattern_that_only_one_side_has_the_names_for(run, tmp_path, pattern, status):
    shutil.copytree(BAD, tmp_path / "nameless", ignore=shutil.ignore_patterns("libs"))
    result = run("diff", GOOD, "nameless", "--focus", pattern, "--fail-above", "1ms", "--bisect")
    assert (result.status, "only one side has names" in result.err) == (status, status == 125)


def test_frames_that_the_user_named_are_not_doubted_for_their_age(load):
    make_older(shutil.copy(GOOD / "aps5-summary.jsonl", "old.jsonl"), 1800)
    shutil.copy(GOOD / "cpu.collapsed.txt", "new.txt")
    assert not load("new.txt", frame_times="old.jsonl").frame_times.is_in_doubt


def test_frame_times_are_never_overwritten(run, write):
    summary = write((BAD / "aps5-summary.jsonl").read_bytes(), "aps5-summary.jsonl")
    assert "a frame-time file" in run(write("a 1\n"), "-o", summary).err
    assert summary.read_bytes() == (BAD / "aps5-summary.jsonl").read_bytes()
