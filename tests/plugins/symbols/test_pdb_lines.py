"""Lines and inlined frames from a PDB's records, with no other program."""

import struct

import pytest

from aps5conv_plugins.symbols.codeview import procedures
from tests.support.pdbs import (
    FIRST_ID,
    TEXT,
    Call,
    Unit,
    file_number,
    function_id,
    method_id,
    pdb_of,
    record,
    string_id,
    string_offset,
)
from tests.support.toolchains import INNERMOST, unpack

OUTER = range(0x40)  # The code of `outer` in codeview.dll.
MIDDLE, INNER = FIRST_ID, FIRST_ID + 1
IDS = [function_id("middle"), function_id("inner")]
IN_OUTER = "outer a.c:20"


@pytest.fixture(autouse=True)
def _no_programs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def lines_at(load, write):
    """For each offset into the code, its levels as `name file:line`, with these records in the module's PDB."""

    def lines_at(pdb, *offsets):
        module = unpack("codeview")
        module.write_bytes(module.read_bytes().replace(b".debug_", b".other_"))
        write(pdb, "codeview.pdb")
        capture = write("".join(f"{module.name}+{TEXT + offset:#x} 1\n" for offset in offsets), "capture.txt")
        profile = load(capture, unverified=True, inline=True)
        found = {
            place.rva - TEXT: " > ".join(f"{profile.functions[f.function].name} {f.file}:{f.line}" for f in frames)
            for place, frames in zip(profile.locations, profile.frames, strict=True)
        }
        return [found[offset] for offset in offsets]

    return lines_at


def outer_with(*calls, **options):
    unit = Unit()
    unit.procedure("outer", OUTER, *calls)
    unit.lines(OUTER, {"a.c": [(0, 20)]})
    unit.first_lines({MIDDLE: ("a.h", 100), INNER: ("a.h", 200)}, **options)
    return unit


def test_clangs_pdb_needs_no_program(frames_in, said):
    assert frames_in(unpack("codeview"), 0x1018, inline=True) == [INNERMOST]
    assert "llvm" not in "".join(said)


@pytest.mark.parametrize(
    ("annotations", "lines"),
    [
        # MSVC: line +1, code at 4; line +2, code at 8 for 2 bytes. The second range ends the first.
        ("0602 0304 0604 0c0204", {3: None, 4: 101, 7: 101, 8: 103, 9: 103, 10: None}),
        # An offset counts from the start of a range that had its length with it.
        ("0c0204 0c0308", {4: 100, 5: 100, 6: None, 11: None, 12: 100, 14: 100, 15: None}),
        # Clang: an offset counts from the end of a range that a length has closed.
        ("0b24 0402 0b38 0403", {4: 101, 5: 101, 6: None, 13: None, 14: 100, 16: 100, 17: None}),
        # Of two lines at one offset, the first has no code.
        ("0602 0304 0602 0c0200", {4: 102, 5: 102, 6: None}),
        # Numbers of two and of four bytes, and a negative one.
        ("0681f4 0c0104 06c0010000 0c0101 0607 0c0101", {4: 350, 5: 33118, 6: 33115}),
        # Columns and kinds of statement change nothing.
        ("0905 0801 0701 0a02 0d09 0c0204", {4: 100, 6: None}),
        ("0108 0c0200", {7: None, 8: 100}),
        # A line that marks the compiler's own code.
        ("06c1e01d38 0c0204", {4: 0}),
    ],
)
@pytest.mark.parametrize("has_a_count", [False, True])
def test_where_an_inlined_call_lies(lines_at, annotations, lines, has_a_count):
    pdb = pdb_of(outer_with(Call(MIDDLE, annotations, has_a_count=has_a_count)), ids=IDS)
    expected = [IN_OUTER if line is None else f"{IN_OUTER} > middle a.h:{line}" for line in lines.values()]
    assert lines_at(pdb, *lines) == expected


@pytest.mark.parametrize("with_more_files", [False, True])
def test_calls_nest_and_follow_each_other(lines_at, with_more_files):
    calls = Call(MIDDLE, "0c0804", [Call(INNER, "0c0206"), Call(INNER, "0602 0c0208")]), Call(INNER, "0c0410")
    pdb = pdb_of(outer_with(*calls, with_more_files=with_more_files), ids=IDS)
    assert lines_at(pdb, 4, 6, 8, 10, 16) == [
        f"{IN_OUTER} > middle a.h:100",
        f"{IN_OUTER} > middle a.h:100 > inner a.h:200",
        f"{IN_OUTER} > middle a.h:100 > inner a.h:201",
        f"{IN_OUTER} > middle a.h:100",
        f"{IN_OUTER} > inner a.h:200",
    ]


