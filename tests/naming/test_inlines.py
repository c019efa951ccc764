"""What the core makes of the inlined frames that symbol sources give."""

import re
from collections import UserList
from pathlib import PureWindowsPath

import pytest

import aps5conv
from aps5conv.api import SourceLine, Symbol, SymbolSource
from tests.support.images import CODE, pe_file, record_for
from tests.support.plugins import plugin

ONE, OTHER = 0x1000, 0x1010
NAMES = SymbolSource(
    name="names", help="", names=lambda *_: [Symbol(ONE, OTHER, "one"), Symbol(OTHER, OTHER + 16, "other")]
)


def source(answers, priority=1):
    return SymbolSource(name=f"lines{priority}", help="", priority=priority, inlines=lambda *_: answers)


@pytest.fixture
def capture(write):
    image = pe_file([(".text", ONE, 32, bytes(32), CODE)])
    write(image, "m.dll")
    return write(f"{record_for('m.dll', image)}m.dll+{ONE:#x} 3\nm.dll+{OTHER:#x} 4\n")


@pytest.fixture
def frames_from(load, capture):
    """The frames at ONE and at OTHER."""

    def frames_from(*sources):
        profile = load(capture, inline=True, plugins=plugin(NAMES, *sources))
        return [[(profile.functions[index].name, *place) for index, *place in frames] for frames in profile.frames]

    return frames_from


def test_functions_with_the_same_lines_keep_their_own_names(frames_from):
    chain = [SourceLine("", "a.c", 1), SourceLine("inner", "a.h", 2)]
    assert frames_from(source({ONE: chain, OTHER: chain})) == [
        [("one", "a.c", 1), ("inner", "a.h", 2)],
        [("other", "a.c", 1), ("inner", "a.h", 2)],
    ]


def test_a_later_source_only_fills_gaps(frames_from):
    first = source({ONE: [SourceLine("", "first.c", 1)], OTHER: []})
    later = source(dict.fromkeys([ONE, OTHER], (SourceLine("", "later.c", 2),)), priority=2)
    assert frames_from(first, later) == [[("one", "first.c", 1)], [("other", "later.c", 2)]]


def test_file_names_lose_their_control_characters(frames_from):
    chain = [SourceLine("", "a\x1b.c", 1), SourceLine("inner", "a\x07.h", 2)]
    assert frames_from(source({ONE: chain}))[0] == [("one", "a.c", 1), ("inner", "a.h", 2)]


def test_other_values_count_as_their_text(frames_from):
    unhashable = UserList(["a"])
    answers = {
        ONE: [SourceLine(unhashable, PureWindowsPath("A.c"), "1")],
        OTHER: [SourceLine(unhashable, PureWindowsPath("a.c"), "1")],
    }
    assert frames_from(source(answers)) == [[("one", "A.c", 1)], [("other", "a.c", 1)]]


def test_none_and_bytes_are_not_spelled_out(frames_from):
    chain = [SourceLine(None, b"a.c", 1), SourceLine(b"inner", None, 0)]
    assert frames_from(source({ONE: chain}))[0] == [("one", "a.c", 1), ("inner", "", 0)]


def test_a_function_that_is_inlined_in_itself_is_no_hotter_for_it(capture):
    twice = [SourceLine("one", "a.c", 1), SourceLine("one", "a.c", 2)]
    plugins = plugin(NAMES, source({ONE: twice, OTHER: [SourceLine("other", "a.c", 5)]}))
    (path,) = aps5conv.convert(capture, "source", "listing.txt", plugins=plugins, on_message=lambda *_: None)
    assert re.findall(r"== m\.dll!(\w+)", path.read_text(encoding="utf-8")) == ["other", "one"]


@pytest.mark.parametrize(
    ("called", "counts"),
    [
        pytest.param([SourceLine("other", "b.c", 5)], [7], id="the source names it"),
        pytest.param([SourceLine("", "a.h", 5)], [7], id="it shares the file"),
        pytest.param([SourceLine("", "src/../a.h", 5)], [7], id="it reaches the file through another folder"),
        pytest.param([SourceLine("", "src/a.h", 5)], [4, 3], id="nameless in another file of that name"),
        pytest.param([SourceLine("", "b.c", 5)], [4, 3], id="nameless in another file"),
        pytest.param([SourceLine("its_alias", "b.c", 5)], [4, 3], id="named otherwise in another file"),
        pytest.param([], [4, 3], id="no debug information"),
    ],
)
def test_a_copy_counts_for_a_called_namesake_only_on_evidence(load, capture, called, counts):
    with_a_copy = [SourceLine("one", "a.c", 1), SourceLine("other", "a.h", 2)]
    profile = load(capture, inline=True, plugins=plugin(NAMES, source({ONE: with_a_copy, OTHER: called})))
    assert [(row.function.name, row.samples) for row in profile.hottest()] == [("other", count) for count in counts]


def test_a_mangled_symbol_is_evidence_enough(load, capture):
    symbols = [Symbol(ONE, OTHER, "one"), Symbol(OTHER, OTHER + 16, "_Z5otherv")]
    names = SymbolSource(name="names", help="", names=lambda *_: symbols)
    lines = source({ONE: [SourceLine("one", "a.c", 1), SourceLine("_Z5otherv", "a.h", 2)]})
    assert [row.samples for row in load(capture, inline=True, plugins=plugin(names, lines)).hottest()] == [7]


@pytest.mark.parametrize(("order", "first"), [(1, "short"), (-1, "long")])
def test_a_shorter_symbol_of_the_same_start_does_not_hide_a_longer_one(load, capture, order, first):
    symbols = [Symbol(ONE, ONE + 4, "short"), Symbol(ONE, OTHER + 16, "long")][::order]
    profile = load(capture, plugins=plugin(SymbolSource(name="names", help="", names=lambda *_: symbols)))
    assert [profile.functions[frames[0].function].name for frames in profile.frames] == [first, "long"]
