"""`--by line`, for one run and in a diff."""

import json
import re
from collections import Counter

import jsonschema
import pytest
from markdown_it import MarkdownIt

import aps5conv
from tests.support import viewers
from tests.support.corpus import ADDRESSES, LIBS, ROOT, STACKS, THREADS
from tests.support.listings import profile_with_lines
from tests.support.runs import BAD, DRAW, GOOD

needs_lines = pytest.mark.needs("llvm-symbolizer-19")
BY_LINE = ["--by", "line", "--top", "0", "--no-system-dlls"]
DIVISION = "libAgc.prx!driver.cpp:43 (bind)"


def checked(document, name):
    jsonschema.validate(document, json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text(encoding="utf-8")))
    return document


def diff_of(run, before, after, *options, file="a.c"):
    """Each side has samples by line of one function, and one sample is a hundredth of a millisecond a frame."""
    arguments = []
    for side, lines in (("before", before), ("after", after)):
        stacks = {(("f", file, line),): count for line, count in lines.items()}
        arguments += [profile_with_lines(stacks, f"{side}.pb.gz"), f"--{side}-frame-ms", sum(lines.values()) / 100]
    return run("diff", *arguments, "--by", "line", *options)


@needs_lines
def test_the_division_is_the_hottest_line_under_draw(run):
    document = checked(run(BAD, *BY_LINE, "--root", "Draw", "--json").json, "summary")
    hottest = document["self"][0]
    assert (hottest["symbol"], hottest["file"], hottest["line"]) == (DIVISION, "C:/build/game/src/driver.cpp", 43)
    assert sum(row["count"] for row in document["self"]) == run(BAD, "--json").counts[DRAW][0]
    assert all("line" in row for stretch in document["timeline"] for row in stretch["self"])


@needs_lines
@pytest.mark.needs("pprof")
def test_lines_have_the_counts_that_pprof_gives(run, tmp_path):
    run(STACKS, "--libs", LIBS, "--inline", "--names", "raw", "-o", "inline.pb.gz")
    expected = Counter()
    for name, counts in viewers.pprof(tmp_path / "inline.pb.gz", "-lines").items():
        if place := re.fullmatch(r"(.*?) (\S*[/\\])?(\S+):(\d+)", name):
            expected[f"{place[3]}:{place[4]} ({place[1].rpartition('!')[2]})"] += counts[0]
    found = Counter()
    for row in run(STACKS, "--libs", LIBS, *BY_LINE, "--names", "raw", "--json").json["self"]:
        if row["line"]:
            found[re.sub(r"^[^!]*!(\S*/)?", "", row["symbol"])] += row["count"]
    assert found == +expected
    assert len(found) > 100


@needs_lines
@pytest.mark.parametrize("capture", [STACKS, ADDRESSES, THREADS], ids=lambda path: path.name)
def test_lines_add_up_to_their_functions(load, capture):
    by_line, by_function = load(capture, libs=LIBS, by="line"), load(capture, libs=LIBS, inline=True)
    totals = Counter()
    for row in by_line.hottest():
        totals[row.function.whole] += row.samples
    assert totals == {row.function: row.samples for row in by_function.hottest()}


@needs_lines
@pytest.mark.parametrize(
    "to", ["summary", "json", "markdown", "tree", "callers", "timeline", "flamegraph", "speedscope", "collapsed"]
)
def test_each_output_shows_lines(run, to):
    assert "driver.cpp:43 (bind)" in run(BAD, *BY_LINE, "--to", to, "-o", "-").out


@needs_lines
@pytest.mark.needs("pprof", "npm:@firefox-devtools/profiler-cli")
def test_the_viewers_show_lines(run, tmp_path):
    own, inclusive = run(BAD, *BY_LINE, "--json").counts[DIVISION]
    run(BAD, *BY_LINE, "--to", "pprof,firefox")
    assert viewers.pprof(tmp_path / "bad-1.pb.gz")["driver.cpp:43 (bind)"] == (own, inclusive)
    assert viewers.firefox(tmp_path / "bad-1.firefox.json.gz")[None]["driver.cpp:43 (bind)"] == (own, inclusive)


