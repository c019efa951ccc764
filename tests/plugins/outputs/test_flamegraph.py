"""The SVG flame graph: its labels, marks and colours, and its search and keys in a real browser."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from aps5conv.api import Function
from aps5conv_plugins.outputs.flamegraph.labels import fit, label_of
from tests.support import viewers
from tests.support.pages import PROCESSES, in_a_browser
from tests.support.runs import BAD, DRAW, GOOD

TWO_CALLERS = "one;outer;inner 20\none;outer 80\ntwo;outer;inner 90\ntwo;outer 10\n"


def boxes_of(path):
    return {box[0].text.split("\n")[0]: box for box in ElementTree.parse(path).find(".//*[@id='boxes']")}


@pytest.fixture
def press(run, write):
    def press(text, *keys):
        run(write(text), "--to", "flamegraph")
        return json.loads(viewers.node("walk_flamegraph.js", Path("in.svg").resolve(), *keys))

    return press


@in_a_browser
def test_a_search_ignores_case_and_counts_within_the_zoom(press):
    seen = press(TWO_CALLERS, "/", "=INNER", "ArrowDown", "ArrowDown", "Enter", "Escape")
    assert seen[1]["matched"] == "Matched 55.0% (110 samples)"
    assert (seen[4]["cursor"], seen[4]["matched"]) == ("one", "Matched 20.0% of what is shown (20 samples)")
    assert ("two" in seen[4]["labels"], "two" in seen[5]["labels"], seen[5]["matched"]) == (False, True, "")


@in_a_browser
def test_the_keyboard_walks_it(press):
    keys = "ArrowDown ArrowDown ArrowLeft ArrowLeft ArrowDown ArrowRight ArrowUp Home / =. Enter Enter Shift+Enter"
    seen = press("m;a;x 1\nm;b;y 3\n", *keys.split())
    assert [each.get("cursor") for each in seen] == [*"mbaaxyb", "all", "all", "all", *"mam"]


@in_a_browser
def test_a_cut_label_ends_in_an_ellipsis_and_none_is_clipped(press):
    wide, scoped = "W" * 40, "engine::render::passes::Shadow::draw"
    (seen,) = press(f"m;{wide} 10\nm;{scoped} 11\nm;rest 79\n", "Home")
    assert (seen["labels"][wide].strip("W"), seen["labels"][scoped], seen["clipped"]) == ("…", "Shadow::draw", [])


@pytest.mark.parametrize(
    ("name", "room", "shown"),
    [
        ("a::b::draw", 10, "a::b::draw"),
        ("a::b::draw", 9, "b::draw"),
        ("a::b::draw_all", 5, "draw…"),
        ("(anonymous namespace)::f", 5, "f"),
        ("<a::T as b::Trait>::run", 12, "<a::T as b:…"),
        ("shop::main::{{closure}}", 12, "main::{{clo…"),
        ("-[View move::]", 10, "-[View mo…"),
        ("net/http.(*conn).serve", 12, "net/http.(*…"),
        ("java.util.HashMap.get", 12, "java.util.H…"),
        ("draw", 2, ""),
    ],
)
def test_a_label_loses_only_whole_outer_scopes_without_a_mark(name, room, shown):
    assert fit(label_of(Function(name)), room * 6.5) == shown


def test_a_module_keeps_its_colour_from_graph_to_graph(run, write):
    run(write("game.exe!main;a.dll!f 90\ngame.exe!main;b.dll!g 10\n", "one.txt"), "--to", "flamegraph")
    run(write("c.dll!h;B.DLL!g 90\nc.dll!h;a.dll!f 1\n", "two.txt"), "--to", "flamegraph")
    one, two = ({name.lower(): box[1].get("fill") for name, box in boxes_of(f).items()} for f in ("one.svg", "two.svg"))
    assert (one["a.dll!f"], one["b.dll!g"]) == (two["a.dll!f"], two["b.dll!g"])
    assert len({one["a.dll!f"], one["b.dll!g"], one["game.exe!main"]}) == 3


@pytest.mark.needs("llvm-symbolizer-19")
@pytest.mark.parametrize("command", [[BAD], ["diff", GOOD, BAD]], ids=["run", "diff"])
def test_inlined_frames_are_marked(run, command):
    run(*command, "--inline", "-o", "out.svg")
    boxes = boxes_of("out.svg")
    marks = {name: (box[0].text.endswith(", inlined"), box.find("{*}path") is not None) for name, box in boxes.items()}
    assert (marks["libAgc.prx!bind"], marks[DRAW]) == ((True, True), (False, False))


def test_threads_stand_under_their_processes(run, write):
    run(write(PROCESSES), "--to", "flamegraph")
    boxes = boxes_of("in.svg")
    rows = [int(boxes[name].get("y")) for name in ("all", "game (10)", "audio", "game!mix")]
    assert rows == sorted(set(rows))
    assert boxes["game (10)"].get("width") == "80.0000%"
