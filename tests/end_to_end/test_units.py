"""A count has a unit. Every output shows it, and unlike units are never added or compared."""

import html
import json

import jsonschema
import pytest
from markdown_it import MarkdownIt

from aps5conv.api import Unit
from tests.plugins.inputs.test_foreign_pprof import HEAP, MIXED_RATE, with_stacks
from tests.support.corpus import ROOT

FRACTIONS = "main;load 0.4\nmain;draw 0.3\nmain;save 0.2\nmain;idle 0.6\n"


@pytest.mark.parametrize("to", ["summary", "markdown", "tree", "callers", "waits", "flamegraph"])
def test_each_output_for_people_shows_it(run, to):
    text = run(HEAP, "--to", to, "-o", "-").out
    assert "4 MiB of inuse_space" in text
    assert "4194304" not in text.partition("<g id=")[0]


def test_each_output_for_programs_has_it(run):
    assert {"unit": "bytes", "value": "inuse_space", "samples": 4 << 20}.items() <= run(HEAP, "--json").json.items()
    assert run("doctor", HEAP, "--json").json["unit"] == run("diff", HEAP, HEAP, "--json").json["unit"] == "bytes"
    assert "these counts are bytes of inuse_space" in run(HEAP, "--to", "collapsed").err


def test_value_picks_among_a_files(run, write):
    assert run(HEAP, "--value", "alloc_objects").out.startswith("4 alloc_objects\n")
    assert "--value picks alloc_objects, alloc_space, inuse_objects" in run(HEAP).err
    assert run(HEAP, "--value", "cpu").failed_with("alloc_objects, alloc_space, inuse_objects, inuse_space")
    assert run(write("a 1\n"), "--value", "cpu").failed_with("only samples")
    run(HEAP, "--value", "alloc_space", "-o", "saved.pb.gz")
    assert run("diff", "saved.pb.gz", HEAP, "--value", "alloc_space").status == 0


@pytest.mark.parametrize("command", [["A", "B"], ["A", "--since", "B"], ["diff", "A", "B"]], ids=" ".join)
def test_unlike_units_are_never_used_together(run, write, command):
    run(HEAP, "--value", "alloc_space", "-o", "allocated.pb.gz")
    for other in (write("main;load 1\n"), MIXED_RATE, "allocated.pb.gz"):
        words = [{"A": HEAP, "B": other}.get(word, word) for word in command]
        assert run(*words).failed_with("counts bytes of inuse_space and", "which cannot be")


@pytest.mark.parametrize("flag", ["--interval", "--frame-ms"])
def test_bytes_take_no_time(run, flag):
    assert run(HEAP, flag, 16).failed_with("counts bytes of inuse_space")


def test_only_samples_get_a_noise_test(run, write):
    for name, load in (("before.pb", 100_000), ("after.pb", 300_000)):
        write(with_stacks({"load": load, "draw": 100_000}, types=[("space", "bytes")]), name)
    document = run("diff", "before.pb", "after.pb", "--json").json
    assert [(row["points"], row["significant"]) for row in document["self"]] == [(25, False), (-25, False)]
    assert "no noise test" in document["method"]
    assert "+25.00" in run("diff", "before.pb", "after.pb", "--to", "markdown").out
    assert [run("diff", "before.pb", "after.pb", "--fail-above", limit).status for limit in (20, 30, "1ms")] == [
        1,
        0,
        2,
    ]


def test_fractions_are_shown_added_and_saved_as_they_came(run, write):
    write(FRACTIONS)
    assert run("in.txt").out.startswith("1.5 samples\nhottest by self:\n       0.6  40.0%  idle\n")
    merged = run("in.txt", write("main;idle 2\nmain;load 0.25\n", "other.txt"), "--json")
    assert (merged.json["samples"], merged.counts["idle"], merged.counts["load"]) == (3.75, (2.6, 2.6), (0.65, 0.65))
    assert run("in.txt", "--interval", 10, "--json").json["self"][0]["ms"] == pytest.approx(6)
    run("in.txt", "-o", "saved.pb.gz")
    assert sorted(run("saved.pb.gz", "--to", "collapsed", "-o", "-").out.splitlines()) == sorted(FRACTIONS.splitlines())
    for command, schema in (([], "summary"), (["diff", "other.txt"], "diff"), (["doctor"], "doctor")):
        rules = json.loads((ROOT / "schemas" / f"{schema}.schema.json").read_text(encoding="utf-8"))
        jsonschema.validate(run(*command, "in.txt", "--json").json, rules)


@pytest.mark.parametrize(
    ("weights", "decimals"), [([1, 2.0], 0), ([0.5, 0.125], 3), ([0.1 + 0.2], 1), ([3e-15], 15), ([1e13, 0.5], 0)]
)
def test_decimals_are_as_few_as_keep_the_weights(weights, decimals):
    assert Unit.fitting(weights).decimals == decimals


def test_a_units_name_stays_text(run, write):
    name = "<b>*x*|[a](b) _y_ `z` &amp; \x1b[31m"
    write(with_stacks({"a;b": 1, "[truncated];b": 1}, types=[(name, name)]), "in.pb")
    for command in (["in.pb", "--ignore", "^a$"], ["diff", "in.pb", "in.pb"]):
        page = MarkdownIt("gfm-like", {"linkify": False}).render(run(*command, "--to", "markdown").out)
        assert html.escape(name.replace("\x1b", ""), quote=False) in page
        assert not [tag for tag in ("<b>", "<em>", "<a ") if tag in page]
    assert "\x1b" not in run("in.pb").out
    assert "<b>" not in run("in.pb", "--to", "flamegraph", "-o", "-").out


@pytest.mark.parametrize("command", [[], ["diff"]], ids=["merge", "diff"])
def test_weights_too_fine_for_another_files_counts_are_refused(run, write, command):
    timed = write("app 1 1.001: 9 cycles:\n\t10 draw (/app)\n\n", "perf.txt")
    assert run(*command, timed, write(f"a 0.{'0' * 20}1\n")).failed_with("21 decimals")