@needs_lines
@pytest.mark.parametrize("names", ["full", "short", "raw"])
def test_a_profile_that_was_saved_by_line_loses_nothing(run, names):
    source = [STACKS, "--libs", LIBS, "--no-system-dlls", "--names", names, "--inline"]
    run(*source, "--by", "line", "-o", "saved.pb.gz")
    assert run("saved.pb.gz", "--top", "0").out == run(*source, *BY_LINE).out
    for question in (["--by", "address"], ["--by", "module"], ["--by", "line", "--root", "!drv_frame$"]):
        assert run("saved.pb.gz", *question).out == run(*source, *question).out


@needs_lines
@pytest.mark.parametrize("name", ["out.speedscope.json", "out.firefox.json.gz"])
def test_an_export_by_line_reads_back_as_it_was(run, name):
    run(BAD, *BY_LINE, "-o", name)
    assert run(name, "--top", "0", "--json").counts == run(BAD, *BY_LINE, "--json").counts


def test_files_of_one_name_and_unknown_lines_are_told_apart(run):
    frames = [("f", "C:\\a\\gpu\\util.h", 7), ("f", "/b/audio/util.h", 7), ("f", "x/./main.c", 0), ("g", "", 0)]
    result = run(profile_with_lines({(frame,): 4 - index for index, frame in enumerate(frames)}), *BY_LINE, "--json")
    assert [(row["symbol"], row["file"], row["line"]) for row in checked(result.json, "summary")["self"]] == [
        ("m.dll!gpu/util.h:7 (f)", "C:\\a\\gpu\\util.h", 7),
        ("m.dll!audio/util.h:7 (f)", "/b/audio/util.h", 7),
        ("m.dll!main.c:? (f)", "x/./main.c", None),
        ("m.dll!g", None, None),
    ]


def test_recursion_counts_once_and_a_line_is_a_pattern(run):
    call, leaf, other = ("f", "src/a.c", 3), ("f", "src/a.c", 2), ("f", "src/data.c", 3)
    saved = profile_with_lines({(call, call, leaf): 4, (leaf,): 2, (other,): 1})
    assert run(saved, *BY_LINE, "--json").counts["m.dll!a.c:3 (f)"] == (0, 4)
    for pattern in ("a.c:3", "src\\a.c:3", "m.dll!a.c:3 (f)"):
        assert run(saved, "--focus", pattern, "--json").counts == {"m.dll!f": (4, 4)}
    assert "matches no frame" in run(saved, "--focus", "a.c:3 (g)").warnings[0]


def test_a_loaded_profile_can_be_counted_by_line(capsys):
    profile = aps5conv.load(profile_with_lines({(("f", "a.c", 3),): 4}))
    aps5conv.convert(profile, "collapsed", "-", by="line")
    assert capsys.readouterr().out.endswith("m.dll!a.c:3 (f) 4\n")
    with pytest.raises(aps5conv.Error, match='by="line" cannot apply'):
        aps5conv.convert(aps5conv.load(profile_with_lines({(("f", "", 0),): 4})), "collapsed", "-", by="line")


@needs_lines
def test_the_verdict_names_the_planted_lines(run):
    document = checked(run("diff", GOOD, BAD, *BY_LINE, "--json").json, "diff")
    assert "; bind at driver.cpp:43 +" in document["verdict"]
    assert "; msvcrt.dll from Agc::Changed at driver.cpp:24 +" in document["verdict"]
    assert [cause["line"] for cause in document["causes"][:2]] == [43, 24]
    (bind,) = (row for row in document["self"] if row["symbol"] == "libAgc.prx!bind")
    assert (bind["before_lines"][0]["line"], bind["after_lines"][0]["line"], bind["line"]) == (45, 43, 43)
    for side in ("before", "after"):
        assert sum(line["count"] for line in bind[f"{side}_lines"]) == bind[side]
        assert sum(line["busy_ms_per_frame"] for line in bind[f"{side}_lines"]) == pytest.approx(
            bind[f"{side}_ms_per_frame"], abs=1e-4
        )


