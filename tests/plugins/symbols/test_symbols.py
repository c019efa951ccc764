"""The naming rules, on images built for each, and names as they are shown."""

import random
import shutil
import struct

import pytest

from aps5conv.model.names import display_name, shorten, without_clones
from tests.support import images
from tests.support.corpus import LIBS, LINUX, SMALL, counts, truth
from tests.support.images import CODE, DATA, EXTERNAL, LABEL, STATIC

TEXT = (".text", 0x1000, 0x1000, b"\xcc", CODE)
MSVC = "# module msvc style.dll 0x5000 0x68e7792c\nmsvc style.dll+0x100c;msvc style.dll+0x1066 1\n"


@pytest.fixture
def names_in(load, write):
    def names_in(image, *rvas):
        write(image, "m.dll")
        profile = load(write(images.record_for("m.dll", image) + "".join(f"m.dll+{rva:#x} 1\n" for rva in rvas)))
        at = {place.rva: frames for place, frames in zip(profile.locations, profile.frames, strict=True)}
        return [profile.functions[at[rva][0].function].name for rva in rvas]

    return names_in


def with_tables(entries=(), exports=None, symbols=(), unwind=b"\1\0\0\0"):
    table = b"".join(struct.pack("<III", *entry) for entry in entries)
    exported = images.export_table(0x4000, exports or {})
    sections = [TEXT, (".pdata", 0x2000, 0x100, table, DATA), (".xdata", 0x3000, 0x100, unwind, DATA)]
    sections.append((".edata", 0x4000, len(exported), exported, DATA))
    return images.pe_file(sections, directories={0: (0x4000, len(exported)), 3: (0x2000, len(table))}, symbols=symbols)


def test_an_export_is_confirmed_refuted_or_a_guess(names_in):
    image = with_tables([(0x1100, 0x1180, 0x3000), (0x1300, 0x1380, 0x3000)], {"whole": 0x1100, "leaf": 0x1200})
    assert names_in(image, 0x1000, 0x117F, 0x1180, 0x1210, 0x1300, 0x1390, 0x2010) == [
        "m.dll+0x1000", "whole", "m.dll+0x1180", "~leaf", "sub_1300", "m.dll+0x1390", "m.dll+0x2010",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "starts_and_ends",
    [
        [(0x1100, 0x1180), (0x1300, 0x1380)],
        [(0x1300, 0x1380), (0x1100, 0x1180)],
        [(0, 0), (0x1100, 0x1180), (0x1120, 0x1120), (0x1300, 0x1380), (0, 0)],
    ],
    ids=["in order", "out of order", "with empty ones"],
)
def test_unwind_entries_bound_functions(names_in, starts_and_ends):
    image = with_tables([(start, end, 0x3000) for start, end in starts_and_ends])
    assert names_in(image, 0x1140, 0x1200, 0x1340) == ["sub_1100", "m.dll+0x1200", "sub_1300"]


@pytest.mark.parametrize("end", [0x1200, 0x900000], ids=["before its start", "outside the image"])
def test_an_impossible_unwind_entry_discredits_the_table(names_in, said, end):
    image = with_tables([(0x1100, 0x1180, 0x3000), (0x1300, end, 0x3000)])
    assert names_in(image, 0x1140) == ["m.dll+0x1140"]
    assert f"the unwind entry 0x1300-{end:#x} is impossible" in str(said)


def test_data_exports_name_nothing(names_in):
    assert names_in(with_tables(exports={"table": 0x3000, "forwarded": 0x4001}), 0x3004, 0x4004) == [
        "m.dll+0x3004",
        "m.dll+0x4004",
    ]


def test_exports_beyond_pefiles_limits_are_read(names_in):
    long = "has a space " + "x" * 600
    image = with_tables(exports={f"f{i}": 0x1000 for i in range(9000)} | {long: 0x1800})
    assert names_in(image, 0x1004, 0x1804) == ["~f0", f"~{long}"]


@pytest.mark.parametrize(
    ("exports", "name"), [({"parent": 0x1100, "other": 0x1400}, "parent"), ({"other": 0x1400}, "sub_1100")]
)
def test_a_chained_part_belongs_to_its_parent(names_in, exports, name):
    unwind = b"\1\0\0\0" + b"\x21\0\1\0" + bytes(4) + struct.pack("<III", 0x1100, 0x1180, 0x3000)
    image = with_tables(
        [(0x1100, 0x1180, 0x3000), (0x1500, 0x1520, 0x3004), (0x1600, 0x1620, 0x2001)], exports, unwind=unwind
    )
    assert names_in(image, 0x1510, 0x1610) == [name, name]


