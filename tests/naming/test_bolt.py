"""BOLT gives all its layouts of a program one build id, so the id alone does not tell which ran."""

import re
from itertools import pairwise
from pathlib import Path

import pytest

from aps5conv_plugins.inputs.pprof.message import profile_class
from tests.support import perf_files as perf
from tests.support.corpus import counts
from tests.support.toolchains import instructions
from tests.support.viewers import output_of

pytestmark = pytest.mark.needs("gcc", "llvm-bolt-19", "objdump", "objcopy", "readelf")

STEPS = [f"step{number}" for number in range(8)]
# Each has its call at another distance from its start.
SOURCE = "volatile int sink; void leaf(void) { sink++; }\n" + "".join(
    f"static void {step}(void) {{ {'sink++; ' * index} leaf(); sink--; }}\n" for index, step in enumerate(STEPS)
)
SOURCE += f"int main(void) {{ {'(); '.join(STEPS)}(); }}\n"
BASE = 0x7F00_0000_0000


@pytest.fixture(autouse=True)
def _layouts(write):
    output_of("gcc", "-Wl,--emit-relocs,--build-id", write(SOURCE, "game.c"), "-o", "input")
    orders = {"ran": [*STEPS, "main"], "other": ["main", *reversed(STEPS[1:])]}
    for folder, order in orders.items():
        listed = write("\n".join(order), f"{folder}/order.txt")
        flags = ["-reorder-functions=user", f"-function-order={listed}", "-use-gnu-stack"]  # For objcopy.
        output_of("llvm-bolt-19", "input", *flags, "-o", f"{folder}/game")
    assert build_id("ran/game") == build_id("other/game")


def build_id(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]


def returns():
    """By function, an address in it that follows a call. In BOLT's code, an address is its offset in the file."""
    code = instructions("ran/game", "-j", ".text")
    return {label: after for (_, label, text), (after, _, _) in pairwise(code) if "call" in text}


@pytest.fixture
def recording(write):
    at = {function: BASE + address for function, address in returns().items()}
    samples = [perf.sample(1, 7, at[step], at[step], at["main"], at["main"]) for step in STEPS]
    mapping = perf.mapping(0, 7, BASE, 0x100_0000, "/gone/game")
    return write(perf.perf_file(mapping, *samples, build_ids={"/gone/game": build_id("ran/game")}), "perf.data")


def test_another_layout_is_refused(run, recording):
    result = run(recording, "--libs", "other")
    assert "game!" not in result.out
    assert "return addresses follow no call" in result.warnings[0]


@pytest.mark.parametrize("libs", [["ran"], ["other", "ran"]])
def test_the_layout_that_ran_is_taken(load, said, recording, libs):
    found = counts(load(recording, libs=libs))
    assert [found[f"game!{step}"] for step in STEPS] == [(1, 1)] * len(STEPS)
    assert said == []


def test_another_layout_is_no_twin_of_the_stripped_one_that_ran(run, write):
    output_of("objcopy", "--strip-all", "ran/game")
    records = perf.mapping(0, 7, BASE, 0x100_0000, "/gone/game"), perf.sample(1, 7, BASE + 0x20_0010)
    data = perf.perf_file(*records, build_ids={"/gone/game": build_id("ran/game")})
    assert "ambiguous" in run(write(data, "perf.data"), "--libs", ".").warnings[0]


def test_code_is_decoded_only_from_the_layout_that_ran(run, recording):
    run(recording, "--libs", "ran", "--focus", "step3", "-o", "saved.pb.gz")
    Path("ran").rename("moved")
    assert "another build" in run("saved.pb.gz", "--to", "disasm", "--libs", "other").out
    assert "push" in run("saved.pb.gz", "--to", "disasm", "--libs", "moved").out


def test_another_layouts_debug_file_is_refused(run, write):
    output_of("objcopy", "--only-keep-debug", "ran/game", "ran/game.debug")
    output_of("objcopy", "--only-keep-debug", "other/game", "game.debug")
    output_of("objcopy", "--strip-all", "ran/game", "game")
    capture = write(f"game+{returns()['step3']:#x} 1\n")
    result = run(capture, "--unverified")
    assert "game!step" not in result.out
    assert "another build's with the same id" in result.warnings[0]
    assert "game!step3" in run(capture, "--unverified", "--libs", "ran").out


@pytest.mark.parametrize(("are_leaves", "status"), [(True, "rejected"), (False, "verified")])
def test_in_another_programs_pprof_only_the_leaves_must_lie_in_code(load, write, are_leaves, status):
    """Its callers are not marked as such, and without frame pointers they may be any pointers."""
    message = profile_class()(string_table=["", "samples", "count", "/gone/game", build_id("ran/game")])
    message.sample_type.add(type=1, unit=2)
    message.mapping.add(id=1, memory_start=BASE, memory_limit=BASE + 0x100_0000, filename=3, build_id=4)
    message.location.add(id=1, mapping_id=1, address=BASE + returns()["step3"])
    for number in range(2, 20):
        message.location.add(id=number, mapping_id=1, address=BASE + number)
        message.sample.add(location_id=[number, 1] if are_leaves else [1, number], value=[1])
    (report,) = load(write(message.SerializeToString(), "other.pb"), libs="ran").reports.values()
    assert report.status == status
