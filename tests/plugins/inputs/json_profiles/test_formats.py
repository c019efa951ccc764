"""How each format is counted. The expected numbers are worked out by hand from the documents."""

import pytest

import aps5conv
from tests.plugins.inputs.json_profiles.documents import (
    NODES,
    chunked_profile,
    cpuprofile,
    event,
    evented,
    firefox,
    from_the_panel,
    gecko,
    node,
    sampled,
    saved,
    speedscope,
    stacks_of,
)
from tests.support.corpus import LIBS, truth

VERSIONS = [41, 49, 56, 58, 60, 66, 70, 71, 75]


@pytest.fixture
def read(load, write):
    return lambda document, **options: load(saved(write, document), **options)


def in_microseconds(profile):
    assert profile.unit.name == "nanoseconds"
    return {stack: count / 1000 for stack, count in stacks_of(profile).items()}


@pytest.mark.parametrize(
    ("unit", "name", "counts"),
    [
        ("none", "samples", (15, 20)),
        ("bytes", "bytes", (2, 2)),
        ("nanoseconds", "nanoseconds", (2, 2)),
        ("microseconds", "nanoseconds", (1500, 2000)),
        ("milliseconds", "nanoseconds", (1_500_000, 2_000_000)),
        ("seconds", "nanoseconds", (1_500_000_000, 2_000_000_000)),
    ],
)
def test_speedscope_has_every_unit(read, unit, name, counts):
    profile = read(speedscope(sampled([[0, 1], [0], []], [1.5, 2, 7], unit)))
    assert (profile.unit.name, stacks_of(profile)) == (name, dict(zip(["a;b", "a"], counts, strict=True)))
    assert (profile.clock, profile.unit.decimals) == (None, 1 if unit == "none" else 0)


def test_rows_of_equal_weight_are_samples(read):
    document = speedscope(sampled([[0], [0], [1]], [0.01] * 3, "seconds", 'Process 4 Thread 0x1F "Main"'))
    profile, (thread,) = read(document), read(document).threads
    assert (stacks_of(profile), profile.unit.name, profile.sampling.interval_ms) == ({"a": 2, "b": 1}, "samples", 10)
    assert (thread.pid, thread.id, thread.name) == (4, 31, "Main")
    assert stacks_of(read(document, value="time")) == {"a": 20_000_000, "b": 10_000_000}


def test_profiles_of_unlike_units_are_not_added_and_namesakes_stay_two_threads(read):
    document = speedscope(sampled([[0]], [5], "bytes"), sampled([[1]], [2]), sampled([[2]], [3]))
    assert stacks_of(read(document)) == {"a": 5}
    assert [thread.total for thread in read(document, value="samples").threads] == [2, 3]


def test_py_spys_frames_need_its_idle_samples(run, write):
    path = saved(write, speedscope(sampled([[0], [0]], [0.01, 0.01], "seconds")) | {"exporter": "py-spy@0.4.0"})
    assert ("--idle" in run(path).err, "--idle" in run(path, "--frame-ms", 16).err) == (False, True)


def test_an_evented_profile_has_times_and_forgives_rounding(read):
    events = [("O", 0, 10), ("O", 1, 11), ("C", 1, 13.0000001), ("O", 2, 13), ("C", 2, 18), ("C", 0, 20)]
    assert in_microseconds(read(speedscope(evented(*events)))) == {"a": 3000, "a;b": 2000, "a;c": 5000}
    assert in_microseconds(read(speedscope(evented(*events)), window=(0.002, 0.004))) == {"a;b": 1000, "a;c": 1000}
    assert stacks_of(read(speedscope(evented(("O", 0, 0), ("O", 1, 1), ("C", 1, 4), unit="none")))) == {
        "a": 1,
        "a;b": 3,
    }