@needs_lines
def test_a_diff_of_profiles_that_were_saved_by_line_is_that_of_their_runs(run):
    for folder in (GOOD, BAD):
        run(folder, *BY_LINE, "--to", "pprof")
    saved, fresh = (
        run("diff", "good-1.pb.gz", "bad-1.pb.gz", "--top", "0", "--json"),
        run("diff", GOOD, BAD, *BY_LINE, "--json"),
    )
    assert [saved.json[key] for key in ("verdict", "self")] == [fresh.json[key] for key in ("verdict", "self")]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ({5: 900, 6: 100}, {15: 900, 16: 100}, "no change in busy time beyond noise"),
        ({5: 100, 6: 100}, {15: 100, 16: 900}, "f at a.c:16 +8.0 ms"),
        ({15: 100, 16: 900}, {5: 100, 6: 100}, "f at a.c:16 -8.0 ms"),
        ({5: 2000, 6: 100}, {15: 2000, 16: 1600}, "f +15.0 ms"),
        ({5: 100, 6: 100, 7: 100}, {5: 500, 6: 500, 7: 500}, "f +12.0 ms"),
        ({5: 100}, {5: 100, 0: 900}, "f +9.0 ms"),
    ],
    ids=["moved", "rose", "fell", "the hottest is innocent", "spread", "unknown"],
)
def test_a_line_is_named_only_if_it_surely_holds_the_change(run, before, after, said):
    assert diff_of(run, before, after).out.splitlines()[0].endswith(f"ms a frame; {said}")


def test_each_side_shows_its_own_lines(run):
    out = diff_of(run, {5: 100}, {1: 10, 2: 20, 3: 30, 4: 940}).out
    assert "before: a.c:5 (1.00 ms)\n" in out
    assert "after:  a.c:4 (9.40 ms), a.c:3 (0.30 ms), a.c:2 (0.20 ms) and 1 more\n" in out
    assert "after:  a.c:4 (94.0%)" in run("diff", "before.pb.gz", "after.pb.gz", "--by", "line").out


@pytest.mark.parametrize("before", ["before.pb.gz", "by-line.pb.gz", "by-line.folded"])
def test_text_that_was_written_by_line_keeps_its_lines_in_a_diff(run, before):
    diff_of(run, {5: 100}, {6: 900})
    run("before.pb.gz", "--by", "line", "-o", "by-line.pb.gz")
    run("before.pb.gz", "--by", "line", "--to", "collapsed", "-o", "by-line.folded")
    run("after.pb.gz", "--by", "line", "--to", "collapsed", "-o", "after.folded")
    (row,) = run("diff", before, "after.folded", "--by", "line", "--json").json["self"]
    assert row["symbol"] == "m.dll!f"
    assert row["before_lines"] == [{"file": "a.c", "line": 5, "count": 100}]
    assert row["after_lines"] == [{"file": "a.c", "line": 6, "count": 900}]


def test_a_files_name_stays_text_in_markdown(run):
    out = diff_of(run, {5: 100}, {6: 900}, "--to", "markdown", file="<b>*a|`b*.c").out
    html = MarkdownIt("commonmark").enable("table").render(out)
    assert html.count("<code>&lt;b&gt;*a|`b*.c:6</code>") == 3
    assert "<b>" not in html


@pytest.mark.parametrize("options", [[], pytest.param(["--inline"], marks=needs_lines)])
def test_addresses_in_a_rebuilt_module_count_for_their_functions(run, options):
    def rows(*more):
        result = run("diff", GOOD, BAD, "--top", "0", "--json", *options, *more)
        return {row["symbol"]: (row["before"], row["after"]) for row in result.json["self"] if "Agc" in row["symbol"]}

    assert rows("--by", "address") == rows()
    assert "addresses move between builds" in run("diff", GOOD, BAD, "--by", "address").err


def test_a_profile_that_has_lost_its_lines_says_so(run):
    run(profile_with_lines({(("f", "a.c", 3),): 4}), "--by", "module", "-o", "modules.pb.gz")
    assert "was saved --by module, and stays so" in run("modules.pb.gz", "--by", "line").err


def test_a_profile_that_was_saved_by_line_takes_by_function(run):
    with_lines = ROOT / "tests" / "data" / "v3-lines.pb.gz"
    by_line = run(with_lines, "--by", "line", "-o", "saved.pb.gz", "--json").counts
    by_function = run(with_lines, "--by", "function", "--json").counts
    assert run("saved.pb.gz", "--json").counts == by_line != by_function
    assert run("saved.pb.gz", "--by", "function", "--json").counts == by_function