@pytest.mark.parametrize(("name_of_part", "functions"), [("parent", 1), ("parent.cold", 2)])
def test_a_chained_part_with_its_parents_name_is_no_second_function(load, write, name_of_part, functions):
    """For a profile-guided build, Breakpad's dump_syms writes each part as a function."""
    unwind = b"\1\0\0\0" + b"\x21\0\0\0" + struct.pack("<III", 0x1100, 0x1180, 0x3000)
    symbols = [("parent", 1, 0x100, STATIC, 0x20), (name_of_part, 1, 0x500, STATIC, 0x20)]
    image = with_tables([(0x1100, 0x1180, 0x3000), (0x1500, 0x1520, 0x3004)], symbols=symbols, unwind=unwind)
    write(image, "m.dll")
    profile = load(write(images.record_for("m.dll", image) + "m.dll+0x1110 1\nm.dll+0x1510 1\n"))
    assert len({frames[0].function for frames in profile.frames}) == functions


def test_a_label_names_code_only_outside_every_function(names_in):
    symbols = [("f", 1, 0x100, STATIC, 0x20), ("inner", 1, 0x140, LABEL, 0), ("thunk", 1, 0x200, LABEL, 0)]
    symbols += [(".text$f", 1, 0x110, STATIC, 0), ("__CTOR_LIST__", 1, 0x210, EXTERNAL, 0)]
    assert names_in(with_tables([(0x1100, 0x1180, 0x3000)], symbols=symbols), 0x1120, 0x1150, 0x1214) == [
        "f",
        "f",
        "thunk",
    ]


def test_symbols_beat_hashed_exports_and_need_no_unwind_entry(names_in):
    symbols = [("sceDraw_nid_postfix", 1, 0x200, EXTERNAL, 0x20), ("sceDraw_nid_postfix.cold", 1, 0x300, STATIC, 0x20)]
    image = with_tables([(0x1000, 0x1080, 0x3000)], {"Xy9+abcDEF0": 0x1200}, symbols)
    assert names_in(image, 0x1210, 0x1310) == ["sceDraw", "sceDraw.cold"]


@pytest.mark.parametrize("lost", [100, 100_000, 400_000])
def test_a_copy_that_ends_in_zeros_is_a_warning(run, write, lost):
    write((LIBS / "libDriver.prx").read_bytes()[:-lost] + bytes(lost), "libs/libDriver.prx")
    assert any("ends in zeros" in warning for warning in run(write(SMALL["stacks"])).warnings)


def test_names_become_guesses_when_the_bounds_are_damaged(names_in, said):
    image = with_tables([(0x1180, 0x1100, 0x3000)], symbols=[("f", 1, 0x100, STATIC, 0x20)])
    assert names_in(image, 0x1200) == ["~f"]
    assert len(said) == 1


@pytest.mark.parametrize("unwind", [".ehmeta", ".ehfram", ".eh_frame"])
def test_dwarf_unwind_data_gives_guest_code_its_functions(names_in, said, unwind):
    rows = [row for row in truth("frames", LINUX) if row["module"] == "libwork.so" and row["unwind"]]
    image = images.wrap_elf((LINUX / "libs/libwork.so").read_bytes(), unwind=unwind)
    expected = {
        0x1000 + int(row["lookup"], 16): f"sub_{0x1000 + int(row['unwind'].split('-')[0], 16):x}" for row in rows
    }
    assert names_in(image, *expected) == list(expected.values())
    assert said == []


def test_a_zero_timestamp_is_reported_as_weak(run):
    result = run(LINUX / "late/cpu.txt", "--libs", LINUX / "libs", "--json")
    assert "host, libwork.so: a weak match" in result.err
    assert {module["name"]: module["status"] for module in result.json["modules"]}["host"] == "weak"


def damaged_pdbs():
    whole = (LIBS / "msvc style.pdb").read_bytes()
    dll = (LIBS / "msvc style.dll").read_bytes()
    guid = dll[dll.index(b"RSDS") + 4 :][:16]
    procedure = whole.index(b"\x10\x11\0\0\0\0") - 2  # The length of the first S_GPROC32 record.
    yield pytest.param(whole.replace(guid, bytes(16)), id="another GUID")
    yield pytest.param(whole[:20000], id="truncated")
    yield pytest.param(b"", id="empty")
    yield pytest.param(whole[:procedure] + b"\xff\xff" + whole[procedure + 2 :], id="broken record")


@pytest.mark.parametrize("pdb", list(damaged_pdbs()))
def test_a_bad_pdb_costs_a_warning_and_falls_back_to_exports(load, write, said, pdb):
    shutil.copy(LIBS / "msvc style.dll", ".")
    write(pdb, "msvc style.pdb")
    assert counts(load(write(MSVC), names="short")) == {
        "msvc style.dll!physics::collide": (0, 1),
        "msvc style.dll+0x1066": (1, 1),
    }
    assert len(said) == 1


