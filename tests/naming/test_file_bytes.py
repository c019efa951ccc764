"""A large module's DWARF is read only for whoever asks, and never from another build."""

import pickle
import tracemalloc
from dataclasses import fields, replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aps5conv.api import Binary, Identity, Section, SymbolSource
from aps5conv.naming import gate
from aps5conv.naming.binary import Headers
from aps5conv.naming.file_bytes import FileWithGap, OpenFile
from tests.support.corpus import LIBS, OTHER_BUILD, SMALL, SMALL_COUNTS, counts
from tests.support.plugins import plugin

DRIVER = (LIBS / "libDriver.prx").read_bytes()
BOUNDS = st.one_of(st.none(), st.integers(0, 70))


@pytest.fixture
def module(write, monkeypatch):
    """The driver, nine tenths of which is DWARF, counts as large."""
    monkeypatch.setattr(gate, "_SMALLEST_GAP", 1 << 20)
    return write(DRIVER, "libDriver.prx")


def source_that(look):
    def bounds(binary, addresses, context):
        look(binary)
        return []

    return plugin(SymbolSource(name="looks", help="", priority=0, bounds=bounds))


def test_any_slices_are_those_of_the_file(write):
    data = bytes(range(60))
    path = Path(write(data, "file"))

    @given(st.integers(0, 60), st.integers(0, 60), st.lists(st.builds(slice, BOUNDS, BOUNDS), max_size=4))
    def check(one, other, parts):
        with open(path, "rb") as opened:
            file = OpenFile(opened)
            assert [file[part] for part in parts] == [data[part] for part in parts]
            with_gap = FileWithGap(path, file, range(min(one, other), max(one, other)))
        assert [with_gap[part] for part in parts] == [data[part] for part in parts]
        assert len(with_gap) == len(data)

    check()


def test_the_gap_holds_no_code():
    names = [".debug_gdb_scripts", ".text", ".debug_info", ".debug_line", ".comment", ".debug_str"]
    sections = tuple(Section(name, 0, 0, index << 20, 1 << 20) for index, name in enumerate(names))
    headers = Headers(format="elf", identity=Identity(1, 0), image_base=0, sections=sections, tables={})
    assert gate._dwarf_in(headers) == range((2 << 20) + 4096, 4 << 20)


def test_naming_leaves_the_dwarf_unread(load, write, module):
    capture = write(SMALL["stacks"])
    load(capture)  # So that imports are not measured.
    tracemalloc.start()
    try:
        profile = load(capture)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert counts(profile) == SMALL_COUNTS
    assert peak < len(DRIVER) / 2


@pytest.mark.parametrize(
    "whole",
    [
        lambda binary: binary.data,
        lambda binary: replace(binary, name="copy").data,
        lambda binary: Binary(**{field.name: getattr(binary, field.name) for field in fields(binary)}).data,
        lambda binary: vars(pickle.loads(pickle.dumps(binary)))["data"],
    ],
    ids=["itself", "replace", "fields", "pickle"],
)
def test_a_source_gets_the_whole_file(load, write, module, whole):
    seen = []
    load(write(SMALL["stacks"]), plugins=source_that(lambda binary: seen.append(whole(binary))))
    assert [type(data) for data in seen] == [bytes]
    assert seen == [DRIVER]


def test_a_rebuild_during_naming_changes_no_name(load, write, module, said):
    profile = load(write(SMALL["stacks"]), plugins=source_that(lambda binary: module.write_bytes(bytes(len(DRIVER)))))
    assert (counts(profile), said) == (SMALL_COUNTS, [])


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda path: path.write_bytes((OTHER_BUILD / "libDriver.prx").read_bytes()), "has changed"),
        (lambda path: path.write_bytes(DRIVER[:0x900] + b"?" + DRIVER[0x901:]), "has changed"),
        (lambda path: path.write_bytes(DRIVER[:-2] + b"?\0"), "has changed"),
        (Path.unlink, "can no longer be read"),
    ],
    ids=["another build", "a byte of code", "a byte of a name", "deleted"],
)
def test_no_source_gets_the_dwarf_of_a_changed_file(load, write, module, said, change, problem):
    seen = []

    def look(binary):
        change(module)
        seen.append(binary.data)

    load(write(SMALL["stacks"]), plugins=source_that(look))
    assert seen == []
    assert problem in said[0]
