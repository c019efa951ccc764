"""Files from real recorders give the totals that the real viewers compute, and the viewers read our units."""

import gzip
import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import accumulate, pairwise
from operator import itemgetter
from pathlib import Path

import jsonschema
import pytest

import aps5conv
from tests.plugins.inputs.json_profiles import documents
from tests.plugins.inputs.json_profiles.documents import event, saved
from tests.support import viewers

SPEEDSCOPE = ("chromium", "npm:playwright-core", "npm:speedscope")
FIREFOX = "npm:@firefox-devtools/profiler-cli"

# It runs until py-spy has had enough and ends it, however long py-spy takes to attach.
PYTHON = """
import time
def spin(rounds):
    for _ in range(rounds):
        sum(range(500))
def outer():
    spin(300)
end = time.monotonic() + 120
while time.monotonic() < end:
    outer()
    spin(200)
"""
JAVASCRIPT = """
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function litter() { let kept = []; for (let i = 0; i < 1e6; i++) kept[i % 1e5] = {i}; }
fib(33); litter();
"""
C = """
#include <pthread.h>
volatile long sum;
void inner(void) { for (long i = 0; i < 40000000; i++) sum += i; }
void *outer(void *unused) { inner(); for (long i = 0; i < 20000000; i++) sum ^= i; return 0; }
int main(void) { pthread_t other; pthread_create(&other, 0, outer, 0); outer(0); pthread_join(other, 0); }
"""


def record(*command):
    environment = os.environ | {"HOME": os.getcwd()}
    done = subprocess.run([viewers.find(command[0]), *command[1:]], capture_output=True, env=environment, timeout=300)
    return done.stderr.decode()


def totals(profile, scale=1):
    """As a viewer spells them: without the file, and so with namesakes added up."""
    names = [re.sub(r" \([^()]*\)$", "", function.name) for function in profile.functions]
    own, inclusive = Counter(), Counter()
    for stack, count in profile.function_stacks().items():
        own[names[stack[-1]]] += count
        inclusive.update(dict.fromkeys({names[index] for index in stack}, count))
    return {name: (own[name] * scale, count * scale) for name, count in inclusive.items()}


def assert_close(ours, theirs, names, margin):
    for name in names:
        assert ours.get(name, (0, 0)) == pytest.approx(theirs.get(name, (0, 0)), abs=margin), name


@pytest.mark.needs("py-spy", *SPEEDSCOPE)
def test_py_spy(load, write):
    program = [sys.executable, write(PYTHON, "w.py")]
    said = record("py-spy", "record", "-d", "2", "-f", "speedscope", "-o", "py.json", "--", *program)
    assert Path("py.json").exists(), said
    profile, theirs = load("py.json"), viewers.speedscope_import("py.json")
    assert (profile.unit.name, profile.sampling.interval_ms) == ("samples", 10)
    assert {"spin (w.py)", "outer (w.py)"} <= {function.name for function in profile.functions}
    assert_close(totals(profile, 0.01), theirs, theirs | totals(profile), 1e-9)


@pytest.mark.needs("node", *SPEEDSCOPE)
def test_node(load, write):
    record("node", "--cpu-prof", "--cpu-prof-name=w.cpuprofile", write(JAVASCRIPT, "w.js"))
    # speedscope leaves samples that are out of order where they are, and has names of its own for nameless functions.
    document = json.loads(Path("w.cpuprofile").read_bytes())
    rows = sorted(zip(accumulate(document["timeDeltas"]), document["samples"], strict=True), key=itemgetter(0))
    document["samples"] = [sample for _, sample in rows]
    document["timeDeltas"] = [later - earlier for earlier, later in pairwise([0, *(time for time, _ in rows)])]
    ours = totals(load("w.cpuprofile"), 0.001)
    theirs = viewers.speedscope_import(saved(write, document, "sorted.cpuprofile"))
    assert {"fib", "litter", "(garbage collector)"} <= set(ours)
    assert_close(ours, theirs, [name for name in ours | theirs if "(anonymous" not in name], 1e-6)


@pytest.mark.needs("node")
def test_node_with_two_profilers_at_once(load, write):
    tracing = "--trace-event-categories=disabled-by-default-v8.cpu_profiler"
    record("node", "--cpu-prof", "--cpu-prof-name=w.cpuprofile", tracing, write(JAVASCRIPT, "w.js"))
    assert load("node_trace.1.log").total == pytest.approx(load("w.cpuprofile").total, rel=0.4)


