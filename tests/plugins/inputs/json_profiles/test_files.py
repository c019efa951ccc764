"""JSON files as people save them, cut off, and damaged."""

import copy
import gzip
import json
import subprocess
import sys

import pytest

import aps5conv
from aps5conv_plugins.inputs.json_profiles import tree
from tests.plugins.inputs.json_profiles.documents import (
    EACH_FORMAT,
    cpuprofile,
    event,
    evented,
    firefox,
    node,
    sampled,
    saved,
    speedscope,
    stacks_of,
    table,
)

each_format = pytest.mark.parametrize("name", EACH_FORMAT)


@each_format
def test_any_order_of_keys_indent_encoding_and_gzip(load, write, said, name):
    document = EACH_FORMAT[name]
    clean = stacks_of(load(saved(write, document)))
    text = json.dumps({"comment": "x" * 70_000, **dict(reversed(document.items()))}, indent=1).replace("\n", "\r\n")
    for data in (*map(text.encode, ("utf-8-sig", "utf-16", "utf-16-be")), gzip.compress(f"\n {text}\n".encode())):
        assert stacks_of(load(write(data, "any name"))) == clean
    assert (bool(clean), said) == (True, [])


def test_bytes_that_are_not_utf_8_keep_names_apart_and_change_no_other(run, write):
    events = [{"ph": "X", "name": name, "ts": 100 * at, "dur": 50} for at, name in enumerate(["Größe", "Grüße"])]
    write(json.dumps(events, ensure_ascii=False).encode("cp1252"))
    assert set(run("in.txt", "--json").counts) == {r"Gr\xf6\xdfe", r"Gr\xfc\xdfe"}
    write(json.dumps({"traceEvents": events, "cut": "~"}, ensure_ascii=False).encode().replace(b"~", b"\xe3"))
    assert set(run("in.txt", "--json").counts) == {"Größe", "Grüße"}


def test_a_code_fence_is_named_as_the_cause(run, write):
    assert run(write(f"```json\n{json.dumps(EACH_FORMAT['trace'])}\n```\n")).failed_with("in a code fence")


def test_standard_input(spawn):
    done = spawn("-", "--json", input=json.dumps(EACH_FORMAT["speedscope"]).encode())
    assert json.loads(done.stdout)["samples"] == 9


def test_other_runs_import_no_json_reader(write):
    code = "import sys, aps5conv; aps5conv.load(sys.argv[1]); print([m for m in sys.modules if 'json_profiles' in m])"
    done = subprocess.run([sys.executable, "-c", code, write("[unknown];f 1\n")], capture_output=True, text=True)
    assert done.stdout == "[]\n"


@pytest.mark.parametrize("ending", ["", ",", ",\n", ",\n]"])
def test_a_list_of_events_needs_no_closing_bracket(load, write, said, ending):
    text = json.dumps([event("X", "a", 0, 2), event("X", "b", 2, 3, args={})])[:-1] + ending
    assert (stacks_of(load(write(text))), said) == ({"a": 2000, "b": 3000}, [])


@pytest.mark.parametrize(
    ("document", "answers"),
    [
        (EACH_FORMAT["speedscope"], [{"a;b": 3, "a": 2}, {"a;b": 3, "a": 2, "c": 4}]),
        (
            cpuprofile(),
            [{"main": 10_000}, {"main": 10_000, "main;work": 20_000}, {"main": 10_000, "main;work": 50_000}],
        ),
        (
            {"traceEvents": [event("X", "\u00e9", 0, 25), event("X", "b", 25, 1)]},
            [{"\u00e9": 25_000}, {"\u00e9": 25_000, "b": 1000}],
        ),
        (
            [event("X", "a", 0, 2, args={}), {"args": {}, **event("X", "b", 2, 1)}],
            [{"a": 2000}, {"a": 2000, "b": 1000}],
        ),
        (firefox(stack=[0]), [{"game.exe!main": 1}]),
    ],
)
def test_a_file_cut_anywhere_gives_a_true_part_and_says_so(load, write, said, document, answers):
    text, found = json.dumps(document), []
    for length in range(max(3, len(text) - 100), len(text)):
        said.clear()
        try:
            stacks = stacks_of(load(write(text[:length])))
        except aps5conv.Error as failure:
            problem = str(failure)
        else:
            problem = "".join(said)
            found += [] if stacks in found else [stacks]
        is_a_whole_list = text[0] == "[" and text[:length].count("{") == text[:length].count("}")
        assert "cut off" in problem or "not a capture" in problem or is_a_whole_list, text[:length]
    assert found == answers


