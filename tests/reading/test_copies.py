"""A merge says when two of its captures hold the same samples, and is silent when they do not."""

import re
import shutil
from itertools import combinations

import pytest

from tests.support.corpus import EXAMPLES
from tests.support.runs import BAD, RUNS, summary_lines, write_snapshots

FLAT, CHAINS = "# 5 samples\n? 0x1000 5 5\n", "# 5 samples, 1 distinct chains\n5 ?+0x1000\n"
FIRST, SECOND, THIRD = (f"run/watched/000{seconds}.0.txt" for seconds in (10, 20, 30))


@pytest.fixture(autouse=True)
def _files(write):
    last = write_snapshots("run/watched", [{"main;f": 100}] * 3)
    for name in ("run/cpu.collapsed.txt", "a.collapsed.txt", "a.collapsed.t20.txt", "a.collapsed.t40.txt"):
        write(last, name)
    for name in ("run/cpu.txt", "part.txt.0", "part.txt.1"):
        write(FLAT, name)
    write(CHAINS, "part.txt.0.stacks")


def counts_twice(result):
    assert result.status == 0
    return any("count twice" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run/watched/*.txt"],
        ["run", "run/watched"],
        ["run", "run/cpu.collapsed.txt"],
        ["run", "run/cpu.txt"],
        ["part.txt.0*"],
        ["a.collapsed.t?0.txt"],
    ],
    ids=" ".join,
)
def test_the_same_samples_by_two_routes(run, arguments):
    assert counts_twice(run(*arguments))


@pytest.mark.parametrize(
    "arguments",
    [
        ["part.txt.?"],
        ["run", "a.collapsed.txt"],
        [SECOND, THIRD, "--since", FIRST, "--since", SECOND],
        ["a.collapsed.t20.txt", "a.collapsed.t40.txt", "--since", FIRST, "--since", SECOND],
    ],
    ids=" ".join,
)
def test_other_samples(run, arguments):
    assert not counts_twice(run(*arguments))


@pytest.mark.parametrize("saved_as", ["pprof", "firefox", "speedscope"])
def test_a_wildcard_may_match_what_was_saved_from_a_run(run, saved_as):
    run("run", "--to", saved_as)
    assert counts_twice(run("ru*"))
    assert run("ru*/", "--json").json == run("run", "--json").json


def test_numbered_parts_are_not_given_their_runs_frames_in_silence(run, write):
    write(summary_lines([20] * 4), "aps5-summary.jsonl")
    assert "numbered parts" in run("part.txt.1", "--per-frame").warnings[0]
    assert "numbered parts" not in run("part.txt.1", "--per-frame", "--frame-ms", "20").err


@pytest.mark.parametrize("snapshot", [-3, -1])
def test_a_real_copy_is_known_by_its_counts(run, snapshot):
    shutil.copy(sorted((BAD / "watched").glob("*.txt"))[snapshot], "kept.txt")
    result = run(BAD / "cpu.collapsed.txt", RUNS["bad-2"] / "cpu.collapsed.txt", "kept.txt")
    assert counts_twice(result)
    assert "bad-2" not in result.warnings[0]


def test_a_saved_profile_is_known_under_any_name(run):
    run(BAD, "-o", "kept.pb.gz")
    assert counts_twice(run(BAD, "kept.pb.gz"))


def test_real_repeats_are_no_copies(run):
    for one, other in combinations(["bad-1", "bad-2", "bad-3"], 2):
        assert not counts_twice(run(RUNS[one] / "cpu.collapsed.txt", RUNS[other] / "cpu.collapsed.txt"))


def test_a_longer_run_has_all_the_stacks_of_a_short_one_and_is_no_copy(run, write):
    short = write("".join(f"main;f{number} {number + 1}\n" for number in range(30)), "short.txt")
    long = write("".join(f"main;f{number} {9 * number + 9}\n" for number in range(30)), "long.txt")
    assert not counts_twice(run(short, long))


def test_weights_of_names_may_be_equal_in_two_runs(run, write):
    sizes = "".join(f"main;allocate{number} {4096 * (number + 1)}\n" for number in range(30))
    assert not counts_twice(run(write(sizes, "one.folded"), write(sizes, "other.folded")))


@pytest.mark.parametrize(("folder", "worker"), [("early", 268), ("late", 268), ("linux/late", 20330)])
def test_the_sampler_of_all_threads_has_the_worker_too(run, write, folder, worker):
    own, of_all = EXAMPLES / folder / "cpu.collapsed.txt", EXAMPLES / folder / "threads.txt"
    assert f"thread {worker} of {of_all} seems to be in {own} too" in run(own, of_all, "--frame-ms", 16).err
    assert not counts_twice(run(own, of_all, "--frame-ms", 16, "--thread", worker))
    others = re.sub(rf"thread {worker} .*\n( .*\n)+", "", of_all.read_text())
    assert not counts_twice(run(own, write(others, "others.txt"), "--frame-ms", 16))


@pytest.mark.parametrize(("other_id", "is_twice"), [(7, True), (8, False)])
def test_threads_that_run_the_same_code_are_one_only_if_their_ids_are(run, write, other_id, is_twice):
    one = write("# rounds=5\nthread 7;a.dll+0x1000;a.dll+0x2000 5\n", "one.txt")
    other = write(f"# rounds=9\nthread {other_id};a.dll+0x1000;a.dll+0x2000 9\n", "other.txt")
    assert counts_twice(run(one, other, "--frame-ms", 16)) == is_twice


def test_an_idle_thread_that_only_begins_as_the_worker_does_is_another(run, write):
    worker = write("# samples=5\na.dll+0x1000;a.dll+0x2000;a.dll+0x3000 5\n", "worker.txt")
    idle = write("# rounds=9\nthread 7;a.dll+0x1000;ntdll.dll+0x2000 9\n", "idle.txt")
    assert not counts_twice(run(worker, idle, "--frame-ms", 16))
