"""A saved profile that has been through filters, or has lost its functions, beside one that has not."""

import pytest

from tests.support.corpus import ROOT

BEFORE = "g.exe!main;g.exe!load 1000\ng.exe!main;g.exe!draw 500\ng.exe!main;g.exe!draw;lib.dll!copy 500\n"
AFTER = BEFORE.replace("draw 500", "draw 1500")
GATE = ("--after-frame-ms", 30, "--fail-above", "1ms", "--bisect")
SKIP = 125


@pytest.fixture
def save(run, write):
    def save(*options, name="saved.pb.gz", text=BEFORE):
        write(AFTER, "after.txt")
        assert run(write(text, "before.txt"), "--frame-ms", 20, *options, "-o", name).status == 0
        return name

    return save


@pytest.mark.parametrize("name", ["saved.pb.gz", "saved.speedscope.json", "saved.firefox.json.gz"])
@pytest.mark.parametrize("flag", ["--focus draw", "--ignore load", "--hide copy", "--root draw"])
def test_a_filter_on_one_side_puts_the_gate_in_doubt_until_it_is_given_again(run, save, name, flag):
    saved = save(*flag.split(), name=name)
    alone = run("diff", saved, "after.txt", *GATE)
    assert (alone.status, f"{saved} has been through {flag}, and after.txt has not" in alone.err) == (SKIP, True)
    again = run("diff", saved, "after.txt", *GATE, *flag.split())
    assert (again.status, "g.exe!draw (self) rose by 10.0 ms" in again.err, again.warnings) == (1, True, [])


def test_two_saved_sides_are_in_doubt_only_if_their_filters_differ(run, save):
    hidden, also_hidden, whole = save("--hide=copy"), save("--hide=copy", name="b.pb.gz"), save(name="c.pb.gz")
    assert run("diff", hidden, also_hidden, "--fail-above", "1ms", "--bisect").status == 0
    assert run("diff", hidden, whole, "--fail-above", "1ms", "--bisect").status == SKIP


def test_a_second_pattern_is_another_focus_but_only_one_more_to_ignore(run, save):
    assert run("diff", save("--focus=draw"), "after.txt", "--focus=draw", "--focus=load").warnings != []
    assert run("diff", save("--ignore=load"), "after.txt", "--ignore=load", "--ignore=copy").warnings == []


def test_a_merge_warns_too_and_keeps_the_filters_that_all_have_had(run, load, save):
    assert "has been through --hide copy" in run(save("--hide=copy"), "after.txt").warnings[0]
    other = save("--hide=copy", "--ignore=load", name="other.pb.gz", text=AFTER)
    assert load(["saved.pb.gz", other]).origin.filters == ("--hide copy",)


@pytest.mark.parametrize("options", [("--by", "module"), ("--hide", "draw")])
def test_a_focus_whose_frame_is_gone_since_can_be_given_again(run, save, options):
    saved = save("--focus", "draw", *options)
    result = run("diff", saved, "after.txt", "--focus", "draw", *options, "--json")
    assert [result.json[side]["samples"] for side in ("before", "after")] == [1000, 2000]
    assert result.warnings == []


def test_a_pattern_that_one_side_met_alone_takes_no_more_of_the_other(run, save):
    saved = save("--focus", "draw$", text="g.exe!draw 10\ng.exe!draw.cold 5\n")
    result = run("diff", saved, "before.txt", "--focus", "draw$", "--json")
    assert [(row["before"], row["after"]) for row in result.json["self"]] == [(10, 10)]


@pytest.mark.parametrize(
    ("saved_with", "pattern", "status"), [((), "load", SKIP), ((), "lib.dll", 1), (("--ignore", "load"), "load", 1)]
)
def test_a_baseline_of_modules_can_be_filtered_only_by_whole_modules(run, save, saved_with, pattern, status):
    saved = save("--by", "module", *saved_with)
    result = run("diff", saved, "after.txt", "--by", "module", "--ignore", pattern, *GATE)
    assert (result.status, "saved.pb.gz was saved --by module" in result.err) == (status, status == SKIP)


@pytest.mark.parametrize("by", ["function", "address", "line"])
def test_finer_rows_than_were_saved_cost_a_note(run, save, by):
    assert "was saved --by module, and stays so" in run(save("--by", "module"), "--by", by).err
    assert "stays so" not in run("saved.pb.gz").err


def test_a_file_from_before_filters_were_kept_is_judged_by_its_counts(run, load, write):
    old = ROOT / "tests" / "data" / "v3-unknown-filters.pb.gz"  # BEFORE, with --focus draw.
    assert load(old).origin.filters is None
    assert "filters left samples out of" in run("diff", old, write(BEFORE)).warnings[0]
    assert run("diff", old, "in.txt", "--focus", "draw").warnings == []


def test_the_kept_file_has_its_filters(load):
    assert load(ROOT / "tests" / "data" / "v3-filters.pb.gz").origin.filters == ("--focus draw", "--hide copy")