def test_a_function_is_told_by_its_file_and_not_by_the_line_that_ran(read):
    places = [("a/job.py", 3), ("a/job.py", 4), ("b/job.py", 3), ("C:\\src\\net.py", 1), ("lib/os/__init__.py", 1)]
    frames = [{"name": "run", "file": file, "line": line} for file, line in places]
    profile = read(speedscope(sampled([[0], [1], [2], [3], [4]], [1, 2, 4, 8, 16]), frames=frames))
    assert stacks_of(profile) == {
        "run (a/job.py)": 3,
        "run (b/job.py)": 4,
        "run (net.py)": 8,
        "run (os/__init__.py)": 16,
    }
    assert {(frame.file, frame.line) for frames in profile.frames for frame in frames} == set(places)


def test_a_script_function_that_moved_is_one_in_a_diff(run, write):
    def at(line):
        nodes = [node(1, "(root)", [2]), node(2, "draw", url="file:///src/app.js", line=line)]
        return saved(write, cpuprofile([2, 2], [1, 9], nodes), f"{line}.cpuprofile")

    assert run(at(4), "--json").counts == {"draw (app.js:5)": (9000, 9000)}
    (row,) = run("diff", at(4), at(7), "--json").json["self"]
    assert row["symbol"] == "draw (app.js:*)"


@pytest.mark.parametrize(
    ("before", "after", "row"),
    [
        ("node:internal/modules/cjs/loader", "node:internal/modules/cjs/loader", "draw (loader:*)"),
        ("http://host/", "http://host/", "draw (host/:*)"),
        ("http://host/app.js?t=1700", "http://host/app.js?t=1800", "draw (app.js:*)"),
    ],
)
def test_a_script_needs_no_plain_file_name_for_that(run, write, before, after, row):
    def at(url, line):
        nodes = [node(1, "(root)", [2]), node(2, "draw", url=url, line=line)]
        return saved(write, cpuprofile([2, 2], [1, 9], nodes), f"{line}.cpuprofile")

    assert [each["symbol"] for each in run("diff", at(before, 4), at(after, 7), "--json").json["self"]] == [row]


@pytest.mark.parametrize(
    ("urls", "names"), [(["", ""], ["f (?:3)", "f (?:8)"]), (["a?1", "a?2"], ["f (a?1:3)", "f (a?2:8)"])]
)
def test_namesakes_without_files_of_their_own_stay_two(read, urls, names):
    nodes = [node(1, "(root)", [2, 3, 4]), node(2, "f", url=urls[0], line=2), node(3, "f", url=urls[1], line=7)]
    profile = read(cpuprofile([2, 3, 4, 4], [0, 1, 2, 4], [*nodes, node(4, "alone", line=9)]))
    assert in_microseconds(profile) == {names[0]: 1, names[1]: 2, "alone": 4}


@pytest.mark.parametrize(("exporter", "column"), [("pyinstrument", None), ("speedscope@1.20.0", 5)])
def test_a_speedscope_line_tells_functions_apart_if_it_is_where_they_begin(read, exporter, column):
    frames = [{"name": "run", "file": "job.py", "line": line, "col": column} for line in (3, 20)]
    document = speedscope(sampled([[0], [1]], [1, 2]), frames=frames) | {"exporter": exporter}
    assert stacks_of(read(document)) == {"run (job.py:3)": 1, "run (job.py:20)": 2}


def test_a_v8_sample_lasts_until_the_next_in_time(read):
    document = cpuprofile([2, 3, 2, 3], [10, 30, -10, 40])  # At 10, 40, 30 and 70.
    assert in_microseconds(read(document)) == {"main": 30, "main;work": 30}
    assert stacks_of(read(document, value="samples")) == {"main": 2, "main;work": 2}
    assert read(document, value="samples").sampling.interval_ms == 0.02


def test_v8s_own_frames(read):
    profile = read(cpuprofile([3, 6, 5, 6, 4, 5, 2], [0, 1, 2, 4, 8, 16, 32]))
    collector = "main;work;(garbage collector)"
    assert in_microseconds(profile) == {"main;work": 1, collector: 2 + 8, f"{collector};(program)": 4, "(program)": 32}