def test_a_call_gets_no_code_of_an_earlier_one_nor_any_outside_its_caller(lines_at):
    calls = Call(MIDDLE, "0c0404", [Call(INNER, "0c0220")]), Call(INNER, "0c0406")
    pdb = pdb_of(outer_with(*calls), ids=IDS)
    assert lines_at(pdb, 6, 8, 0x20) == [f"{IN_OUTER} > middle a.h:100", f"{IN_OUTER} > inner a.h:200", IN_OUTER]


def test_inlined_code_may_come_from_the_first_file_of_its_unit(lines_at):
    pdb = pdb_of(outer_with(Call(MIDDLE, f"05{file_number('a.c'):02x} 0c0204")), ids=IDS)
    assert lines_at(pdb, 4) == [f"{IN_OUTER} > middle a.c:100"]


def test_a_function_with_lines_in_two_files_is_one_and_a_namesake_another(lines_at):
    namesake = FIRST_ID + 2
    unit = outer_with(Call(MIDDLE, f"0c0204 05{file_number('b.h'):02x} 0c0202"), Call(namesake, "0c0208"))
    unit.first_lines({namesake: ("a.c", 9)})
    pdb = pdb_of(unit, ids=[*IDS, function_id("middle")])
    assert lines_at(pdb, 4, 6) == [f"{IN_OUTER} > middle a.h:100", f"{IN_OUTER} > middle b.h:100"]
    assert lines_at(pdb, 6, 8) == [f"{IN_OUTER} > middle [a.h:?] b.h:100", f"{IN_OUTER} > middle [a.c:?] a.c:9"]


def test_an_address_gets_the_same_answer_whatever_else_is_asked(lines_at, monkeypatch):
    monkeypatch.setenv("APS5CONV_TABLE_CACHE", "off")
    pdb = pdb_of(outer_with(Call(MIDDLE, "0c0210 0100 0c0204")), ids=IDS)  # Its second range lies before its first.
    assert lines_at(pdb, 4) == lines_at(pdb, 4, 0x10)[:1]


def test_cold_code_has_its_own_inlined_calls(lines_at):
    body, first, second = range(0x20), range(0x30, 0x40), range(0x20, 0x30)
    unit = Unit()
    unit.procedure("outer", body, Call(MIDDLE, "0c0208 0201 0602 0c0202 0202 0602 0c0204"))
    for line, piece in enumerate([body, first, second], 20):
        unit.lines(piece, {"a.c": [(0, line)]})
    unit.split_off(first, body.start)
    unit.split_off(second, body.start)
    unit.first_lines({MIDDLE: ("a.h", 100)})
    assert lines_at(pdb_of(unit, ids=IDS), 2, 4, 8, 0x32, 0x38, 0x22, 0x24) == [
        "outer a.c:20",
        "outer a.c:20",
        "outer a.c:20 > middle a.h:100",
        "outer a.c:21 > middle a.h:101",
        "outer a.c:21",
        "outer a.c:22",
        "outer a.c:22 > middle a.h:102",
    ]


def test_a_called_functions_lines(lines_at):
    unit = Unit()
    unit.procedure("outer", OUTER)
    rows = {"a.c": [(2, 10), (2, 11), (8, 0xFEEFEE), (10, 0xF00F00), (12, 12)], "a.h": [(4, 70)]}
    unit.lines(range(0x20), rows)
    expected = {0: ":0", 2: "a.c:11", 4: "a.h:70", 8: ":0", 10: ":0", 0x1F: "a.c:12", 0x20: ":0"}
    assert lines_at(pdb_of(unit), *expected) == [f"outer {line}" for line in expected.values()]


def test_folded_code_has_the_lines_and_the_calls_of_one_function(lines_at):
    unit = outer_with(Call(MIDDLE, "0c0204"))
    unit.procedure("twin", OUTER, Call(INNER, "0c0404"))
    unit.lines(OUTER, {"b.h": [(0, 50)]})
    assert lines_at(pdb_of(unit, ids=IDS), 4, 6) == [f"{IN_OUTER} > middle a.h:100", IN_OUTER]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (0x1504, bytes(16) + b"\x08\x00"),
        (0x1505, bytes(16) + b"\x02\x80\x00\x90"),
        (0x1505, bytes(16) + b"\x04\x80\x00\x00\x01\x00"),
        (0x1506, bytes(8) + b"\x08\x00"),
        (0x1507, bytes(12)),
        (0x1609, bytes(18) + b"\x08\x00"),
        (0x160A, bytes(10) + b"\x08\x00"),
    ],
)
def test_an_inlined_function_has_its_class_or_its_namespace(lines_at, kind, fields):
    ids = [method_id("dot", FIRST_ID), function_id("root", scope=FIRST_ID + 2), string_id("math::fast")]
    unit = outer_with(Call(MIDDLE, "0c0204", [Call(INNER, "0c0204")]))
    pdb = pdb_of(unit, ids=ids, types=[record(kind, fields + b"math::Vec<3>\0")])
    assert lines_at(pdb, 4) == [f"{IN_OUTER} > math::Vec<3>::dot a.h:100 > math::fast::root a.h:200"]


