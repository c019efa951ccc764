"""A saved profile behaves as its source."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aps5conv
from tests.end_to_end.test_properties import QUIET, STACKS, saved, written
from tests.support import viewers
from tests.support.corpus import ADDRESSES, EXAMPLES, KINDS, LIBS, LINUX

QUESTIONS = st.fixed_dictionaries(
    {},
    optional={
        "focus": st.sampled_from(["main", "a.dll"]),
        "hide": st.just("b.dll"),
        "root": st.just("f"),
        "busy": st.just(True),
        "by": st.sampled_from(["module", "address"]),
    },
)
NAMELESS = "# module app.exe 0x1000 0x1\n# module a.dll 0x1000 0x1\na.dll+0x10;?+0x7f00 1\napp.exe+0x10 99\n"


def summary(capture, **options):
    """The modules are left out: one that has no samples in a window is not looked for, but stays in a saved file."""
    document = json.loads(written(capture, "json", top=0, frame_ms=16, **options))
    del document["modules"]
    return document


def as_pprof(capture, name, **options):
    return aps5conv.convert(capture, "pprof", f"{name}.pb.gz", **QUIET, **options)[0]


@given(STACKS, STACKS, QUESTIONS)
def test_a_window_between_saved_profiles_is_that_between_their_sources(early, more, question):
    first, last = saved(early, "early.txt"), saved(early + more, "late.txt")
    window = summary(as_pprof(last, "late", **question), since=as_pprof(first, "early", **question))
    assert window == summary(last, since=first, **question)


@given(STACKS, STACKS, QUESTIONS)
def test_a_merge_of_saved_profiles_is_that_of_their_sources(one, other, question):
    sources = [saved(one, "one.pb.txt"), saved(other, "other.pb.txt")]
    kept = [as_pprof(sources[0], "one", **question), as_pprof(sources[1], "other", **question)]
    assert summary(kept) == summary(sources, **question)


@given(STACKS, st.sampled_from(["function", "module", "address"]), st.sampled_from(["pprof", "collapsed"]))
def test_a_capture_does_not_differ_from_what_it_was_saved_as(stacks, by, to):
    written(saved(stacks), to, by=by)
    comparison = aps5conv.diff("in.txt", "out", by=by, **QUIET)
    assert {change.points for measure in ("self", "inclusive") for change in comparison.changes(measure)} == {0}


@pytest.mark.parametrize("capture", [*KINDS.values(), LINUX / "late/cpu.collapsed.txt", EXAMPLES / "*/threads.txt"])
@pytest.mark.parametrize(
    "option",
    [
        "--by=function",
        "--by=module",
        "--by=address",
        pytest.param("--by=line", marks=pytest.mark.needs("llvm-symbolizer-19")),
        pytest.param("--inline", marks=pytest.mark.needs("llvm-symbolizer-19")),
    ],
)
def test_a_real_capture_does_not_differ_from_its_folded_file(run, capture, option):
    options = ["--libs", LIBS, "--libs", LINUX / "libs", option]
    run(capture, *options, "-o", "saved.folded")
    changes = run("diff", capture, "saved.folded", *options, "--json").json
    assert {change["points"] for change in changes["self"] + changes["inclusive"]} == {0}


def test_names_that_a_folded_file_cannot_hold_do_not_differ(run, write):
    run(write("main;Vec<[u8; 4]>::new 200\nmain;worker 3 100\n#<lambda>;f 5\n"), "-o", "saved.folded")
    assert {change["points"] for change in run("diff", "in.txt", "saved.folded", "--json").json["inclusive"]} == {0}


@pytest.mark.parametrize(("saved_with", "compared_with"), [("short", "full"), ("raw", "full"), ("full", "raw")])
def test_a_folded_file_with_other_names_does_not_differ(run, saved_with, compared_with):
    run(KINDS["stacks"], "--libs", LIBS, "--names", saved_with, "-o", "saved.folded")
    changes = run("diff", KINDS["stacks"], "saved.folded", "--libs", LIBS, "--names", compared_with, "--json").json
    assert {change["points"] for change in changes["self"] + changes["inclusive"]} == {0}


def test_profiles_saved_with_different_filters_are_not_subtracted(run, write):
    early = as_pprof(write("main;a 10\nmain;b 90\n"), "early", focus="^a$")
    assert run(as_pprof(write("main;a 20\nmain;b 180\n"), "late"), "--since", early).failed_with("different filters")


def test_waits_and_filtered_samples_are_subtracted(write):
    early = write("g.exe!main;g.exe!usleep 100\n", "early.txt")
    late = write("g.exe!main;g.exe!usleep 100\ng.exe!main;g.exe!work 100\n", "late.txt")
    assert summary(as_pprof(late, "late", by="module"), since=as_pprof(early, "early", by="module"))["waiting"] == 0
    early, late = write("main;a 10\nmain;b 90\n", "early.txt"), write("main;a 20\nmain;b 180\n", "late.txt")
    window = summary(as_pprof(late, "late", focus="^a$"), since=as_pprof(early, "early", focus="^a$"))
    assert window["self"] == [{"symbol": "a", "count": 10, "ms_per_frame": 1.6}]


@pytest.mark.parametrize("text", [NAMELESS, "# samples=99\nmain;a 50\nmain;b"])
def test_it_warns_where_its_source_does(run, write, text):
    assert run(write(text), "--to", "pprof", "--strict").status == 1
    assert run("in.pb.gz", "--strict").status == 1


def test_files_made_from_it_are_named_as_its_sources_are(run, write):
    run(write("a 1\n"), "--to", "pprof")
    assert run("in.pb.gz", "--to", "flamegraph,pprof").status == 0
    assert sorted(path.name for path in Path().iterdir()) == ["in.pb.gz", "in.pb.pb.gz", "in.svg", "in.txt"]


def test_it_remembers_how_it_was_grouped(run):
    run(ADDRESSES, "--by", "module", "--to", "pprof")
    assert any("--by module" in warning for warning in run("cpu.pb.gz", ADDRESSES).warnings)
    assert run("cpu.pb.gz", ADDRESSES, "--by", "module", "--json").counts["libDriver.prx"][0] % 2 == 0


@pytest.mark.needs("pprof")
def test_pprof_takes_the_program_for_the_main_binary(write):
    assert viewers.run_pprof(as_pprof(write(NAMELESS), "saved"), "-top").startswith("File: app.exe\n")


@pytest.mark.parametrize(("symbol", "name"), [("_Z4drawi", "draw(int)"), ("sceDraw_nid_postfix", "sceDraw")])
def test_text_is_merged_and_subtracted_under_the_names_of_a_saved_profile(run, write, symbol, name):
    early, late = as_pprof(write(f"a.dll!{symbol} 3\n"), "early"), write(f"a.dll!{symbol} 10\n", "late.txt")
    assert run(early, late, "--json").counts == {f"a.dll!{name}": (13, 13)}
    assert run(late, "--since", early, "--json").counts == {f"a.dll!{name}": (7, 7)}