def test_the_old_cpuprofile_and_one_with_only_counts(read):
    work = {"id": 3, "functionName": "work", "url": "a.js", "lineNumber": 4, "hitCount": 2, "children": []}
    head = {"id": 1, "functionName": "(root)", "children": [{"id": 2, "functionName": "", "children": [work]}]}
    old = {"head": head, "startTime": 2, "endTime": 3}
    timed = old | {"samples": [3, 2, 3], "timestamps": [2_000_010, 2_000_015, 2_000_035]}
    assert in_microseconds(read(timed)) == {"(anonymous);work (a.js:4)": 5, "(anonymous)": 20}
    assert stacks_of(read(old)) == {"(anonymous);work (a.js:4)": 2}


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([("E", "a", 9), ("X", "b", 2, 3), ("B", "a", 0)], {"a": 6, "a;b": 3}),
        ([("B", "a", 0), ("B", "b", 1), ("E", None, 3), ("E", None, 4)], {"a": 2, "a;b": 2}),
        ([("B", "a", 0), ("B", "b", 1), ("E", "a", 3), ("E", "b", 3)], {"a": 1, "a;b": 2}),
        ([("B", "a", 0), ("X", "b", 4, 2)], {"a": 4, "a;b": 2}),
        ([("E", "gone", 1), ("X", "a", 0, 2)], {"a": 2}),
        ([("E", "a", 1), ("B", "a", 1), ("X", "b", 0, 5)], {"b": 5}),
        ([("X", "b", 0, 2), ("X", "a", 0, 5), ("X", "c", 2, 3)], {"a;b": 2, "a;c": 3}),
        ([("X", "a", "10", "5"), ("X", "b", "9", "8")], {"b": 3, "b;a": 5}),
        ([("X", "a", 0, 5), ("X", "b", 4, 5)], {"a": 4, "a;b": 1, "b": 4}),
        ([("X", "a", 1.7e15, 0.5), ("i", "mark", 0), ("X", "b", 1.7e15 + 1, 0.25)], {"a": 0.5, "b": 0.25}),
    ],
)
def test_trace_events(read, events, expected):
    assert in_microseconds(read([event(*each) for each in events])) == expected


def test_an_events_args_are_part_of_its_name_unless_names_are_short(run, write):
    events = [
        event("B", "Parse", 0, args={"file": "é.h"}),
        event("X", "Parse", 1, 2, args={"file": "b.h", "line": 3}),
        event("E", "Parse", 7, args={"result": 0}),
        event("X", "Link", 8, 1, args={}),
    ]
    whole, short = run(saved(write, events), "--json"), run("in.json", "--json", "--names", "short")
    assert whole.counts == {
        'Parse {"file":"é.h"}': (5000, 7000),
        'Parse {"file":"b.h","line":3}': (2000, 2000),
        "Link": (1000, 1000),
    }
    assert "--names short" in whole.err
    assert (short.counts, short.err) == ({"Parse": (7000, 7000), "Link": (1000, 1000)}, "")


def test_an_events_name_has_no_offset_and_no_line_that_ran(read):
    names = ["mip_level+1", "mip_level+2", "<lambda> (a.py:3)", "<lambda> (a.py:9)"]
    events = [event("X", name, start, 1) for start, name in enumerate(names)]
    assert in_microseconds(read(events)) == dict.fromkeys(names, 1)


def test_a_traces_threads_and_processes_have_their_names(read):
    events = [
        event("X", "a", 0, 1, tid=1.0),
        event("X", "a", 5, 2, tid="1"),
        event("X", "b", 0, 4, tid="GPU"),
        event("M", "thread_name", None, args={"name": "Render"}),
        event("M", "process_name", None, args={"name": "game"}),
    ]
    profile = read({"traceEvents": events})
    assert [(t.process_label, t.id, t.name, stacks_of(profile, t)) for t in profile.threads] == [
        ("game (7)", 1, "Render", {"a": 3000}),
        ("game (7)", None, "GPU", {"b": 4000}),
    ]