def test_other_json_is_refused(run, write):
    summary = run(write("main 1\n"), "--json").out
    for text in (summary, '{"a": 1}\n{"a": 2}\n', '[{"a": 1}]', '{"nodes": [], "links": []}'):
        assert run(write(text)).failed_with("JSON", "not a capture")
    assert run(write(summary), "--from", "trace").failed_with("this is no trace profile")


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (firefox(prefix=[2, 0, 1]), "its own caller"),
        (firefox(stack=[-1]), "no stack -1"),
        (firefox(weight=[1, 1, -1, 1, 1]), "negative weights"),
        (firefox(weight=[1]), "differ in length"),
        (firefox(weight_type="watts"), "watts"),
        (cpuprofile(nodes=[node(2, "a", [3]), node(3, "b", [2])]), "its own caller"),
        (cpuprofile(nodes=[node(2, "a"), node(3, "b"), node(2, "c")]), "node 2 has two definitions"),
        (cpuprofile(nodes=[node(1, "a", [2, 3]), node(2, "b", [3]), node(3, "c")]), "node 3 has two callers"),
        (cpuprofile([9], [1]), "no node 9"),
        (cpuprofile([2, 2], [1, 2e15]), "its times go from"),
        (speedscope(sampled([[0]], [float("nan")])), "a weight is nan"),
        (speedscope(sampled([[0]], [1e300])), "a weight is 1e+300"),
        (speedscope(sampled([[0]], [1e17])), "over the limit"),
        (speedscope(sampled([[-1]], [1])), "no frame -1"),
        (speedscope(sampled([[0]], [1], "furlongs")), "furlongs"),
        (speedscope(evented(("O", 0, 5), ("C", 0, 9), ("O", 0, 1))), "an event at 1 follows one at 9"),
        (speedscope(evented(("O", 0, 5), ("C", 1, 9))), "not open"),
        ([event("X", "a", 0, -1)], "a duration is -1"),
        ([event("X", "a", float("inf"), 1)], "a time is inf"),
        ([event("C", "memory", 0)], "no B, E or X events"),
        ('{"traceEvents": ' + "[" * 200_000, "nested more deeply"),
        ('{"traceEvents": [\n{"ph": X}, 1]}', "in.json:2: the JSON is malformed at column 8"),
        ('[{"ph": "X", "ts": ' + "9" * 5000 + "}]", "thousands of digits"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_bad_file_gets_a_clear_error(run, write, document, words):
    path = write(document, "in.json") if isinstance(document, str) else saved(write, document)
    assert run(path).failed_with("in.json", words)


def places_in(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places_in(value[key], (*path, key))


@each_format
def test_a_wrong_value_anywhere_never_makes_the_plugin_fail(load, write, name):
    wrong = [None, -5, 1.5, "\ud800", [[]], {}, 10**30]
    for number, (*path, last) in enumerate(places_in(EACH_FORMAT[name])):
        parent = document = copy.deepcopy(EACH_FORMAT[name])
        for key in path:
            parent = parent[key]
        parent[last] = wrong[number % len(wrong)]
        try:
            outcome = str(load(saved(write, document)).total)
        except aps5conv.Error as failure:
            outcome = str(failure)
        assert "plugin" not in outcome, document


def test_a_chain_that_expands_past_the_limit_is_refused(run, write, monkeypatch):
    monkeypatch.setattr(tree, "MOST_FRAMES", 100_000)
    nodes = [node(id, "f", [id + 1]) for id in range(1000)]
    assert run(saved(write, cpuprofile([999, 999], [1, 1], nodes))).status == 0
    assert run(saved(write, cpuprofile(range(1000), [1] * 1000, nodes))).failed_with("limit of 100,000 frames")
    assert run(saved(write, [event("X", "f", ts, 1000) for ts in range(1000)])).failed_with("limit of 100,000 frames")


def nested_calls(threads, depth):
    return [event("X", "f", ts, 1000 - 2 * ts, tid) for tid in range(threads) for ts in range(depth)]


def nested_samples(threads, depth):
    frames = {id: {"name": "f", "parent": id - 1 if id else None} for id in range(depth)}
    samples = [{"tid": tid, "ts": id, "sf": id} for tid in range(threads) for id in frames]
    return {"traceEvents": [], "stackFrames": frames, "samples": samples}


def nested_in_firefox(threads, depth):
    document = firefox(version=60, stack=range(depth))
    document["shared"]["stackTable"] = table(frame=[0] * depth, prefix=[None, *range(depth - 1)])
    document["threads"] *= threads
    return document


@pytest.mark.parametrize("document", [nested_calls, nested_samples, nested_in_firefox])
def test_a_shared_stack_counts_a_tenth_for_each_further_thread(run, write, monkeypatch, document):
    """The stacks up to a depth of 400 hold 80,200 frames, and their tenths, rounded down, 7,840."""
    monkeypatch.setattr(tree, "MOST_FRAMES", 100_000)
    assert run(saved(write, document(threads=3, depth=400))).status == 0
    assert run(saved(write, document(threads=4, depth=400))).failed_with("limit of 100,000 frames")


@pytest.mark.parametrize(("depth", "status"), [(3, 0), (4000, 2)])
def test_stacks_may_not_repeat_a_long_name_without_limit(run, write, depth, status):
    profile = {"type": "sampled", "name": "main", "unit": "none", "samples": [[0] * depth], "weights": [1]}
    result = run(saved(write, {"shared": {"frames": [{"name": "n" * 300_000}]}, "profiles": [profile]}))
    assert (result.status, "1,000,000,000 characters" in result.err) == (status, bool(status))


def test_functions_may_not_share_a_long_name_without_limit(run, write):
    document = firefox()
    document["threads"][0]["stringArray"][0] = "n" * 1_000_000
    document["threads"][0]["funcTable"] = {"name": [0] * 1001, "lineNumber": list(range(1, 1002))}
    assert run(saved(write, document)).failed_with("in.json", "1,000,000,000 characters")


def test_threads_hold_a_shared_stack_once(load, write):
    profile = load(saved(write, nested_in_firefox(threads=5, depth=20)))
    assert len(profile.threads) == 5
    assert len({id(stack) for thread in profile.threads for stack in thread.stacks}) == 20
