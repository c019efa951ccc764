"""What the core does for any input plugin, and what it asks of one."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import aps5conv
from aps5conv.api import (
    CaptureBuilder,
    Clock,
    Context,
    Frame,
    Function,
    Location,
    Module,
    Origin,
    Sampling,
    Source,
    TextRules,
    Timed,
    Times,
)
from aps5conv.hooks import Registry
from aps5conv.reading.watch import Watcher
from tests.support.corpus import SMALL, counts
from tests.support.plugins import plugin, reader


def read_labels(source, context):
    builder = CaptureBuilder()
    for _, text in source.lines():
        if not text.startswith(("%", "#")):
            builder.thread().stacks[(builder.label(text),)] = 1
    return builder.build()


def mapped_at(address, offset):
    return Module("game").as_recorded(addresses="file offset", code_mapping=(address, offset))


def test_one_long_line_of_json_reaches_its_plugin(load, write, said, run):
    def read(source, context):
        builder = CaptureBuilder()
        builder.thread().stacks[(builder.label("f"),)] = json.loads(source.data)["count"]
        return builder.build()

    capture = write(json.dumps({"padding": "x" * 17_000_000, "count": 7}))
    mine = reader(read, priority=80, detect=lambda source: source.data.startswith(b'{"padding"'))
    assert (load(capture, plugins=plugin(mine)).total, said) == (7, [])
    assert run(capture).failed_with("this is JSON")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32", "utf-8-sig"])
def test_unicode_without_a_mark(load, write, encoding):
    assert counts(load(write("a;日本語 3\n".encode(encoding))))["日本語"] == (3, 3)


def test_a_format_has_its_own_header_and_code_page(load, write):
    rules = TextRules(kind_of=lambda text: "header" if text == "% mine" else "doubtful", encoding=lambda _: "shift_jis")
    mine = plugin(reader(read_labels, text=rules, suffix=".mine.txt", detect=lambda source: bool(source.header)))
    capture = write("A title\n% mine\n描画\n".encode("shift_jis"), "run.mine.txt")
    assert counts(load(capture, plugins=mine)) == {"描画": (1, 1)}
    assert aps5conv.convert(capture, "flamegraph", plugins=mine) == [Path("run.svg")]
    with pytest.raises(aps5conv.Error, match="will not be overwritten"):
        aps5conv.convert(write("a 1\n"), "collapsed", capture, plugins=mine)


def test_a_format_without_rules_has_the_samplers(load, write):
    capture = write("A title\n# 1 samples\nGröße\n".encode("cp1252"))
    assert counts(load(capture, plugins=plugin(reader(read_labels)))) == {"Größe": (1, 1)}
    assert Source(SMALL["addresses"].encode(), "in a test", Context()).header == (1, "# 10 samples")


def read_top_rows(source, context):
    builder = CaptureBuilder()
    thread, lines = builder.thread(), [text for _, text in source.lines()]
    thread.stacks = {(builder.label(text),): 1 for text in lines if text != "end"}
    thread.is_flat, thread.is_partial, thread.total = True, True, len(thread.stacks)
    ending = "whole" if lines[-1] == "end" else "short"
    return builder.build(origin=Origin(ending=ending, omits="keeps the top 2", twins=(Path("full.txt"),)))


def test_a_format_says_what_it_omits_and_where_its_stacks_are(load, write, said):
    mine = plugin(reader(read_top_rows))
    write("", "full.txt")
    profile = load(write("a\nb\nend\n"), since=write("a\nend\n", "early.txt"), plugins=mine)
    assert "early.txt keeps the top 2, so" in said[0]
    assert profile.where_stacks_are == "use full.txt"


def test_a_format_says_when_its_file_is_whole(write):
    watcher = Watcher(Path("in.txt"), Path("snaps"), Registry(plugin(reader(read_top_rows))), Context())
    write("a\n")
    assert (watcher.poll(1), watcher.poll(2)) == (None, None)
    write("a\nend\n")
    assert (watcher.poll(3), watcher.poll(4)) == (None, Path("snaps/00003.0.txt"))


def with_stacks(stacks):
    return lambda capture: replace(capture, threads=[replace(capture.threads[0], stacks=stacks, total=3)])


@pytest.mark.parametrize(
    ("spoil", "flaw"),
    [
        (with_stacks({(0,): -3}), "a count is -3"),
        (with_stacks({(0,): 3.0}), "no whole number"),
        (with_stacks({(0,): "3"}), "wrong type"),
        (with_stacks({(0,): 2}), "total is 3"),
        (with_stacks({(): 3}), "is empty"),
        (with_stacks({0: 3}), "no tuple"),
        (with_stacks({(7,): 3}), "location 7"),
        (with_stacks({(-1,): 3}), "location -1"),
        (lambda capture: replace(capture, threads=[replace(capture.threads[0], waiting={(0,): 4})]), "waits"),
        (lambda capture: replace(capture, threads=[]), "no thread"),
        (lambda capture: replace(capture, locations=[Location(2, 1, False)]), "module 2"),
        (lambda capture: replace(capture, locations=[Location(0, -1, False)]), "address"),
        (lambda capture: replace(capture, locations=[Location(None, 1, False)]), "neither"),
        (lambda capture: replace(capture, frames=[]), "frames for 0 of 1"),
        (lambda capture: replace(capture, frames=[(Frame(4),)]), "function 4"),
        (lambda capture: replace(capture, sampling=Sampling(interval_ms=float("nan"))), "interval_ms"),
        (lambda capture: replace(capture, locations=[Location(0, None, False)]), "neither"),
        (lambda capture: replace(capture, functions=[Function("f", "z.dll")]), "module is 'z.dll'"),
        (lambda capture: replace(capture, functions=[Function("f")], frames=[(Frame(0, "a.c", "12"),)]), "line"),
        (lambda capture: replace(capture, origin=None), "origin"),
        (lambda capture: replace(capture, modules=[Module("a.dll", ((4096, 1),))]), "no Identity"),
        (lambda capture: replace(capture, modules=[mapped_at(0.5, 0)]), "code mapping"),
        (lambda capture: replace(capture, modules=[mapped_at(0x401000, -5)]), "code mapping"),
        (lambda capture: replace(capture, clock=Clock(start_s=0, end_s=1)), "timed samples"),
        (lambda capture: None, "NoneType"),
    ],
)
def test_a_bad_capture_is_an_error_that_names_the_plugin(load, write, spoil, flaw):
    def read(source, context):
        builder = CaptureBuilder()
        builder.thread().stacks[(builder.address(builder.module("a.dll"), 1, False),)] = 3
        return spoil(builder.build())

    with pytest.raises(aps5conv.Error, match=f"in.txt: the input plugin mine returned a bad capture: .*{flaw}"):
        load(write("x\n"), plugins=plugin(reader(read)))


def test_a_count_of_zero_is_no_row(load, write):
    def read(source, context):
        builder = CaptureBuilder()
        builder.thread().stacks.update({(builder.label("never"),): 0, (builder.label("once"),): 1})
        return builder.build()

    assert counts(load(write("x\n"), plugins=plugin(reader(read)))) == {"once": (1, 1)}


def test_stretches_given_as_columns(load, write):
    def read(source, context):
        builder = CaptureBuilder()
        stacks = [(builder.label(name),) for name in ("never", "load", "draw")]
        builder.add_stretches(builder.thread(), [0, 2, 4], [2, 4, 6], [2, 1, 2], stacks, [5, 7, 1])
        return builder.build(clock=Clock(start_s=0, end_s=6))

    mine = plugin(reader(read))
    assert counts(load(write("x\n"), plugins=mine)) == {"draw": (6, 6), "load": (7, 7)}
    assert counts(load(write("x\n"), plugins=mine, window=(2, 6))) == {"draw": (1, 1), "load": (7, 7)}


def test_columns_may_come_in_batches(load, write):
    def read(source, context):
        builder = CaptureBuilder()
        stacks = [(builder.label(name),) for name in "ab"]
        builder.add_instants(builder.thread(), [1, 2], [0, 1], stacks)
        builder.add_instants(builder.thread(), [3, 4], [0, 0], stacks)
        return builder.build(clock=Clock(start_s=0, end_s=4))

    assert counts(load(write("x\n"), plugins=plugin(reader(read)))) == {"a": (3, 3), "b": (1, 1)}


@pytest.mark.parametrize("columns", [([0], [1, 2], [3, 4]), ([0, 1], [], [3, 4]), ([0, 1], [1, 2], [3])])
def test_columns_must_be_of_one_length(columns):
    starts, ends, samples = columns
    builder = CaptureBuilder()
    with pytest.raises(ValueError, match="not as many"):
        builder.add_stretches(builder.thread(), starts, ends, [0, 0], [(builder.label("f"),)], samples)


def test_a_stack_is_converted_once_for_all_its_rows():
    times = Times(
        [Timed(0, 1, (7, 8), 2), Timed(1, 2, (7,), 3), Timed(2, 2, (7, 8), 1), Timed(3, 4, (7,), 5, "waiting")]
    )
    asked = []

    def convert(stack, state):
        asked.append((stack, state))
        return len(asked)

    assert list(times.converted(convert)) == [(0, 1, 1, 2), (1, 2, 2, 3), (2, 2, 1, 1), (3, 4, 3, 5)]
    assert asked == [((7, 8), "working"), ((7,), "working"), ((7,), "waiting")]
