"""What a pattern finds, in one profile and on both sides of a diff."""

import pytest

import aps5conv
from aps5conv.api import matching, profile_from_text
from tests.analysis.test_script_paths import namesakes_in
from tests.support.corpus import BLIT, LIBS, SMALL

pytestmark = pytest.mark.filterwarnings("ignore:.*addresses are not named")

LAMBDA = "g.dll!run()::{{lambda()#{}}}::operator()() const"


def kept(before, after, **filters):
    """The samples that each side has left."""
    comparison = aps5conv.diff(profile_from_text(before), profile_from_text(after), **filters)
    return comparison.before.total, comparison.after.total


def found(frames, pattern, **options):
    profile = profile_from_text("".join(f"{frame} 1\n" for frame in frames), **options)
    return {profile.functions[index].spelling for index in matching(profile, [pattern])}


@pytest.mark.parametrize(
    ("frames", "pattern", "expected"),
    [
        (["m.dll+0x12345", "m.dll+0x1234a"], "m.dll+0x1234", set()),
        (["libm.dll+0x1234", "libm.dll+0x12345"], "m.dll+0x1234", {"libm.dll+0x1234"}),
        (["m.dll+0x12345", "m.dll+0x1234"], "m.dll+0x1234", {"m.dll+0x1234"}),
        (["m.dll+0x12345", "m.dll+0x999"], r"m.dll\+0x12", {"m.dll+0x12345"}),
        (["m.dll+0x12345", "m.dll+0x999"], "m.+0x12", {"m.dll+0x12345"}),
        (["m.dll+0x12345", "n.dll+0x999"], "m.dll+0x", {"m.dll+0x12345"}),
        (["a.cpp:4 (f)", "a.cpp:43 (f)"], "a.cpp:4", {"a.cpp:4 (f)"}),
    ],
)
def test_a_place_is_no_part_of_a_longer_one(frames, pattern, expected):
    assert found(frames, pattern) == expected


def test_an_address_that_one_side_lacks_takes_no_other_there():
    assert kept("m.dll+0x1234 1\nm.dll+0x12345 10", "m.dll+0x12345 10", ignore="m.dll+0x1234") == (10, 10)


@pytest.mark.parametrize(
    ("frames", "names", "expected"),
    [
        (["g.dll!Draw()", "g.dll!DrawText(int)"], "full", {"g.dll!Draw()"}),
        (["g.dll!Draw(int)", "g.dll!DrawText(int)"], "full", {"g.dll!Draw(int)"}),
        (["g.dll!Draw()", "g.dll!DrawText(int)"], "short", {"g.dll!Draw"}),
    ],
)
def test_an_empty_argument_list_ends_a_name(frames, names, expected):
    assert found(frames, "g.dll!Draw()", names=names) == expected


@pytest.mark.parametrize("pattern", ["g.*Draw()", "(Draw|Blend)()", "(?i)DRAW()"])
def test_so_it_does_after_a_regular_expression(pattern):
    assert found(["g.dll!Draw()", "g.dll!DrawText(int)"], pattern) == {"g.dll!Draw()"}


def test_a_regular_expression_may_end_in_a_bracketed_frame():
    assert found(["[truncated];load", "draw", "rest"], r"draw|\[truncated]") == {"[truncated]", "draw"}


def test_a_bracketed_row_is_no_set_of_letters():
    assert found(["g.dll!update", "g.dll!draw"], "g.dll![unnamed]") == set()


def test_a_line_without_inline_says_what_it_needs(run, write):
    result = run(write(SMALL["stacks"]), "--libs", LIBS, "--focus", "driver.cpp:43")
    assert "--focus driver.cpp:43 matches no frame; frames have source lines only with --inline" in result.err


def test_callers_start_at_the_function_that_holds_an_address(run, write):
    capture = write(SMALL["stacks"] + "libDriver.prx+0x1bc4;nowhere.dll+0x10 3\n")
    lines = run(capture, "--libs", LIBS, "--focus", "libDriver.prx+0x1bc4", "--to", "callers").out.splitlines()
    assert "matching functions" in lines[0]
    assert lines[2].split(maxsplit=2) == ["9", "100.0%", BLIT]