def test_a_pdb_of_another_age_is_refused(load, write, said):
    dll = bytearray((LIBS / "msvc style.dll").read_bytes())
    dll[dll.index(b"RSDS") + 20] += 1
    write(bytes(dll), "msvc style.dll")
    shutil.copy(LIBS / "msvc style.pdb", ".")
    assert "msvc style.dll+0x1066" in counts(load(write(MSVC)))
    assert "age 1" in said[0]


def test_a_truncated_module_costs_one_warning_and_its_names(load, write, said):
    whole = (LIBS / "libDriver.prx").read_bytes()
    for size in (2, 100, 300, 1000, 5000, len(whole) // 2, len(whole) - 1):
        said.clear()
        write(whole[:size], "libDriver.prx")
        assert {function.kind for function in load(write(SMALL["stacks"])).functions} == {"address"}
        assert len(said) == 1


@pytest.mark.parametrize(
    "path", [LIBS / "libStripped.dll", LIBS / "msvc style.pdb", LINUX / "libs/libwork.so"], ids=lambda p: p.name
)
def test_a_corrupt_file_never_costs_the_run(load, write, said, path):
    whole, rng = path.read_bytes(), random.Random(1)
    module = path.name.replace(".pdb", ".dll")
    shutil.copy(path.with_name(module), ".")
    capture = write("".join(f"{module}+{rva:#x} 1\n" for rva in range(0x1000, 0x1500, 0x40)))
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(20):
            data[rng.choice([rng.randrange(1024), rng.randrange(len(data)), -rng.randrange(1, 3000)])] = rng.randrange(
                256
            )
        write(bytes(data), path.name)
        said.clear()
        assert load(capture, unverified=True).total == 20
        assert len(said) <= 1


@pytest.mark.parametrize(
    ("full", "short"),
    [
        ("(anonymous namespace)::A(int)", "(anonymous namespace)::A"),
        ("F<void (int)>::run(int)", "F::run"),
        ("X::operator<(X)", "X::operator<"),
        ("X::operator>>(int)", "X::operator>>"),
        ("L::operator()() const", "L::operator()"),
        ("bool operator< <int>(A<int>, A<int>)", "operator<"),
        ("bool operator<<int>(A<int>, A<int>)", "operator<"),
        ("std::ostream& std::operator<<<std::char_traits<char>>(std::ostream&, char)", "std::operator<<"),
        ("operator new[](unsigned long)", "operator new[]"),
        ("A::operator unsigned int() const", "A::operator unsigned int"),
        ("char const* ns::get<char>(int) &&", "ns::get"),
        ("f(int)::'lambda'(int)::operator()(int) const", "f::'lambda'::operator()"),
        ("f(int) [clone .cold]", "f [clone .cold]"),
        ("non-virtual thunk to A::f()", "non-virtual thunk to A::f"),
        ("public: struct B & __cdecl B::operator+=(unsigned __int64)", "B::operator+="),
        ("void __cdecl `anonymous namespace'::go(void)", "`anonymous namespace'::go"),
        ("A::name[abi:cxx11]() const", "A::name[abi:cxx11]"),
        ("void (*pick<int>(int))(char)", "pick"),
        ("<T as Trait>::method", "<T as Trait>::method"),
        ("handler (game.py:12)", "handler (game.py:12)"),
        ("plain", "plain"),
    ],
)
def test_short_names(full, short):
    assert shorten(full) == short


@pytest.mark.parametrize(
    ("symbol", "shown"),
    [
        ("f", "f"),
        ("_Zbroken", "_Zbroken"),
        ("_Z1fi.isra.0.cold", "f(int) [clone .isra.0] [clone .cold]"),
        ("sceA_nid_no_patch_cut", "sceA"),
        ("sceA_nid_no_patch", "sceA"),
        ("sceA_nid_disambig12.cold", "sceA.cold"),
        ("_Z16sceA_nid_postfixi", "sceA(int)"),
        ("_Z1fi_nid_postfix", "f(int)"),
        ("get_nid_table", "get_nid_table"),
        ("_Z1f" + "P" * 100_000 + "i", "_Z1f" + "P" * 100_000 + "i"),
    ],
    ids=lambda text: text[:30],
)
def test_full_and_raw_names(symbol, shown):
    assert display_name(symbol, "full") == shown
    assert display_name(symbol, "raw") == symbol


def test_clone_suffixes():
    names = ["f(int) [clone .isra.0] [clone .cold]", "f.part.0.cold", "a.colder", "Main.main"]
    assert list(map(without_clones, names)) == ["f(int)", "f", "a.colder", "Main.main"]


def test_after_strip_x_an_unconfirmed_symbol_is_a_guess(names_in):
    symbols = [("whole", 1, 0x100, EXTERNAL, 0x20), ("leaf", 1, 0x200, EXTERNAL, 0x20)]
    image = with_tables([(0x1100, 0x1180, 0x3000), (0x1400, 0x1480, 0x3000)], symbols=symbols)
    assert names_in(image, 0x1110, 0x1290, 0x1410) == ["whole", "~leaf", "sub_1400"]
