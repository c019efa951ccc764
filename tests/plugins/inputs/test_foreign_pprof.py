"""Other programs' pprof files mean what they mean to pprof."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aps5conv.base import limits
from aps5conv_plugins.inputs.pprof.message import profile_class
from aps5conv_plugins.inputs.pprof.pruning import UnusablePatternError, dropped_names
from tests.support import viewers
from tests.support.corpus import LINUX, ROOT, counts

DATA = ROOT / "tests" / "data" / "foreign"
HEAP, MIXED_RATE = DATA / "heap.pb.gz", DATA / "mixed-rate.pb.gz"


def with_stacks(stacks, drop="", keep="", types=(("samples", "count"),)):
    """Stacks are root first, and `a>b` is b inlined in a."""
    strings = {"": 0}
    message = profile_class()()

    def text(value):
        return strings.setdefault(value, len(strings))

    for name, unit in types:
        message.sample_type.add(type=text(name), unit=text(unit))
    places = list(dict.fromkeys(place for stack in stacks for place in stack.split(";")))
    names = list(dict.fromkeys(name for place in places for name in place.split(">")))
    for number, name in enumerate(names, 1):
        message.function.add(id=number, name=text(name))
    for number, place in enumerate(places, 1):
        message.location.add(
            id=number, line=[{"function_id": names.index(name) + 1} for name in place.split(">")[::-1]]
        )
    for stack, count in stacks.items():
        message.sample.add(location_id=[places.index(place) + 1 for place in stack.split(";")[::-1]], value=[count])
    message.drop_frames, message.keep_frames = text(drop), text(keep)
    message.string_table.extend(strings)
    return message.SerializeToString()


def test_time_counts_where_samples_were_taken_at_different_rates(run):
    result = run(MIXED_RATE, "--json")
    assert (result.json["unit"], result.counts["load"], result.counts["draw"]) == (
        "nanoseconds",
        (900_000_000, 900_000_000),
        (100_000_000, 100_000_000),
    )
    assert "900.0 ms  90.0%  load" in run(MIXED_RATE).out
    samples = run(MIXED_RATE, "--value", "samples", "--json")
    assert (samples.counts["draw"], samples.json["interval_ms"]) == ((100, 100), None)


@pytest.mark.parametrize(
    ("name", "unit", "shown"),
    [
        ("cpu", "milliseconds", "3.0 ms"),
        ("delay", "us", "3.0 us of delay"),
        ("space", "kB", "3 KiB of space"),
        ("goroutine", "count", "3 goroutine"),
        ("energy", "joules", "3 joules of energy"),
    ],
)
def test_units_are_pprofs(run, write, name, unit, shown):
    assert run(write(with_stacks({"a": 3}, types=[(name, unit)]))).out.splitlines()[0] == shown


def test_two_builds_of_one_name_are_two_modules(load):
    rows = load(DATA / "two-builds.pb").module_rows()
    assert [(row.module.name, row.own) for row in rows] == [("libx.so", 4), ("libx.so", 3)]


def test_self_samples_leave_dropped_frames(load):
    assert counts(load(DATA / "drop-frames.pb.gz")) == {"main": (0, 3), "load": (3, 3)}


@pytest.mark.needs("pprof")
@pytest.mark.parametrize(
    ("drop", "keep"), [("malloc|tc_.*", ""), ("(tc_)?[a-z]+", "main|load"), (".*", ""), ("ns::f", "")]
)
def test_dropped_frames_are_those_that_pprof_drops(load, write, drop, keep):
    stacks = {
        "main;load;malloc;tc_inner": 1,
        "malloc;main;load>malloc>tc_inner;x": 2,
        "tc_inner": 4,
        "main;ns::f(int);g": 8,
    }
    path = write(with_stacks(stacks, drop, keep), "in.pb")
    assert counts(load(path)) == viewers.pprof(path, "-symbolize=none")


@pytest.mark.needs("pprof")
@pytest.mark.parametrize(
    ("drop", "keep"),
    [
        (".*::allocate", ""),
        ("[^c]*", ""),
        ("pool::.*", ".*::allocate"),
        (r"\w+", ""),
        ("^(tc_.*|pool::.*|je_.*|mi_.*)$", ""),
        ("(?i)GROW", ""),
        (r".*\)::grow|.*operator\(\)", ""),
    ],
)
def test_long_and_odd_names_are_dropped_as_pprof_drops_them(load, write, said, drop, keep):
    long_name = f"pool::{'detail::' * 80}allocate"
    names = [long_name, "größe", "grow", "(anonymous namespace)::grow(int)", "Job::operator()(int)"]
    stacks = {f"core::main;{name}": 1 << place for place, name in enumerate(names)}
    path = write(with_stacks(stacks, drop, keep), "in.pb")
    assert (counts(load(path)), said) == (viewers.pprof(path, "-symbolize=none"), [])


def test_a_pattern_may_have_many_plain_alternatives(load, write, said):
    pattern = "|".join([*(f"(std::)?alloc{number}::.*" for number in range(300)), ".*::new_.*"])
    profile = load(write(with_stacks({"main;std::alloc7::grow": 1, "main;pool::new_block": 2}, pattern)))
    assert (counts(profile), said) == ({"main": (3, 3)}, [])


@pytest.mark.parametrize(
    "pattern",
    [
        "(a+)+b",
        "(?x)(a+) +b",
        "(?#[)(a+)+b]",
        ".*a.*a.*a.*b",
        "(a|a)" * 30,
        "a?" * 30,
        "|".join([".*.*b"] * 65),
        "[[:alpha:]]",
        "a[^[:space:]]*",
        "[]a[:alpha:]]*",
        "a{,9000}",
        "a{1,9000}",
        "a{01}.*",
        "a*+",
        r"a*\Z",
        r"\u0061*",
        "(?i)É|a*",
        "(?u)a*",
        "(",
    ],
)
def test_a_pattern_that_could_hang_or_be_misread_is_not_used(load, write, said, pattern):
    assert len(load(write(with_stacks({f"main;{'a' * 5000}": 1}, pattern))).functions) == 2
    assert "drop_frames" in said[0]


def test_a_pattern_that_takes_a_line_break_is_not_used():
    """In Go, `.` matches none."""
    assert dropped_names("a.*", "", ["ab", "b\nc"]) == {"ab"}
    with pytest.raises(UnusablePatternError):
        dropped_names("a.*", "", ["a\nb"])


def test_a_pattern_that_looks_for_words_is_used_on_many_names_and_long_ones():
    names = [*(f"{'detail::' * 20}f{number}" for number in range(30_000)), "f" * 20_000, "my_free_list"]
    assert dropped_names(".*(malloc|calloc|realloc|free).*|.*operator new.*", "", names) == {"my_free_list"}


@pytest.mark.parametrize(("names", "is_used"), [(2, True), (2000, False)])
def test_the_limit_on_a_patterns_work_is_for_all_names_together(load, write, said, names, is_used):
    stacks = {f"main;{'a' * 1000}{number}b": 1 for number in range(names)}
    assert len(load(write(with_stacks(stacks, ".*a.*b"))).functions) == (1 if is_used else 1 + names)
    assert len(said) == (0 if is_used else 1)


PATTERN_PARTS = [*"ab.|()[]^$?*+{},1-:#\\", "(?:", "(?i)", "(?P<n>", "(?", ".*", "[^a]", "{1,2}", "(a|b)"]


@given(st.lists(st.sampled_from(PATTERN_PARTS), min_size=1, max_size=12).map("".join))
def test_any_pattern_is_applied_to_whole_names_or_refused(pattern):
    names = ["a", "b", "ab", "A", "]", "a" * 50]
    try:
        dropped = dropped_names(pattern, "", names)
    except UnusablePatternError:
        return
    assert dropped == {name for name in names if re.fullmatch(pattern, name)}


@pytest.mark.parametrize("base", [0x700000, 0x1000], ids=["above its own addresses", "among them"])
def test_a_mapping_with_a_build_id_and_no_names_is_named_through_the_gate(load, write, base):
    strings = ["", "samples", "count", "/gone/libwork.so", "bd56da312663cf9092ab875f03afbdb04fceb4ae"]
    message = profile_class()(string_table=strings, sample_type=[{"type": 1, "unit": 2}])
    start, limit = base + 0x1000, base + 0x3000
    message.mapping.add(id=1, memory_start=start, memory_limit=limit, file_offset=0x1000, filename=3, build_id=4)
    message.location.add(id=1, mapping_id=1, address=base + 0x1D34)
    message.sample.add(location_id=[1], value=[2])
    profile = load(write(message.SerializeToString()), libs=LINUX / "libs", names="short")
    assert counts(profile) == {"libwork.so!work::shade": (2, 2)}


@pytest.mark.needs("pprof")
@pytest.mark.parametrize("path", [HEAP, MIXED_RATE], ids=lambda path: path.name)
def test_pprof_shows_our_copy_as_it_shows_the_file(run, path):
    run(path, "-o", "ours.pb.gz")
    theirs, ours = (viewers.run_pprof(each, "-top", "-symbolize=none") for each in (path, Path("ours.pb.gz")))
    assert re.search("Type: .*", ours)[0] == re.search("Type: .*", theirs)[0]
    assert ours.partition("cum%")[2] == theirs.partition("cum%")[2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("heap profile: 1: 8 [1: 8] @ heap/1048576\n1: 8 [1: 8] @ 0x10 0x20\n", "pprof -proto"),
        ("goroutine profile: total 4\n4 @ 0x10 0x20\n", "pprof -proto"),
        ("# callgrind format\nevents: Ir\n\nfn=main\n16 20\n", "callgrind"),
        ("version: 1\ncreator: x\npositions: line\nevents: Ir\nfn=main\n16 20\n", "KCachegrind"),
        ("thread queue 0: 9 samples\n self:\n  a.prx+0x1380 3 3\n", "a macOS fork"),
        ("7\tQueue0\t3\ta.prx+1380 b.exe+1659 \n7\t\t6\tb.exe+154b \n", "table of threads and stacks"),
        ("7\t\t6\tb.exe+154b \n", "table of threads and stacks"),
        ("[sample] 9 rounds over 10 s; threads (of all):\n[sample] thread 7 run 9 / 9\n", "`[sample]` report"),
        ("6 a.prx:0x1380 a.prx:0x260b\n4 b.exe:0x154b\n", "`.stacks` file without a header"),
    ],
)
def test_formats_that_are_not_read_are_refused_by_name(run, write, text, words):
    assert run(write(text), "--skip-bad-lines").failed_with(words)


def test_a_title_alone_makes_no_forks_file(run, write):
    assert run(write("thread main: 30 samples\na 10\nb 20\n"), "--skip-bad-lines", "--json").json["samples"] == 30


def test_a_modules_name_ignores_case(load, write):
    strings = ["", "samples", "count", "C:\\game\\Core.dll", "c:\\game\\core.dll"]
    message = profile_class()(string_table=strings, sample_type=[{"type": 1, "unit": 2}])
    for number in (1, 2):
        message.mapping.add(id=number, memory_start=number << 16, filename=2 + number)
        message.location.add(id=number, mapping_id=number, address=(number << 16) + 0x10)
        message.sample.add(location_id=[number], value=[number])
    assert counts(load(write(message.SerializeToString()))) == {"Core.dll+0x10": (3, 3)}


def inlining(levels):
    return ">".join(["f"] * levels)


def test_inlined_frames_count_towards_a_stacks_depth(run, write):
    deepest = ";".join([inlining(50)] * 2000)
    assert run(write(with_stacks({deepest: 1}), "deep.pb")).status == 0
    assert run(write(with_stacks({f"{deepest};g": 1}), "deep.pb")).failed_with("limit of 100,000 frames")


@pytest.mark.parametrize(
    ("levels", "calls", "is_refused"),
    [(999, 999, False), (999, 1001, True), (198, 6000, False), (200, 6000, True)],
    ids=["under a million", "over a million", "a mean of 99.5", "a mean of 100.5"],
)
def test_inlined_frames_may_not_multiply_without_limit(run, write, levels, calls, is_refused):
    stacks = {f"{inlining(levels)};leaf{number}": 1 for number in range(calls)}
    result = run(write(with_stacks(stacks), "many.pb"))
    if is_refused:
        assert result.failed_with("over the limit of 100 for each address")
    else:
        assert result.out.startswith(f"{calls} samples")


def with_one_name_for_many(what, uses):
    message = profile_class().FromString(with_stacks({"main": 1}))
    name, thread, tid = range(len(message.string_table), len(message.string_table) + 3)
    message.string_table.extend(["n" * 1_000_000, "thread", "tid"])
    message.mapping.add(id=1, filename=name)
    for number in range(2, uses + 2):
        if what == "threads":
            labels = [{"key": thread, "str": name}, {"key": tid, "num": number}]
            message.sample.add(location_id=[1], value=[1], label=labels)
        else:
            message.location.add(id=number, mapping_id=1, address=number)
            message.sample.add(location_id=[number], value=[1])
    return message.SerializeToString()


@pytest.mark.parametrize("what", ["threads", "addresses"])
def test_a_long_name_may_not_be_used_without_limit(run, write, what):
    assert run(write(with_one_name_for_many(what, 3), "few.pb"), "--json").json["samples"] == 4
    assert run(write(with_one_name_for_many(what, 1001), "many.pb")).failed_with("many.pb", "1,000,000,000 characters")


def test_a_saved_profile_opens_however_long_its_names_are(run, write, monkeypatch):
    run(write(with_stacks({"main;draw": 3}), "theirs.pb"), "-o", "ours.pb.gz")
    monkeypatch.setattr(limits, "NAME_CHARACTERS", 7)
    assert run("theirs.pb").failed_with("limit of 7 characters")
    assert run("ours.pb.gz", "--json").counts == {"draw": (3, 3), "main": (0, 3)}


def test_a_saved_profile_opens_whatever_is_inlined_in_it(run, write, monkeypatch):
    run(write(with_stacks({inlining(5): 3}), "theirs.pb"), "-o", "ours.pb.gz")
    monkeypatch.setattr(limits, "STACK_DEPTH", 4)
    assert run("theirs.pb").failed_with("limit of 4 frames")
    assert run("ours.pb.gz", "--json").counts == {"f": (3, 3)}


def test_a_file_name_loses_its_control_characters(load, write):
    message = profile_class().FromString(with_stacks({"draw": 1}))
    message.function[0].filename = len(message.string_table)
    message.string_table.append("dr\x1baw.c")
    profile = load(write(message.SerializeToString(), "named.pb"))
    assert [frame.file for frames in profile.frames for frame in frames] == ["draw.c"]


def with_two_values_of_one_name():
    message = profile_class().FromString(with_stacks({"f": 9, "g": 1}, types=[("hits", "count")] * 2))
    message.sample[0].value.append(2)
    message.sample[1].value.append(8)
    return message.SerializeToString()


def test_of_two_values_of_one_name_the_last_is_the_default(run, write):
    path = write(with_two_values_of_one_name(), "two.pb")
    assert run(path, "--json").counts == {"f": (2, 2), "g": (8, 8)}
    assert run(path, "--json", "--value", "hits").counts == {"f": (9, 9), "g": (1, 1)}


def of_a_second(kind, nanoseconds, seconds):
    """`update` takes one second, in samples of 10 ms or a little more."""
    message = profile_class().FromString(with_stacks({"main;update": nanoseconds}, types=[(kind, "nanoseconds")]))
    message.period_type.CopyFrom(message.sample_type[0])
    message.period, message.duration_nanos = 10**7, int(seconds * 10**9)
    return message.SerializeToString()


@pytest.mark.parametrize("nanoseconds", [10**9, 10**9 + 1], ids=["samples", "time"])
@pytest.mark.parametrize(
    ("kind", "seconds", "ms_a_frame"),
    [("cpu", 4, 4), ("cpu", 0.5, 32), ("wall", 4, 16)],
    ids=["with pauses", "on two cores", "wall time"],
)
def test_processor_time_costs_its_share_of_the_duration(run, write, nanoseconds, kind, seconds, ms_a_frame):
    run(write(of_a_second(kind, nanoseconds, seconds), "theirs.pb"), "-o", "ours.pb.gz")
    for file in ("theirs.pb", "ours.pb.gz"):
        result = run(file, "--frame-ms", 16, "--json")
        assert (result.json["self"][0]["ms_per_frame"], result.warnings) == (pytest.approx(ms_a_frame), [])


def test_processor_time_without_a_duration_is_a_warning(run, write):
    (warning,) = run(write(of_a_second("cpu", 10**9, 0), "theirs.pb"), "--frame-ms", 16).warnings
    assert "does not say how much time it covers" in warning


def with_an_id_twice(table):
    message = profile_class().FromString(with_stacks({"main;draw": 1}))
    message.mapping.add(id=1)
    getattr(message, table).add(id=1)
    return message.SerializeToString()


@pytest.mark.parametrize("table", ["mapping", "function", "location"])
def test_an_id_with_two_meanings_is_refused(run, write, table):
    assert run(write(with_an_id_twice(table), "bad.pb")).failed_with(f"two {table}s have one id")


@pytest.mark.needs("pprof")
@pytest.mark.parametrize("table", ["mapping", "function", "location"])
def test_pprof_refuses_such_an_id_too(write, table):
    with pytest.raises(AssertionError, match=f"multiple {table}s with same id"):
        viewers.run_pprof(write(with_an_id_twice(table), "bad.pb"), "-top", "-symbolize=none")


def test_two_saved_profiles_joined_into_one_file_are_refused(run, write):
    run(write("main;draw 3\n"), "-o", "one.pb.gz")
    run(write("start;load;read 4\n"), "-o", "two.pb.gz")
    joined = write(Path("one.pb.gz").read_bytes() + Path("two.pb.gz").read_bytes(), "both.pb.gz")
    assert run(joined).failed_with("if several files were joined into it, give each as an argument")


def test_its_own_names_stay_in_a_merge_with_a_saved_profile(run, write):
    message = profile_class().FromString(with_stacks({"get": 7, "put": 3}))
    message.string_table.extend(["app", "trampoline"])
    message.mapping.add(id=1, filename=len(message.string_table) - 2)
    for function, location in zip(message.function, message.location, strict=True):
        function.system_name, location.mapping_id = len(message.string_table) - 1, 1
    run(write("idle 1\n"), "-o", "saved.pb.gz")
    merged = run(write(message.SerializeToString(), "foreign.pb"), "saved.pb.gz", "--json")
    assert merged.counts == {"app!get": (7, 7), "app!put": (3, 3), "idle": (1, 1)}
