"""A diff with folded text, which keeps no modules and only the names that it was written with."""

from itertools import product

import pytest

import aps5conv
from tests.support import images
from tests.support.corpus import LIBS, STACKS
from tests.support.pages import held_text

STYLES = ["full", "short", "raw"]
SUM = "_ZN4game3sum17h{}E"
SYMBOLS = [
    "_ZN3gfx5blendEi",
    "_ZN3gfx5blendEf",
    "_ZN12_GLOBAL__N_16hiddenEii.constprop.0",
    "sceDraw_nid_postfix",
    "gfx::Pool<int>::take",  # As a PDB or a Breakpad file has it.
    SUM.format("0123456789abcdef"),
    SUM.format("fedcba9876543210"),
]


@pytest.fixture
def capture_of(write):
    """A build in a folder of its own, with 100 samples in its first function, 200 in its second, and so on."""

    def capture_of(module, symbols, build=1):
        table = [(symbol, 1, 16 * index, images.STATIC, 0x20) for index, symbol in enumerate(symbols)]
        image = images.pe_file(
            [(".text", 0x1000, 0x1000, b"\x90" * 0x100, images.CODE)], timestamp=build, symbols=table
        )
        write(image, f"{build}/{module}")
        stacks = "".join(f"{module}+{0x1000 + 16 * index:#x} {100 * (index + 1)}\n" for index in range(len(symbols)))
        return write(images.record_for(module, image) + stacks, f"{build}/cpu.txt")

    return capture_of


def saved(capture, suffix, names):
    (path,) = aps5conv.convert(capture, out=f"{names}.{suffix}", names=names, on_message=lambda *_: None)
    return path


def rows(before, after, **options):
    comparison = aps5conv.diff(before, after, on_message=lambda *_: None, **options)
    return {change.function.spelling: (change.before, change.after) for change in comparison.changes("self")}


@pytest.mark.parametrize("module", ["game.dll", "game"])
@pytest.mark.parametrize("suffix", ["pb.gz", "folded"])
@pytest.mark.parametrize("names", [None, *STYLES])
def test_a_capture_does_not_differ_from_itself_whatever_the_names(capture_of, module, suffix, names):
    capture = capture_of(module, SYMBOLS)
    for one, other in product(STYLES, STYLES):
        found = rows(saved(capture, suffix, one), saved(capture, "folded", other), names=names)
        assert [row for row, (before, after) in found.items() if before != after] == [], (one, other)
        assert sum(before for before, _ in found.values()) == 2800


@pytest.mark.parametrize(("names", "blends"), [("raw", 2), ("full", 2), ("short", 1)])
def test_overloads_are_one_row_only_beside_short_names(capture_of, names, blends):
    capture = capture_of("game", SYMBOLS)
    found = rows(saved(capture, "folded", names), capture, focus="gfx::blend")
    assert sorted(found.values()) == {1: [(300, 300)], 2: [(100, 100), (200, 200)]}[blends]


@pytest.mark.parametrize(("suffix", "names"), [("folded", "raw"), ("pb.gz", "raw"), ("pb.gz", "short")])
def test_a_row_of_the_diff_is_a_pattern_however_both_sides_were_saved(capture_of, suffix, names):
    side = saved(capture_of("game.dll", SYMBOLS), suffix, names)
    assert rows(side, side, focus="game.dll!gfx::blend(float)") == {"game.dll!gfx::blend(float)": (200, 200)}


@pytest.mark.parametrize("names", STYLES)
@pytest.mark.parametrize("build", [1, 2])
def test_a_hash_finds_its_copy_on_a_side_that_has_no_other(capture_of, write, names, build):
    copies = [SUM.format("0123456789abcdef"), SUM.format("fedcba9876543210")]
    *records, _ = capture_of("game.dll", copies).read_text().splitlines(keepends=True)
    before = saved(write("".join(records), "1/one.txt"), "pb.gz", names)
    after = capture_of("game.dll", copies, build)
    assert list(rows(before, after, focus="game::sum::h0123456789abcdef").values()) == [(100, 100)]


