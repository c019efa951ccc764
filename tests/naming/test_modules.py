"""One module's bytes are in memory at a time, and they pass the gate each time."""

import gc
import tracemalloc

import pytest

from aps5conv.api import Locator
from tests.support.corpus import LIBS, counts
from tests.support.plugins import plugin

SIZE = 3_000_000
MSVC = "# module {0} 0x5000 0x68e7792c\n{0}+0x1066 1\n"


@pytest.mark.parametrize("has_pdb", [False, True])
def test_memory_follows_the_largest_module(load, write, has_pdb):
    names = [f"m{index}.dll" for index in range(12)]
    for name in names:
        write((LIBS / "msvc style.dll").read_bytes().ljust(SIZE, b"\0"), name)
    if has_pdb:
        write((LIBS / "msvc style.pdb").read_bytes().ljust(SIZE // 4096 * 4096, b"\0"), "msvc style.pdb")
    load(write(MSVC.format(names[0])))  # So that imports are not measured.
    gc.disable()  # As the command does.
    tracemalloc.start()
    try:
        profile = load(write("".join(map(MSVC.format, names))))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert [report.pdb_path is not None for report in profile.reports.values()] == [has_pdb] * 12
    assert peak < 5 * SIZE


def test_a_module_that_is_replaced_while_its_pdb_is_sought_names_nothing(load, write, said):
    write((LIBS / "msvc style.dll").read_bytes(), "m.dll")

    def rebuild(wanted, context):
        if wanted.kind == "pdb":
            write((LIBS / "libStripped.dll").read_bytes(), "m.dll")
        return []

    profile = load(write(MSVC.format("m.dll")), plugins=plugin(Locator(name="slow", help="", priority=0, find=rebuild)))
    assert list(counts(profile)) == ["m.dll+0x1066"]
    assert "changed since" in said[0]
