"""What we write for speedscope and the Firefox Profiler comes back as it was."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aps5conv
from aps5conv.api import CaptureBuilder, Clock, Frame, Function, Identity, Location, Module, Sampling, Timed, Unit
from aps5conv_plugins.outputs.viewers import firefox
from tests.plugins.inputs.json_profiles.documents import firefox as firefox_document
from tests.plugins.inputs.json_profiles.documents import saved, stacks_of
from tests.support.corpus import KINDS, LIBS
from tests.support.runs import BAD

DATA = Path(__file__).parent / "data"
each_format = pytest.mark.parametrize("to", ["speedscope", "firefox"])

UNITS = [
    Unit(),
    Unit(decimals=2),
    Unit(of="page-faults", is_time=False),
    Unit(name="nanoseconds", of="cpu"),
    Unit(name="bytes", of="inuse_space", is_time=False),
    Unit(name="objects", is_time=False),
]
ROWS = st.tuples(
    st.lists(st.integers(0, 6), min_size=1, max_size=4),
    st.one_of(st.just(1), st.integers(1, 50), st.integers(10**7, 10**8)),
    st.sampled_from(["working", "waiting"]),
    st.integers(0, 9),
)
THREADS = st.lists(
    st.tuples(
        st.sampled_from(["", "Render", "All threads", "a: one mean frame"]), st.lists(ROWS, min_size=1, max_size=6)
    ),
    min_size=1,
    max_size=3,
)


def capture_of(threads, unit, timing, interval_ms, never_waits):
    builder = CaptureBuilder()
    game = builder.separate_module(Module("game.exe", (Identity(0x5000, 77),)))
    lib = builder.separate_module(Module("libm.so.6").as_recorded(build_id="ab" * 20))

    def at(module, function, *inlined, file="", line=0):
        frames = [Frame(builder.function(each, module), file, line) for each in (function, *inlined)]
        return builder.named(Location(module, None, False), frames)

    draw = Function("_Z4drawi", start=0x10, style="full").with_aliases(("_Z5painti",))
    locations = [
        at(game, draw, Function("bind"), file="draw.cpp", line=5),
        at(game, draw, file="draw.h", line=9),
        at(game, Function("step", start=0x20)),
        at(game, Function("step", start=0x30)),
        at(lib, Function("step", start=0x20, kind="guess")),
        at(lib, Function("", start=0x44, kind="address")),
        builder.label("f (w.py:5)"),
    ]
    for index, (name, rows) in enumerate(threads):
        thread = builder.thread(index + 1, name, pid=1 + index // 2, process="game")
        thread.never_waits, thread.waiting = never_waits, {}
        for stack, count, state, second in rows:
            end = second + 1 if timing == "stretches" else second
            stack = tuple(locations[each] for each in stack)
            builder.add(thread, Timed(second / 3, end / 3, stack, count, "working" if never_waits else state))
        thread.times = thread.times if timing else None
    sampling = Sampling(interval_ms=interval_ms if unit.label == "samples" else None)
    return builder.build(sampling, clock=Clock(start_s=0, end_s=10 / 3) if timing else None, unit=unit)


def facts(profile, *, in_full):
    """With `in_full`, also what only the Firefox Profiler's format holds: every line, and times."""

    def spelled(stack):
        frames = [frame for location in stack for frame in profile.frames[location]]
        functions = [profile.functions[frame.function] for frame in frames]
        lines = tuple(frame[1:] for frame in frames) if in_full else ()
        return tuple((function, function.aliases) for function in functions), lines

    def counted(rows):
        found = Counter()
        for key, count in rows:
            found[key] += count
        return found

    def thread_facts(thread):
        rows = [row for row in thread.times or () if in_full and row.stack and row.state != "returns"]
        return (
            (thread.id, thread.name, thread.process_label, thread.never_waits, thread.total, thread.captured),
            counted((spelled(stack), count) for stack, count in thread.stacks.items()),
            counted((spelled(stack), count) for stack, count in thread.waiting.items()),
            counted(((round(r.start_s, 8), round(r.end_s, 8), spelled(r.stack)), r.samples) for r in rows),
        )

    threads = [thread_facts(thread) for thread in profile.threads if thread.total]
    return profile.unit, profile.sampling.interval_ms, profile.clock if in_full else None, threads


@pytest.fixture
def load_capture(load, write, install):
    install("made", MADE)
    import made

    def load_capture(capture):
        made.capture = capture
        return load(write("made\n"), input_format="made")

    return load_capture


