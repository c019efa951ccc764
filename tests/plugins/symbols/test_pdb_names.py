"""Functions from a PDB's records. Their shapes and spellings are those of real builds by MSVC and rustc."""

import pytest

from aps5conv_plugins.symbols.aliases import best_first
from tests.support.pdbs import TEXT, Call, Unit, pdb_of
from tests.support.toolchains import unpack

# In folded.dll, code without unwind entries.
BODY, NEXT = range(0x8), range(0x14, 0x1C)
HASH = "??@1f5a83a5a0952b0ad560f09896d309d1@"
SCALAR, VECTOR = "??_GShape@@UEAAPEAXI@Z", "??_EShape@@UEAAPEAXI@Z"


@pytest.fixture
def functions_at(load, write):
    def functions_at(pdb, *offsets):
        module = unpack("folded")
        write(pdb, "folded.pdb")
        capture = write("".join(f"{module.name}+{TEXT + offset:#x} 1\n" for offset in offsets))
        profile = load(capture, unverified=True, names="raw")
        found = {
            place.rva - TEXT: profile.functions[frames[0].function]
            for place, frames in zip(profile.locations, profile.frames, strict=True)
        }
        return [found[offset] for offset in offsets]

    return functions_at


def folded_pdb(*units, publics=()):
    return pdb_of(*units, publics=publics, module="folded")


@pytest.mark.parametrize(
    ("publics", "globals_", "locals_", "expected"),
    [
        (["?tick@gfx@@YAXXZ"], ["gfx::tick"], [], ["?tick@gfx@@YAXXZ"]),
        (["_RNvCs1_7___rustc11___rdl_alloc"], ["std::alloc::__rdl_alloc"], [], ["_RNvCs1_7___rustc11___rdl_alloc"]),
        ([HASH], ["Pool<Of<Very<Long<Arguments> > > >::clear"], [], ["Pool<Of<Very<Long<Arguments> > > >::clear"]),
        ([HASH], [], [], [HASH]),
        (["_DllMain@12"], ["DllMain"], [], ["DllMain"]),
        ([], [], ["helper", "helper"], ["helper"]),
        ([], [], ["mix", "blend"], ["mix", "blend"]),
        (["?tick@gfx@@YAXXZ"], ["gfx::tick"], ["tick"], ["?tick@gfx@@YAXXZ", "tick"]),
        (["??1Module@@QEAA@XZ"], ["Module::~Module"], ["Font::~Font"], ["??1Module@@QEAA@XZ", "Font::~Font"]),
        (["?f@@YAXH@Z", "?f@@YAXI@Z"], ["f", "f"], [], ["?f@@YAXH@Z", "?f@@YAXI@Z"]),
        (["?f@@YAXH@Z", "plain"], ["f"], [], ["?f@@YAXH@Z", "plain"]),
        ([VECTOR, SCALAR], ["Shape::`scalar deleting destructor'"], [], [SCALAR]),
        ([VECTOR], ["Shape::`vector deleting destructor'"], [], [VECTOR]),
    ],
)
def test_code_is_shared_only_if_it_is_several_functions(functions_at, publics, globals_, locals_, expected):
    unit = Unit()
    for name in globals_:
        unit.procedure(name, BODY)
    for name in locals_:
        unit.procedure(name, BODY, is_local=True)
    (function,) = functions_at(folded_pdb(unit, publics=[(name, BODY.start) for name in publics]), 2)
    assert [function.symbol, *function.aliases] == expected


def test_every_source_knows_a_destructors_second_name():
    assert best_first([VECTOR, SCALAR]) == [SCALAR]


def test_cold_code_without_an_unwind_entry_counts_for_its_function(functions_at):
    unit = Unit()
    unit.procedure("leaf", BODY)
    unit.split_off(NEXT, BODY.start)
    pdb = folded_pdb(unit, publics=[("leaf", BODY.start), ("assembly", 0x10)])
    hot, cold, after = functions_at(pdb, 2, NEXT.start, NEXT.stop)
    assert (hot.symbol, hot.kind) == ("leaf", "named")
    assert cold is hot
    assert after.kind == "address"
    assert [function.symbol for function in functions_at(pdb, NEXT.start)] == ["leaf"]


@pytest.mark.parametrize(("publics", "kind"), [([], "named"), ([("_memcpy", NEXT.start)], "guess")])
def test_a_thunk_with_a_public_symbol_counts_as_that_symbol_does(functions_at, publics, kind):
    unit = Unit()
    unit.thunk("memcpy", NEXT)
    (function,) = functions_at(folded_pdb(unit, publics=publics), NEXT.start)
    assert (function.symbol, function.kind) == ("memcpy", kind)


def two_procedures():
    unit = Unit()
    unit.procedure("first_of_two", BODY, Call(0x1000, "0c0204"), is_local=True)
    unit.procedure("second", NEXT, is_local=True)
    return unit


@pytest.mark.parametrize("last_record", [0, 4, 0x40, 0xFFFF])
def test_a_procedure_whose_end_is_not_where_it_says_is_read_through(functions_at, last_record):
    unit = two_procedures()
    unit.symbols = unit.symbols[:12] + last_record.to_bytes(4, "little") + unit.symbols[16:]
    assert [function.symbol for function in functions_at(folded_pdb(unit), 2, NEXT.start)] == ["first_of_two", "second"]


def damaged_pdbs():
    whole = two_procedures().symbols
    in_the_name = whole.index(b"of_two")
    for fault, symbols in {
        "zeros from inside a name": whole[:in_the_name] + bytes(16) + whole[in_the_name + 16 :],
        "an unknown signature": b"junk" + whole[4:],
        "cut off": whole[:-8],
    }.items():
        yield pytest.param(folded_pdb(Unit(symbols=symbols), publics=[("other", 0x10)]), id=fault)
    yield pytest.param(folded_pdb(Unit(""), publics=[("other", 0x10)]), id="zeros for an object file")


@pytest.mark.parametrize("pdb", list(damaged_pdbs()))
def test_a_sign_that_a_procedure_is_missing_costs_one_warning(functions_at, said, pdb):
    exports = ["?decode_audio@@YAXXZ", "?mix@@YAXXZ"]
    assert [function.symbol for function in functions_at(pdb, 2, NEXT.start)] == exports
    assert len([message for message in said if "the PDB is damaged" in message]) == 1
