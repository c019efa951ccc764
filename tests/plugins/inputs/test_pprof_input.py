"""pprof files as input: ours without their binaries, those that earlier releases wrote, and other programs'."""

import gzip
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aps5conv
from aps5conv.api import profile_from_text
from aps5conv_plugins.inputs.pprof.message import profile_class
from aps5conv_plugins.outputs.viewers.wire import number_tag, varint, varints
from tests.support import viewers
from tests.support.corpus import BLIT, KINDS, LIBS, LINUX, ROOT, SMALL, SMALL_COUNTS, STACKS, counts

DATA = ROOT / "tests" / "data"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options", [[], ["--names", "short", "--interval", "15.6"], ["--by", "module"], ["--busy"]], ids=str
)
def test_the_round_trip_is_exact(run, kind, options):
    source = [KINDS[kind], "--libs", LIBS, *options]
    run(*source, "--to", "pprof", "-o", "saved.pb.gz")
    for to in ("json", "collapsed"):
        again = run("saved.pb.gz", "--to", to, "-o", "-", "--top", 0)
        assert again.out == run(*source, "--to", to, "-o", "-", "--top", 0).out
        assert ["libwinpthread-1.dll" in warning and "not found" in warning for warning in again.warnings] == [True]


def test_a_saved_profile_filters_renames_merges_and_diffs(run):
    run(STACKS, "--libs", LIBS, "--to", "pprof")
    for question in (["--focus", "gpu", "--hide", "host"], ["--names", "raw"], ["--by", "address"], ["--to", "tree"]):
        assert run("cpu.pb.gz", *question).out == run(STACKS, "--libs", LIBS, *question).out
    assert run("cpu.pb.gz", STACKS, "--libs", LIBS, "--json", "--top", 0).counts[BLIT] == (2 * 97, 2 * 97)
    changes = run("diff", "cpu.pb.gz", STACKS, "--libs", LIBS, "--json", "--top", 0).json
    assert {change["points"] for change in changes["self"] + changes["inclusive"]} == {0}


@pytest.mark.parametrize("style", ["short", "raw"])
def test_profiles_saved_with_other_names_merge_and_subtract(run, write, style):
    run(write(SMALL["stacks"]), "--libs", LIBS, "--names", style, "-o", "other.pb.gz")
    twice = {name: (2 * own, 2 * inclusive) for name, (own, inclusive) in SMALL_COUNTS.items()}
    assert run("other.pb.gz", "in.txt", "--libs", LIBS, "--json").counts == twice
    run(write(SMALL["stacks"].replace(" 6", " 12").replace(" 4", " 8")), "--libs", LIBS, "-o", "late.pb.gz")
    assert run("late.pb.gz", "--since", "other.pb.gz", "--json").counts == SMALL_COUNTS


def test_a_saved_profile_says_what_it_lacks(run, write):
    run(write(SMALL["stacks"]), "-o", "raw.pb.gz")
    assert run("raw.pb.gz", "--strict").status == 1
    assert "libDriver.prx: saved without names" in run("raw.pb.gz").err
    assert "saved without --inline" in run("raw.pb.gz", "--inline").err
    assert "--libs" in run("doctor", "raw.pb.gz", "--json").json["modules"][0]["next"]


@pytest.mark.parametrize("kind", SMALL)
def test_files_of_format_version_1_open_whole(load, kind):
    """They hold SMALL with `--interval 2`. Never write them again: users keep such files."""
    profile = load(DATA / f"v1-{kind}.pb.gz")
    assert (counts(profile), profile.sampling.interval_ms, profile.is_flat) == (SMALL_COUNTS, 2, kind != "stacks")
    assert profile.threads[0].id == (7 if kind == "threads" else None)


def test_a_file_of_format_version_2_opens_whole(load):
    """It holds examples/runs/bad-1, saved with `--hide dll`. Never write it again."""
    profile = load(DATA / "v2-run.pb.gz")
    assert (profile.total, profile.frame_ms) == (7624, pytest.approx(26.959, abs=0.01))
    assert (profile.frame_times.commit, profile.frame_times.p99_ms) == ("6980b33a", 244.038)
    assert load(DATA / "v2-run.pb.gz", window="16.5:18.5").total == 4505 - 3984


def test_frames_of_version_2_need_not_say_whether_they_are_in_doubt(load):
    """It holds examples/runs/bad-1 too. Never write it again."""
    profile = load(DATA / "v2-early.pb.gz")
    assert (profile.total, profile.frame_ms) == (7624, pytest.approx(26.959, abs=0.01))


def test_a_recording_of_format_version_3_opens_whole(load):
    """It holds three samples of perf in libwork.so, saved without that file. Never write it again."""
    profile = load(DATA / "v3-recording.pb.gz", libs=LINUX / "libs", names="short")
    assert counts(profile) == {"libwork.so!work::shade": (2, 2), "libwork.so!(anonymous namespace)::warm_up": (1, 1)}
    assert [(process.label, process.samples) for process in profile.processes()] == [("game (7)", 2), ("tool (8)", 1)]
    assert [row.start_s for thread in profile.threads for row in thread.times] == [0, 0.001, 0.004]
    assert (profile.unit.of, profile.threads[0].ticks_a_second) == ("cpu-clock", 1000)