def test_a_pattern_does_not_match_inside_a_hash_that_no_row_shows(capture_of):
    before = capture_of("game.dll", ["lerp_f32", SUM.format("0123456789abcf32")])
    after = capture_of("game.dll", ["lerp_f32", SUM.format("fedcba9876543210")], build=2)
    assert rows(before, after, focus="f32") == {"game.dll!lerp_f32": (100, 100)}


@pytest.mark.parametrize(("names", "pattern"), [("raw", "_ZN3gfx5blend"), ("short", "gfx::blend$")])
def test_the_spelling_that_both_sides_were_saved_with_is_a_pattern(capture_of, names, pattern):
    side = saved(capture_of("game.dll", SYMBOLS), "pb.gz", names)
    assert sorted(rows(side, side, focus=pattern).values()) == [(100, 100), (200, 200)]


@pytest.mark.parametrize("names", STYLES)
def test_a_program_without_a_suffix_is_paired_with_its_next_build(capture_of, names):
    before = capture_of("game", ["step.isra.0", "main.run.func1", SUM.format("0123456789abcdef")])
    after = capture_of("game", ["step.isra.1", "main.run.func2", SUM.format("fedcba9876543210")], build=2)
    expected = {"game!step": (100, 100), "game!main.run.func*": (200, 200), "game!game::sum": (300, 300)}
    assert rows(saved(before, "folded", names), after) == expected


def test_a_function_that_is_gone_counts_for_its_program(capture_of):
    before, after = capture_of("game", ["kept", "gone"]), capture_of("game", ["kept"], build=2)
    assert rows(saved(before, "folded", "full"), after, by="module") == {"game": (300, 100)}


def test_only_a_diff_with_short_names_that_nobody_asked_for_says_so(run, capture_of):
    capture = capture_of("game", SYMBOLS)
    note = "seems to have short names"
    assert run("diff", saved(capture, "folded", "short"), capture).err.count(note) == 1
    assert note not in run("diff", saved(capture, "folded", "short"), capture, "--names", "short").err
    assert note not in run("diff", saved(capture, "folded", "full"), capture).err


def test_the_bare_name_of_an_inlined_copy_does_not_make_text_short(write):
    before = write("a.dll!draw 10\na.dll!draw(Mesh) 20\na.dll!draw(Text) 70\na.dll!draw(Line) 1\n", "before.txt")
    after = write("a.dll!draw 10\na.dll!draw(Mesh) 70\n", "after.txt")
    assert rows(before, after, focus=r"draw\(Mesh") == {"a.dll!draw(Mesh)": (20, 70)}


@pytest.mark.parametrize("module", ["game.dll", "game"])
def test_a_destructors_bare_name_is_no_guess(capture_of, module):
    capture = capture_of(module, ["~Guard"])
    assert rows(saved(capture, "folded", "full"), capture) == {f"{module}!~Guard": (100, 100)}


@pytest.mark.parametrize("module", ["game.dll", "game"])
def test_a_note_says_why_unnamed_functions_are_one_row(run, write, capture_of, module):
    capture = capture_of(module, ["draw"])
    note = f"{module}: unnamed functions are one row, because in.txt does not say which build ran"
    assert note in run("diff", write(f"{module}!draw 50\n{module}!sub_1080 50\n"), capture).err
    assert note not in run("diff", write(f"{module}!draw 50\n"), capture).err


def test_labels_are_not_taken_for_full_and_short_names(write):
    found = rows(write("Load(forest) 5\n", "before.txt"), write("Load 5\n", "after.txt"))
    assert found == {"Load(forest)": (5, 0), "Load": (0, 5)}


@pytest.mark.needs("llvm-symbolizer-19")
def test_a_pages_instructions_keep_their_demangled_inlined_functions(run):
    run(STACKS, "--libs", LIBS, "--names", "short", "-o", "before.folded")
    run("diff", "before.folded", STACKS, "--libs", LIBS, "-o", "diff.html")
    assert '"inlined":"drv::churn"' in held_text("diff.html")