def test_chromes_profile_in_chunks(read):
    def chunk(ts, nodes, samples, deltas):
        data = {"cpuProfile": {"nodes": nodes, "samples": samples}, "timeDeltas": deltas}
        return event("P", "ProfileChunk", ts, tid=99, id="0x1", args={"data": data})

    root, main, work = ({"id": each["id"], "callFrame": each["callFrame"]} for each in NODES[:3])
    events = [
        chunk(90, [work | {"parent": 2}], [3, 2], [10, 20]),
        chunk(80, [root, main | {"parent": 1}], [2], [5]),
        event("P", "Profile", 50, id="0x1", args={"data": {"startTime": 50}}),
        event("X", "Task", 50, 40),
    ]
    assert (in_microseconds(read(events)), read(events).threads[0].id) == ({"main": 10, "main;work": 20}, 1)
    assert in_microseconds(read(events, value="events")) == {"Task": 40}


def whole_profile(start, name):
    profile = cpuprofile([2, 2], [0, 10], [node(2, name)]) | {"startTime": start}
    return [event("I", "CpuProfile", start + 20, args={"data": {"cpuProfile": profile}})]


@pytest.mark.parametrize("events_of", [whole_profile, chunked_profile])
def test_a_later_profile_may_have_an_earlier_ones_id(read, events_of):
    assert in_microseconds(read(events_of(500, "late") + events_of(100, "early"))) == {"early": 10, "late": 10}


def test_a_profile_that_is_written_twice_counts_once(read):
    assert in_microseconds(read(whole_profile(100, "main") * 2)) == {"main": 10}


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"start": 105, "length": 3}, {"first": 10}),
        ({"start": 95, "length": 30}, {"other": 30}),
        ({"start": 105, "length": 3, "source": "Internal"}, {"other": 3}),
        ({"start": 110, "length": 3}, {"first": 10, "other": 3}),
        ({"start": 105, "length": 3, "tid": 2}, {"first": 10, "other": 3}),
    ],
    ids=["within", "longer", "the tracer's own", "after", "another thread"],
)
def test_a_thread_has_one_profile_at_a_time(read, other, expected):
    events = chunked_profile(100, "first") + chunked_profile(name="other", id="0x2", **other)
    assert in_microseconds(read(events)) == expected


def test_chunks_whose_profile_has_lost_its_start_are_a_warning(read, said):
    _, chunk = chunked_profile(100, "lost", id="0x2")
    assert in_microseconds(read([chunk, *chunked_profile(500, "kept")])) == {"kept": 10}
    assert "2 samples are left out" in said[0]


def test_a_node_may_be_repeated_with_the_same_meaning(read):
    nodes = [node(2, "main", [3]) | {"hitCount": 1}, node(3, "work"), node(2, "main") | {"hitCount": 2}]
    assert in_microseconds(read(cpuprofile([3, 2], [0, 10], nodes))) == {"main;work": 10}


def test_samples_of_unlike_events_are_a_warning(read, said):
    samples = [{"ts": ts, "tid": 1, "sf": 1, "name": name} for ts, name in enumerate(["cycles", "cache-misses"])]
    assert read({"traceEvents": [], "stackFrames": {"1": {"name": "f"}}, "samples": samples}).total
    assert "unlike events" in said[0]


