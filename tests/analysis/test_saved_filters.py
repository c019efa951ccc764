"""A saved profile that has been through filters, or has lost its functions, beside one that has not."""

import pytest

import aps5conv
from aps5conv.api import SourceLine, SymbolSource
from tests.support.corpus import LIBS, ROOT, SMALL
from tests.support.plugins import plugin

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


def test_other_patterns_for_a_saved_flag_cost_only_a_note(run, save):
    result = run("diff", save("--focus=draw", "--focus=copy"), "after.txt", "--focus=draw", *GATE)
    assert (result.status, result.warnings) == (1, [])
    assert "saved.pb.gz was saved with --focus copy --focus draw; the filters here must do as much" in result.err


def test_a_saved_filter_that_left_nothing_out_puts_nothing_in_doubt(run, save):
    result = run("diff", save("--ignore=nothing"), "after.txt", *GATE)
    assert (result.status, result.warnings) == (1, [])


def test_a_baseline_without_its_waits_can_still_be_judged_by_busy_time(run, save):
    saved = save("--busy", text=f"{BEFORE}KERNELBASE.dll!SleepEx 500\n")
    result = run("diff", saved, "after.txt", *GATE)
    assert (result.status, "filters left samples out" in result.err) == (1, True)


@pytest.mark.parametrize(("pattern", "is_in_doubt"), [("libDriver.prx+0x1bc4", False), ("blit8888", True)])
def test_a_baseline_of_addresses_with_lines_can_be_filtered_only_by_address(write, pattern, is_in_doubt):
    def inlines(binary, addresses, context):
        return {address: [SourceLine("", "a.c", 1)] for address in addresses}

    capture, said = write(SMALL["stacks"]), []
    options = {"libs": LIBS, "by": "address", "inline": True, "on_message": lambda _, text: said.append(text)}
    options["plugins"] = plugin(SymbolSource(name="lines", help="", priority=0, inlines=inlines))
    (saved,) = aps5conv.convert(capture, "pprof", **options)
    aps5conv.diff(saved, capture, ignore=pattern, **options)
    assert any("was saved --by address" in text for text in said) == is_in_doubt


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


@pytest.mark.parametrize("name", ["saved.pb.gz", "saved.folded"])
def test_a_focus_that_one_side_met_alone_keeps_no_more_clones_of_the_other(run, save, name):
    saved = save("--focus", "draw$", name=name, text="g.exe!draw 10\ng.exe!draw.cold 5\n")
    result = run("diff", saved, "before.txt", "--focus", "draw$", "--json")
    assert [(row["before"], row["after"]) for row in result.json["self"]] == [(10, 10)]


@pytest.mark.parametrize("saved_with", ["--focus=func1", "--ignore=rest"])
def test_a_filtered_baseline_still_lends_its_names_to_the_other_side(run, write, save, saved_with):
    saved = save(saved_with, text="run.func1 10\nrest 5\n")
    result = run("diff", saved, write("run.func2 10\nrest 5\n"), saved_with, "--focus=func1", "--json")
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