@pytest.mark.parametrize("anonymous", ["?A0xa5e672a5", "`anonymous-namespace'"])
def test_an_anonymous_namespace_is_spelled_as_for_a_called_function(lines_at, anonymous):
    ids = [function_id("flush", scope=FIRST_ID + 1), string_id(f"io::{anonymous}")]
    pdb = pdb_of(outer_with(Call(MIDDLE, "0c0204")), ids=ids)
    assert lines_at(pdb, 4) == [f"{IN_OUTER} > io::`anonymous namespace'::flush a.h:100"]


def test_a_function_from_another_object_file(lines_at):
    imported, its_own_id = 0x80100001, 0x80004402  # The second id of the second import.
    user, owner = units = outer_with(Call(imported, "0c0204")), Unit("B.obj", range(0x40, 0x50))
    user.first_lines({imported: ("b.h", 7)})
    others, owners = string_offset("a.obj", units), string_offset("B.obj", units)
    user.table(0xF7, struct.pack("<3I4I", others, 1, its_own_id, owners, 2, 0x1638, its_own_id))
    owner.table(0xF8, struct.pack("<4I", 0x1638, MIDDLE, its_own_id, INNER))
    assert lines_at(pdb_of(*units, ids=IDS), 4) == [f"{IN_OUTER} > inner b.h:7"]


@pytest.mark.parametrize(
    "ids",
    [
        [],
        [string_id("middle")],
        [method_id("middle", 0x1234)],
        [function_id("middle", scope=0x1234)],
        [function_id("middle", scope=FIRST_ID + 1), string_id("half", earlier_parts=0x1234)],
    ],
)
def test_an_inlined_function_without_its_whole_name_costs_only_its_own_lines(lines_at, run, ids):
    assert lines_at(pdb_of(outer_with(Call(MIDDLE, "0c0204")), ids=ids), 2, 4) == [IN_OUTER, "outer :0"]
    assert "lines are left out at 1 of 2 addresses" in run("capture.txt", "--unverified", "--inline").err


def test_so_does_one_from_an_object_file_that_is_not_listed(lines_at, said):
    assert lines_at(pdb_of(outer_with(Call(0x80000001, "0c0204")), ids=IDS), 2, 4) == [IN_OUTER, "outer :0"]
    assert "damaged" not in "".join(said)


SOUND = pdb_of(outer_with(Call(INNER, "0c0204")), ids=IDS)


def zeroed(part):
    assert part in SOUND
    return SOUND.replace(part, bytes(len(part)), 1)


def damaged_pdbs():
    for annotations in ("0e01", "06ff", "0602 0c02", "0602 06c0"):
        yield pytest.param(pdb_of(outer_with(Call(MIDDLE, annotations)), ids=IDS), id=annotations)
    cut_off = outer_with()
    cut_off.tables = cut_off.tables[:-4]
    yield pytest.param(pdb_of(cut_off), id="a table is cut off")
    call = SOUND.index(b"\x4d\x11") - 2
    yield pytest.param(SOUND[: call + 8] + bytes(4) + SOUND[call + 12 :], id="a call ends before it begins")
    yield pytest.param(zeroed(SOUND[call : call + 20]), id="zeros for a call")
    yield pytest.param(zeroed(IDS[0]), id="zeros for an id")
    yield pytest.param(zeroed(outer_with().tables[:40]), id="zeros for the lines")
    yield pytest.param(zeroed(b"a.c\0a.h"), id="zeros for the files")


@pytest.mark.parametrize("pdb", list(damaged_pdbs()))
def test_damage_costs_a_warning_and_the_lines(lines_at, said, pdb):
    assert lines_at(pdb, 4) == ["outer :0"]
    assert "codeview.dll gets no lines from its PDB: it is damaged" in "".join(said)
    assert "a build with -g" not in "".join(said)


@pytest.mark.parametrize("is_over", [False, True])
def test_calls_nested_to_the_limit_and_over_it(lines_at, said, monkeypatch, is_over):
    monkeypatch.setattr(procedures, "DEEPEST_INLINING", 50)
    call, depth = Call(MIDDLE, "0c0204"), 51 if is_over else 50
    for _ in range(depth - 1):
        call = Call(MIDDLE, "0c0204", [call])
    (levels,) = lines_at(pdb_of(outer_with(call), ids=IDS), 4)
    assert levels.count("middle") == (0 if is_over else depth)
    assert ("nested over the limit of 50" in "".join(said)) == is_over