MADE = """
from aps5conv.api import Input, hookimpl

@hookimpl
def aps5conv_inputs():
    yield Input(name="made", help="", detect=lambda source: False, read=lambda source, context: capture)
"""


@each_format
@given(
    threads=THREADS,
    unit=st.sampled_from(UNITS),
    timing=st.sampled_from([None, "instants", "stretches"]),
    interval_ms=st.sampled_from([None, 0.25, 1 / 3]),
    never_waits=st.booleans(),
)
def test_any_profile_comes_back(load, load_capture, to, threads, unit, timing, interval_ms, never_waits):
    profile = load_capture(capture_of(threads, unit, timing, interval_ms, never_waits))
    back = load(aps5conv.convert(profile, to)[0])
    assert facts(back, in_full=to == "firefox") == facts(profile, in_full=to == "firefox")


def assert_no_change(answer):
    assert answer["self"]
    assert [row for row in answer["self"] if row["before"] != row["after"]] == []


@each_format
@pytest.mark.parametrize("capture", [*KINDS.values(), BAD], ids=[*KINDS, "timed"])
@pytest.mark.parametrize("flags", [[], pytest.param(["--inline"], marks=pytest.mark.needs("llvm-symbolizer-19"))])
def test_a_capture_and_its_export_do_not_differ(run, to, capture, flags):
    naming = ["--libs", LIBS, "--no-system-dlls", *flags]
    assert run(capture, *naming, "--to", to, "-o", "export").status == 0
    assert_no_change(run("diff", capture, "export", *naming, "--json", "--top", 0).json)


@pytest.mark.parametrize("most_rows", [100, 10**6])
def test_a_filtered_run_keeps_its_stretches(load, monkeypatch, most_rows):
    monkeypatch.setattr(firefox, "_MOST_ROWS", most_rows)
    profile = load(BAD, busy=True)
    assert facts(load(aps5conv.convert(profile, "firefox")[0]), in_full=True) == facts(profile, in_full=True)


@each_format
def test_a_name_that_was_edited_wins_over_the_notes(load, write, to):
    data = aps5conv.convert(load(write("main;secret 5\n")), to)[0].read_bytes()
    document = json.loads(gzip.decompress(data) if to == "firefox" else data)
    notes = document.pop("aps5conv")
    edited = json.loads(json.dumps(document).replace("secret", "hidden")) | {"aps5conv": notes}
    assert stacks_of(load(write(json.dumps(edited)))) == {"main;hidden": 5}
    with pytest.raises(aps5conv.Error, match="a newer aps5conv"):
        load(write(json.dumps(document | {"aps5conv": notes | {"version": 2}})))


@pytest.mark.parametrize(
    "name",
    [
        "without-notes.speedscope.json",
        "without-notes.firefox.json",
        *(f"notes-1.{to}.json" for to in ("speedscope", "firefox")),
    ],
)
def test_what_earlier_releases_wrote(load, run, name):
    """Each is threads.folded, converted with `--interval 2 --frame-ms 16`."""
    source, back = load(DATA / "threads.folded"), load(DATA / name)
    assert [(t.id, t.waiting_total, stacks_of(back, t)) for t in back.threads] == [
        (t.id, t.waiting_total, stacks_of(source, t)) for t in source.threads
    ]
    assert (back.sampling.interval_ms, back.unit, back.clock) == (2, Unit(), None)
    assert_no_change(run("diff", DATA / "threads.folded", DATA / name, "--json").json)


def test_ours_in_the_layout_that_the_viewer_saves(load, write):
    document = firefox_document(75, stack=[0, 1, 1])
    document["meta"] |= {"importedFrom": "aps5conv", "product": "cpu.txt (the order of samples is not time)"}
    profile = load(saved(write, document))
    assert (stacks_of(profile), profile.clock) == ({"game.exe!main": 1, "game.exe!main;game.exe!draw": 2}, None)


def test_a_firefox_file_has_processes_and_build_ids(load_capture):
    threads = [("Render", [([4], 2, "working", 1)])] * 3
    (path,) = aps5conv.convert(load_capture(capture_of(threads, Unit(), "instants", 0.25, True)), "firefox")
    document = json.loads(gzip.decompress(path.read_bytes()))
    assert [(t["pid"], t["processName"], t["isMainThread"]) for t in document["threads"]] == [
        ("1", "game", True),
        ("1", "game", False),
        ("2", "game", False),
    ]
    assert document["threads"][0]["samples"]["threadCPUDelta"] == [250, 250]
    assert [(lib["codeId"], lib["breakpadId"]) for lib in document["libs"]] == [("ab" * 20, "AB" * 16 + "0")]