@pytest.mark.parametrize(
    ("pattern", "left"),
    [("blend$", (100, 100)), ("g.dll!blend", (100, 100)), ("cold", (101, 101)), ("isra", (103, 102))],
)
def test_a_pattern_takes_the_clones_in_its_row_unless_it_names_one(pattern, left):
    before = "g.dll!blend 1\ng.dll!blend.cold 2\ng.dll!x 100"
    after = "g.dll!blend.isra.0 1\ng.dll!blend.cold 2\ng.dll!x 100"
    assert kept(before, after, ignore=pattern) == left


@pytest.mark.parametrize(
    ("filters", "left"), [({"focus": ["bind$", "other"]}, 10), ({"focus": "main", "root": "bind$"}, 4)]
)
def test_a_clone_in_its_functions_place_is_taken_though_a_focus_keeps_all(filters, left):
    before, after = (f"main;m.dll!{name} 4\nmain;m.dll!other 6" for name in ("bind", "bind.isra.0"))
    assert kept(before, after, **filters) == (left, left)


def test_a_rise_in_cold_code_fails_a_gate_that_is_focused_on_its_function(run, write):
    write("main;g.dll!blend 1000\nmain;g.dll!x 1000\n", "a.txt")
    write("main;g.dll!blend 1000\nmain;g.dll!blend.cold 1000\nmain;g.dll!x 1000\n", "b.txt")
    frames = ("--before-frame-ms", 20, "--after-frame-ms", 30)
    result = run("diff", "a.txt", "b.txt", *frames, "--fail-above", "1ms", "--focus", "blend$")
    assert (result.status, "g.dll!blend (self) rose by 10.0 ms" in result.err) == (1, True)


@pytest.mark.parametrize("number", ["1", "2", "*"])
def test_a_renumbered_lambda_is_found_by_either_name_or_its_row(number):
    before, after = (f"{LAMBDA.format(own)} 5\ng.dll!x() 100" for own in (1, 2))
    assert kept(before, after, focus=LAMBDA.format(number)) == (5, 5)


def test_lambdas_that_keep_their_numbers_stay_apart():
    side = f"{LAMBDA.format(1)} 5\n{LAMBDA.format(2)} 7"
    assert kept(side, side, focus=LAMBDA.format(1)) == (5, 5)


def test_a_script_is_found_by_the_path_that_only_the_other_side_needed(run, write):
    write(namesakes_in("/old/net/job.py", "/old/app.py"), "before.json")
    write(namesakes_in("/new/net/job.py", "/new/db/job.py"), "after.json")
    rows = run("diff", "before.json", "after.json", "--focus", "net/job", "--json").json["self"]
    assert [(row["before"], row["after"]) for row in rows] == [(5, 5)]


@pytest.mark.parametrize(
    ("pattern", "left"),
    [("g.dll![unnamed]", (100, 100)), (r"\[unnamed\]", (100, 100)), ("g.dll+0x10", (102, 104)), ("name", (3, 4))],
)
def test_the_row_of_unnamed_code_is_taken_only_when_it_is_asked_for(load, write, pattern, left):
    before = write("# module g.dll 0x9000 0x1\ng.dll+0x10 1\ng.dll+0x20 2\nrename 100\n", "a.txt")
    after = write("# module g.dll 0x9000 0x2\ng.dll+0x30 4\nrename 100\n", "b.txt")
    comparison = aps5conv.diff(load(before), load(after), ignore=pattern)
    assert (comparison.before.total, comparison.after.total) == left


def test_a_baseline_that_was_saved_by_address_is_filtered_by_its_functions(run, write):
    capture = write(SMALL["stacks"])
    run(capture, "--libs", LIBS, "--by", "address", "-o", "saved.pb.gz")
    result = run("diff", "saved.pb.gz", capture, "--libs", LIBS, "--by", "address", "--focus", f"^{BLIT}$", "--json")
    assert [(row["before"], row["after"]) for row in result.json["self"]] == [(6, 6)]
