"""No line is lost in silence: each is counted, is a known comment, or is reported."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aps5conv
from aps5conv.hooks import Registry
from tests.support.corpus import SMALL, counts


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("idle 500\nmain;work 3\n```\n", 503),
        ("idle 500\n```\n", 500),
        ("idle 500\nmain;work 3\n```\nTaken on build 7\n", 503),
        ("Run 2\n```\nidle 500\n", 500),
        ("idle 9\nmain;f 91\n# 100 samples\n", 100),
        ("idle 9\n# samples=9\n", 9),
        ("f (a.py:1) 9\n# 9 samples\n", 9),
        ("My run\nidle 9\nmain;f 91\n# samples=101\nmain;g 1\n", 101),
        ("My run\n# samples=0\n", 0),
        ("#run#3;load 5\nmain;draw 2\n", 7),
        ("#run#3 5\n# samples=5\n", 5),
        ("#samples=2\n#module a.dll 0x10 0x1\n## Run 3\nmain 2\n", 2),
        ("Here it is\nmain;f 500\nThanks!\n```\nidle 7\n", 500),
        ("# samples=3\n#pid 4312\nmain;f 3\n", 3),
        ("#version 2\nmain;f 3\n", 3),
        ("main (app.py:1) 9\n 3\n", 12),
    ],
)
def test_what_counts(load, write, text, total):
    assert load(write(text)).total == total


@pytest.mark.parametrize("text", ["Build 1234\nmain;f 3\n```\n", "#main;old 1234\nmain;f 3\n"])
def test_a_line_that_counts_and_may_be_a_remark_is_pointed_out(run, write, text):
    result = run(write(text), "--json")
    assert (result.json["samples"], result.err.count("in.txt:1: ")) == (1237, 1)


def test_a_title_that_a_trailing_header_refutes_is_a_warning(run, write):
    assert "says only 3" in run(write("Build 1234\nmain;f 3\n# samples=3\n")).warnings[0]


def test_samples_without_a_stack_are_truncated(load, write):
    assert counts(load(write("main 9\n 3\n"))) == {"main": (9, 9), "[truncated]": (3, 3)}


@pytest.mark.parametrize("line", ["#libDriver.prx+0x1bc4 6", "# main;f 6", "#taken on day 6"])
def test_a_stack_that_was_commented_out_is_left_out_with_a_note(run, write, line):
    result = run(write(f"{SMALL['stacks']}{line}\n"), "--json")
    assert result.json["samples"] == 10
    assert "in.txt:5: lines that begin with # are comments" in result.err


def test_a_root_with_a_hash_survives_a_folded_file(run, write):
    assert run(write("#run#3;load 5\n"), "--to", "collapsed", "-o", "-").out == "#run#3;load 5\n"


COUNTED = [
    "idle {}",
    "Run number {}",
    "main;f {}",
    "#run#3;load {}",
    "a.dll+0x10 {}",
    " {}",
    "f (a.py:1) {}",
    "#a;b {}",
]
OTHERS = ["```", "```text", "~~~", "# 512 samples", "# samples=512", "# a remark", "Some words", ""]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(COUNTED + OTHERS), min_size=1, max_size=8), st.booleans())
def test_every_line_is_counted_or_reported(templates, skip_bad_lines):
    # Each line's count is a bit of its own, so the total shows which lines were counted.
    lines = [template.format(1 << index) for index, template in enumerate(templates)]
    Path("in.txt").write_text("\n".join(lines) + "\n")
    said = []
    try:
        profile = aps5conv.load(
            "in.txt", plugins=Registry(), skip_bad_lines=skip_bad_lines, on_message=lambda _, text: said.append(text)
        )
    except aps5conv.Error as refusal:
        assert refusal.path == "in.txt"  # noqa: PT017 (either outcome is right)
        return
    reported = sum(int(found) for text in said for found in re.findall(r"(?:left out|skipped|though) (\d+)", text))
    uncounted = [
        template
        for index, template in enumerate(templates)
        if template == "Some words" or (template in COUNTED and not profile.total & (1 << index))
    ]
    assert len(uncounted) == reported