def test_a_traces_own_samples(read):
    frames = {"1": {"name": "main"}, "2": {"name": "work", "parent": 1}}
    samples = [{"ts": ts, "sf": leaf, "pid": 1, "tid": "2"} for ts, leaf in (("10", 2), ("13", 1), ("20", 1))]
    document = {"traceEvents": [], "stackFrames": frames, "samples": samples}
    assert in_microseconds(read(document)) == {"main;work": 3, "main": 7}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_layout_of_the_firefox_profiler(read, version):
    profile = read(firefox(version))
    main, draw, bind = (f"game.exe!{name}" for name in ("main", "draw", "bind"))
    assert stacks_of(profile) == {main: 1, f"{main};{draw}": 2, f"{main};{draw};{bind}": 1}
    assert sorted([frame[1:] for frame in frames] for frames in profile.frames) == [
        [("", 0)],
        [("draw.cpp", 57)],
        [("draw.cpp", 57), ("draw.cpp", 43)],
    ]
    (thread,) = profile.threads
    assert (thread.id, thread.name, thread.process_label, profile.sampling.interval_ms) == (
        8,
        "Render",
        "game.exe (7)",
        2,
    )
    assert [row.start_s for row in thread.times] == [0, 0.002, 0.004, 0.006]


@pytest.mark.parametrize(
    ("weight_type", "amount"), [("samples", "3074.5 samples"), ("tracing-ms", "3.07 s"), ("bytes", "3 KiB")]
)
def test_firefox_weights(read, weight_type, amount):
    profile = read(firefox(weight=[1024, 2048, 0, 2.5, 9], weight_type=weight_type))
    assert profile.unit.amount(profile.total) == amount


def test_addresses_are_named_through_the_gate_and_callers_are_not_moved_twice(read):
    module = next(row for row in truth("modules") if row["module"] == "libDriver.prx")
    size, timestamp = int(module["size"], 16), int(module["stamp"], 16)

    def unnamed(timestamp):
        document = firefox(stack=[1])
        document["libs"] = [{"name": "libDriver.prx", "codeId": f"{timestamp:08X}{size:x}"}]
        (thread,) = document["threads"]
        thread["stringArray"][:2] = ["0x1c8f", "0x1bc4"]
        thread["frameTable"]["address"][:2] = [0x1C8F, 0x1BC4]
        return document

    assert stacks_of(read(unnamed(timestamp), libs=LIBS)) == {
        "libDriver.prx!drv::gpu::submit(int);libDriver.prx!blit8888": 1
    }
    assert stacks_of(read(unnamed(timestamp + 1), libs=LIBS)) == {"libDriver.prx+0x1c90;libDriver.prx+0x1bc4": 1}


def test_geckos_own_format_has_every_frame_and_process(read):
    lib = {"name": "libxul.so", "start": 0x7000, "end": 0x9000, "offset": 0x1000, "codeId": "ab" * 20}
    document = gecko("(root)", "0x7010", "f (http://host/a.js:3:1)[0]", "0x5", libs=[lib])
    document["processes"] = [gecko("child")]
    document["processes"][0]["meta"]["startTime"] += 500
    profile = read(document)
    assert stacks_of(profile) == {"(root);libxul.so+0x1010;f (a.js:3);?+0x5": 3, "(root)": 1, "child": 4}
    assert (profile.modules[0].build_id, profile.clock.end_s) == ("ab" * 20, 0.504)


def test_of_the_performance_panels_file_only_the_pages_scripts_count(read):
    profile = gecko("(root)", "f (http://host/a.js:3:1)", "next (self-hosted:9:0)", "Layout")
    assert in_microseconds(read(from_the_panel(profile))) == {"f (a.js:3)": 4000}


@pytest.mark.parametrize(("version", "way_round"), [(40, "profiler.firefox.com"), (76, "upgrade aps5conv")])
def test_another_version_is_refused_by_name(read, version, way_round):
    with pytest.raises(aps5conv.Error, match=f"(?s)version {version} .*{way_round}"):
        read(firefox(version))


def test_whoever_asks_v8_for_lines_is_told_what_they_are(run, write):
    path = saved(write, cpuprofile())
    assert ["where its function begins" in run(path, *flags).err for flags in ([], ["--by", "line"])] == [False, True]
