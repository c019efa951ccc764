"""patchelf moves a fixed-address program's code within its file, and keeps the build id. perf records file offsets."""

import re
import shutil
from itertools import pairwise

import pytest

from aps5conv.api import CaptureBuilder, Module
from aps5conv_plugins.inputs.pprof.message import profile_class
from tests.support import perf_files as perf
from tests.support.corpus import counts
from tests.support.plugins import plugin, reader
from tests.support.toolchains import address_of, instructions
from tests.support.viewers import output_of

pytestmark = pytest.mark.needs("gcc", "lld", "objdump", "patchelf", "readelf")

PAGE = 0x1000
SOURCE = """
void before(void) { __asm__(".rept 1000; movabs $0x0707070707070707, %rax; .endr"); }
int hot(void) { return 0x11223344; }
void after(void) { __asm__(".rept 1000; movabs $0x0707070707070707, %rax; .endr"); }
int main(void) { return hot(); }
"""


@pytest.fixture(autouse=True, params=["bfd", "gold", "lld"])
def _programs(request, write):
    source = write(SOURCE, "built/game.c")
    output_of("gcc", "-no-pie", f"-fuse-ld={request.param}", "-Wl,--build-id", source, "-o", "built/game")
    shutil.copytree("built", "patched")
    output_of("patchelf", "--set-rpath", "/lib" * 100, "patched/game")
    assert code_mapping("built") != code_mapping("patched")


def code_mapping(folder):
    """Its address, size and offset, as the kernel maps it."""
    row = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", output_of("readelf", "-lW", f"{folder}/game"))
    offset, address, size = (int(field, 16) for field in row.groups())
    lead = address % PAGE
    return address - lead, size + lead, offset - lead


def build_id():
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", "built/game"))[1]


def hot_address():
    return address_of("$0x11223344", "built/game")


@pytest.fixture
def record(write):
    def record(folder):
        address, size, offset = code_mapping(folder)
        records = perf.mapping(0, 7, address, size, "/gone/game", offset), perf.sample(1, 7, hot_address())
        return write(perf.perf_file(*records, build_ids={"/gone/game": build_id()}), f"{folder}.data")

    return record


@pytest.mark.parametrize("ran", ["built", "patched"])
def test_either_file_names_a_recording_of_either_also_once_it_is_saved(run, load, record, said, ran):
    recording = record(ran)
    run(recording, "-o", "unnamed.pb.gz")
    for capture in (recording, "unnamed.pb.gz"):
        for libs in ("built", "patched"):
            assert counts(load(capture, libs=libs)) == {"game!hot": (1, 1)}
    assert said == []


def test_a_merge_of_recordings_of_both_has_one_function(load, record):
    assert counts(load([record("built"), record("patched")], libs="built")) == {"game!hot": (2, 2)}


@pytest.mark.parametrize("libs", ["built", "patched"])
def test_a_program_may_be_patched_in_place_between_two_runs(load, write, libs):
    records = []
    for pid, folder in enumerate(["built", "patched"], 1):
        address, size, offset = code_mapping(folder)
        records += [perf.mapping(pid, pid, address, size, "/gone/game", offset), perf.sample(pid, pid, hot_address())]
    recording = write(perf.perf_file(*records, build_ids={"/gone/game": build_id()}), "perf.data")
    assert counts(load(recording, libs=libs)) == {"game!hot": (2, 2)}


def test_without_a_build_id_the_addresses_do_not_speak_against_the_other_file(load, write, said):
    address, size, offset = code_mapping("patched")
    code = [(at, text) for at, label, text in instructions("built/game") if label in ("hot", "main")]
    (returns_to,) = (after for (_, text), (after, _) in pairwise(code) if "call" in text)
    samples = [perf.sample(1, 7, at, returns_to, returns_to) for at, _ in code]
    recording = perf.perf_file(perf.mapping(0, 7, address, size, "/gone/game", offset), *samples)
    (report,) = load(write(recording, "perf.data"), libs="built", unverified=True).reports.values()
    assert (report.sampled_checked, report.sampled_missed, said) == (len(code), 0, [])
    assert (report.calls_checked, report.calls_missed) == (1, 0)


def test_another_programs_pprof_file_may_have_both(load, write):
    strings = ["", "samples", "count", "/gone/game", build_id()]
    message = profile_class()(string_table=strings, sample_type=[{"type": 1, "unit": 2}])
    for id, folder in enumerate(["built", "patched"], 1):
        address, size, offset = code_mapping(folder)
        message.mapping.add(
            id=id, memory_start=address, memory_limit=address + size, file_offset=offset, filename=3, build_id=4
        )
        message.location.add(id=id, mapping_id=id, address=hot_address())
        message.sample.add(location_id=[id], value=[1])
    assert counts(load(write(message.SerializeToString()), libs="built")) == {"game!hot": (2, 2)}


def test_the_other_file_is_refused_for_addresses_that_count_from_the_first_segment(load, write, said):
    """samply's do, and its profile does not say where that segment lay."""
    first_segment = int(re.search(r"LOAD +\w+ (\w+)", output_of("readelf", "-lW", "patched/game"))[1], 16)
    starts = [at - first_segment for at, label, _ in instructions("built/game") if label in ("hot", "main")]

    def read(source, context):
        builder = CaptureBuilder()
        module = Module("game").as_recorded(build_id=build_id(), path="/gone/game", addresses="from first segment")
        index = builder.separate_module(module)
        for address in starts:
            builder.thread().stacks[(builder.address(index, address, is_return=False),)] = 1
        return builder.build()

    profile = load(write("any"), libs=["built", "patched"], plugins=plugin(reader(read)))
    assert (set(counts(profile)), said) == ({"game!hot", "game!main"}, [])