def test_a_fixed_address_of_format_version_3_opens_whole(load):
    """It holds a sample at 0x401234, in code from the offset 0x2000 on, saved without names. Never write it again."""
    profile = load(DATA / "v3-fixed-address.pb.gz")
    assert [module.code_mapping for module in profile.modules] == [(0x401000, 0x2000)]
    assert counts(profile) == {"game+0x2234": (1, 1)}


def test_lines_and_fractions_of_format_version_3_open_whole(run):
    """It holds 0.25 at line 5 of w.py and 1.5 at line 6, saved `--by line`. Never write it again."""
    rows = run(DATA / "v3-lines.pb.gz", "--json").json["self"]
    assert [(row["file"], row["line"], row["count"]) for row in rows] == [("w.py", 6, 1.5), ("w.py", 5, 0.25)]


def test_a_newer_or_damaged_file_is_refused(run, write):
    data = gzip.decompress((DATA / "v1-stacks.pb.gz").read_bytes())
    assert run(write(data.replace(b"#aps5conv 1", b"#aps5conv 9"))).failed_with("upgrade")
    assert run(write(data[:-20])).failed_with("damaged pprof")
    assert run(write(gzip.compress(data)[:-4])).failed_with("cut off")


def foreign(types, values, **fields):
    strings = ["", "/usr/bin/app", "main", "work", "work.c", *(word for pair in types for word in pair)]
    message = profile_class()(string_table=strings, **fields)
    for name, unit in types:
        message.sample_type.add(type=strings.index(name), unit=strings.index(unit))
    message.mapping.add(id=9, memory_start=0x400000, filename=1)
    message.function.add(id=5, name=2)
    message.function.add(id=6, name=3, filename=4)
    message.location.add(id=1, mapping_id=9, address=0x401000, line=[{"function_id": 6, "line": 3}, {"function_id": 5}])
    message.location.add(id=2, mapping_id=9, address=0x402000)
    message.sample.add(location_id=[2, 1], value=values)
    return message.SerializeToString()


@pytest.mark.parametrize(
    ("data", "samples", "interval"),
    [
        (
            foreign(
                [("samples", "count"), ("cpu", "nanoseconds")],
                [3, 30_000_000],
                period=10_000_000,
                period_type={"type": 7, "unit": 8},
            ),
            3,
            10,
        ),
        (foreign([("cpu", "nanoseconds")], [30_000_000], period=10_000_000, period_type={"type": 5, "unit": 6}), 3, 10),
        (foreign([("objects", "count"), ("space", "bytes")], [2, 4096]), 4096, None),
    ],
    ids=["counts", "time alone", "heap"],
)
def test_other_programs_profiles(load, write, data, samples, interval):
    profile = load(write(data))
    assert counts(profile) == {"app!main": (0, samples), "app!work": (0, samples), "app+0x2000": (samples, samples)}
    assert profile.sampling.interval_ms == interval


def test_a_difference_is_refused(run, write):
    assert run(write(foreign([("samples", "count")], [-3]))).failed_with("negative")


@given(st.integers(0, 2**64 - 1))
def test_our_varints_are_protobufs(number):
    location = profile_class()().location.add()
    location.MergeFromString(number_tag(3) + varint(number))
    assert location.address == number


@pytest.mark.parametrize("count", [0, 127, 128, 16_383, 16_384, 40_000])
def test_a_run_of_varints_is_protobufs(count):
    sample = profile_class()().sample.add()
    sample.MergeFromString(b"".join(number_tag(1) + each for each in varints(count)))
    assert list(sample.location_id) == list(range(count + 1))


@pytest.mark.parametrize("kind", KINDS)
def test_protobuf_knows_every_field_that_we_write(run, kind):
    """It keeps a field of the wrong number or type aside, as one that it does not know."""
    run(KINDS[kind], "--libs", LIBS, "--interval", 2, "--frame-ms", 16, "--to", "pprof", "-o", "out.pb.gz")
    message = profile_class().FromString(gzip.decompress(Path("out.pb.gz").read_bytes()))
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size
    types = [message.string_table[each.type] for each in message.sample_type]
    assert (types[-2:], message.period) == (["wall", "per_frame"], 2_000_000)


def test_times_beyond_64_bits_are_refused():
    profile = profile_from_text("main 10000")
    with pytest.raises(aps5conv.Error, match="wall time is too long"):
        aps5conv.convert(profile, "pprof", "out.pb.gz", interval=1e9)
    with pytest.raises(aps5conv.Error, match="frame is too long"):
        aps5conv.convert(replace(profile, frame_ms=1e13), "pprof", "out.pb.gz")


@pytest.mark.needs("protoc")
def test_the_shipped_descriptors_are_those_of_the_schema(tmp_path):
    from google.protobuf.descriptor_pb2 import FileDescriptorSet

    viewers.output_of("protoc", f"-I{ROOT / 'schemas'}", "--descriptor_set_out=fresh.binpb", "profile.proto")
    shipped = files("aps5conv_plugins.inputs.pprof") / "profile.binpb"
    assert FileDescriptorSet.FromString(shipped.read_bytes()) == FileDescriptorSet.FromString(
        Path("fresh.binpb").read_bytes()
    )
