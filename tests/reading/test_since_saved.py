"""`--since` between two saved profiles."""

from pathlib import Path

import pytest

from tests.support.runs import summary_lines

EARLY, LATE = "# samples=2000\nmain;load 1000\nmain;draw 1000\n", "# samples=4000\nmain;load 1500\nmain;draw 2500\n"


@pytest.fixture
def saved(run, write):
    def saved(name, text, *options):
        assert run(write(text, f"{name}.txt"), *options, "-o", f"{name}.pb.gz").status == 0
        return Path(f"{name}.pb.gz")

    return saved


def test_the_window_gets_the_frames_after_the_earlier_ones(load, write, saved):
    write(summary_lines([10] * 3), "aps5-summary.jsonl")
    early = saved("early", EARLY, "--per-frame")
    write(summary_lines([10] * 3 + [20] * 3), "aps5-summary.jsonl")
    profile = load(saved("late", LATE, "--per-frame"), since=early)
    assert {row.function.name: row.ms_per_frame for row in profile.hottest()} == pytest.approx({"draw": 15, "load": 5})


@pytest.mark.parametrize("options", [[], ["--per-frame"]], ids=["none", "another run's"])
def test_frames_that_the_earlier_one_lacks_are_left_out(run, write, saved, options):
    write(summary_lines([10], commit="def"), "aps5-summary.jsonl")
    early = saved("early", EARLY, *options)
    write(summary_lines([10, 20]), "aps5-summary.jsonl")
    result = run(saved("late", LATE, "--per-frame"), "--since", early, "--json")
    assert (result.json["frame_ms"], "does not say which of them it covers" in result.err) == (None, True)


@pytest.mark.parametrize(
    ("option", "words"), [("--ignore=load", "different filters"), ("--by=module", "different --by")]
)
def test_copies_that_were_saved_differently_are_refused(run, saved, option, words):
    early, late = saved("early", EARLY, option), saved("late", LATE)
    assert run(late, "--since", early).failed_with(words, "save both in the same way")