@pytest.mark.parametrize(
    ("document", "scale"),
    [
        (documents.cpuprofile([3, 6, 5, 6, 4, 5, 2, 2], [0, 1, 2, 4, 8, 16, 32, 64]), 1e-3),
        (
            [
                event("E", "a", 9),
                event("X", "c", 2, 3),
                event("X", "b", 2, 3),
                event("B", "a", 0),
                event("B", "d", 9),
                event("X", "c", 11, 1),
                event("X", "c", 12, 4, args={"file": "é.h", "lines": [1, 2.5]}),
            ],
            1e-3,
        ),
        (documents.from_the_panel(documents.gecko("(root)", "f (http://h/a.js:3:1)", "g (self-hosted:9:0)")), 1e-6),
    ],
    ids=["cpuprofile", "trace", "gecko"],
)
@pytest.mark.needs(*SPEEDSCOPE)
def test_speedscope_counts_the_hard_cases_alike(load, write, document, scale):
    ours, theirs = totals(load(saved(write, document)), scale), viewers.speedscope_import("in.json")
    assert_close(ours, theirs, ours | theirs, 1e-9)


@pytest.mark.needs("gcc", "perf", "samply", FIREFOX)
def test_samply(load, write):
    assert not record("gcc", "-O0", "-no-pie", "-fno-omit-frame-pointer", "-pthread", write(C, "w.c"), "-o", "w")
    said = record("perf", "record", "-N", "-e", "cpu-clock", "-F", "997", "-g", "-o", "perf.data", "./w")
    said += record("samply", "import", "perf.data", "--save-only", "-o", "w.json.gz")
    assert Path("w.json.gz").exists(), said
    profile = load("w.json.gz")
    report = [viewers.find("perf"), "report", "--stdio", "-n", "--no-children", "-g", "none", "-s", "sym"]
    listing = subprocess.run(report, capture_output=True, text=True).stdout
    by_perf = {name: int(count) for count, name in re.findall(r"(\d+) +\[\.\] (inner|outer) *$", listing, re.M)}
    assert {name: totals(profile)[name][0] for name in ("inner", "outer")} == by_perf

    # The viewer is kept from naming anything, so it counts by address.
    Path("w").unlink()
    unnamed = load("w.json.gz")
    theirs = viewers.firefox(Path("w.json.gz"))[None]
    own = {f"{row.function.start:#x}": row.samples for row in unnamed.hottest() if row.function.name.startswith("w+")}
    assert own
    assert own == {name: theirs[name][0] for name in own}
    assert profile.total == sum(own for own, _ in theirs.values())
    assert [(thread.process, thread.never_waits) for thread in profile.threads] == [("w", True)] * 2

    export = aps5conv.convert(profile, "firefox")[0]
    assert viewers.firefox(export)[None] == totals(profile)
    assert totals(load(export)) == totals(profile)


@pytest.mark.parametrize("version", [49, 66, 75])
@pytest.mark.needs(FIREFOX)
def test_the_firefox_profiler_counts_each_layout_alike(load, write, version):
    path = saved(write, documents.firefox(version, weight=[1, 2, 4, 8, 16]))
    assert totals(load(path)) == viewers.firefox(path)[None] == {"main": (1, 15), "draw": (6, 14), "bind": (8, 8)}


@pytest.mark.parametrize(
    ("unit", "weight_type"), [("bytes", "bytes"), ("milliseconds", "tracing-ms"), ("none", "samples")]
)
@pytest.mark.needs(FIREFOX, *SPEEDSCOPE)
def test_the_viewers_read_our_units(load, write, unit, weight_type):
    weights = [3, 2] if unit == "bytes" else [1.5, 0.25]
    profile = load(saved(write, documents.speedscope(documents.sampled([[0, 1], [0]], weights, unit))))
    expected = {"a": (weights[1], sum(weights)), "b": (weights[0], weights[0])}
    (export,) = aps5conv.convert(profile, "speedscope")
    schema = viewers.NODE_MODULES / "speedscope/dist/release/file-format-schema.json"
    jsonschema.validate(json.loads(export.read_bytes()), json.loads(schema.read_bytes()))
    written, scale = ("nanoseconds", 1e6) if unit == "milliseconds" else (unit, 1)
    assert json.loads(export.read_bytes())["profiles"][0]["unit"] == written
    assert viewers.speedscope_import(export) == {name: (a * scale, b * scale) for name, (a, b) in expected.items()}
    with viewers.firefox_session(aps5conv.convert(profile, "firefox")[0]) as ask:
        answer = ask("thread", "functions", "--thread", "t-0", "--limit", "0")
    assert {f["name"]: (f["selfSamples"], f["totalSamples"]) for f in answer["functions"]} == expected
    (export,) = Path().glob("*.firefox.json.gz")
    assert json.loads(gzip.decompress(export.read_bytes()))["threads"][0]["samples"]["weightType"] == weight_type


@pytest.mark.needs(FIREFOX)
def test_the_firefox_profiler_counts_geckos_own_format_alike(load, write):
    document = documents.gecko("Label", "f (http://host/a.js:3:1)")
    document["meta"]["categories"] = [{"name": "Other", "color": "grey"}]
    path = saved(write, document | {"pausedRanges": []})
    assert totals(load(path)) == viewers.firefox(path)[None] == {"Label": (1, 4), "f": (3, 3)}
