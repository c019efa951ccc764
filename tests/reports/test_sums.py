"""Figures to which several stacks, threads or runs add, each against a sum worked out by hand."""

import math
import statistics

import pytest

import aps5conv
from aps5conv.api import diagnose, diff_tree, waits
from aps5conv.reports.spread import Estimate, chance, student_tail

SLEEP = "KERNELBASE.dll!SleepEx"


def test_waits_add_up_over_call_paths_and_threads(load, write):
    text = f"thread-1;a;pace;{SLEEP} 10\nthread-1;b;pace;{SLEEP} 20\nthread-1;work 70\nthread-2;pace;{SLEEP} 100\n"
    (wait,) = waits(load(write(text), interval=2, frame_ms=10))
    assert (wait.caller.name, wait.samples, wait.ms, wait.ms_per_frame) == ("pace", 130, 260, pytest.approx(13))


@pytest.mark.parametrize(
    ("times", "unit", "before", "after"),
    [({}, "points", 25, 50), ({"before_frame_ms": 10, "after_frame_ms": 20}, "ms/frame", 5, 20)],
)
def test_a_diffs_tree_adds_up_its_threads(write, times, unit, before, after):
    old = write("thread-1;draw 10\nthread-1;rest 90\nthread-2;draw 40\nthread-2;rest 60\n", "a.txt")
    new = write("thread-1;draw 30\nthread-1;rest 70\nthread-2;draw 70\nthread-2;rest 30\n", "b.txt")
    tree = diff_tree(aps5conv.diff(old, new, **times))
    node = tree.tree.node_of[([function.name for function in tree.functions].index("draw"),)]
    assert (tree.unit, tree.before_samples[node], tree.after_samples[node]) == (unit, 50, 100)
    assert (tree.before[node], tree.after[node], tree.blame[node]) == pytest.approx((before, after, after - before))


def test_a_window_has_its_own_failed_walks_and_time_suspended(load, write):
    early = write("# samples=100 suspended_us_mean=10.0\nf 99\n", "early.txt")
    late = write("# samples=400 suspended_us_mean=25.0\nf 395\n")
    found = diagnose(load(late, since=early))
    assert (found.samples, found.failed_walks, found.suspended_us_mean) == (296, 4, 30)


def test_whole_counts_keep_their_time_beside_weights_with_fractions(load, write):
    whole, fractions = write("f 30\ng 10\n", "a.txt"), write("h 0.5\n", "b.txt")
    profile = load([whole, fractions], frame_ms=8)
    rows = {row.function.name: (profile.unit.number(row.samples), row.ms_per_frame) for row in profile.hottest()}
    assert rows == {"f": (30, 6), "g": (10, 2), "h": (0.5, 8)}
    assert profile.unit.number(profile.captured) == 40.5


def test_the_spread_between_repeats_is_pooled_with_the_usual_one():
    sides = [10, 11, 13], [14, 17, 18]
    own = [statistics.variance(side) / statistics.mean(side) ** 2 for side in sides]
    freedom = 2 + 2 + 3
    pooled = (2 * own[0] + 2 * own[1] + 3 * 0.04**2) / freedom
    old, new = map(statistics.mean, sides)
    t = (new - old) / math.sqrt(pooled * (old**2 + new**2) / 3)
    found = chance(*([Estimate(value, 0) for value in side] for side in sides))
    assert found == pytest.approx(student_tail(t, freedom))
