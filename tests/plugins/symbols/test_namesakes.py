"""Inlined functions to which GCC gives only a bare name. Each stores a number of its own, by which it is found."""

from pathlib import Path

import pytest

from aps5conv_plugins.symbols.namesakes import told_apart
from aps5conv_plugins.symbols.replies import Level
from tests.support.toolchains import address_of
from tests.support.viewers import output_of

pytestmark = pytest.mark.needs("gcc", "g++", "objdump", "llvm-symbolizer-19")

GAME = """\
extern volatile unsigned sink;
namespace { struct Physics { UPDATE void update() { sink = 0x1111; } }; }
namespace { struct Audio { UPDATE void update() { sink = 0x2222; } }; }
namespace gfx { static BLEND void blend() { sink = 0x3333; } }
void frame() { Physics().update(); Audio().update(); gfx::blend(); [] { sink = 0x4444; }(); }
struct Mesh { Mesh(unsigned n); };
Mesh::Mesh(unsigned n) { sink = n; }
void load() { Mesh(0x5555); }
namespace { struct Timer { void update() { sink = 0x8888; } }; }
void tick() { Timer().update(); }
"""
OTHER = """\
volatile unsigned sink;
static __attribute__((noinline)) void update(void) { sink = 0x6666; }
static void mix(unsigned n) { sink = n ^ sink; }
void (*keep)(unsigned) = mix;
int main(void) { update(); mix(0x7777); }
"""


@pytest.fixture
def build(write):
    def build(folder, blend="", update=""):
        game, other = write(GAME, f"{folder}/game.cpp"), write(OTHER, f"{folder}/other.c")
        program = game.with_name("game")
        output_of("gcc", "-O2", "-g", f"-DBLEND={blend}", f"-DUPDATE={update}", game, other, "-o", program)
        return program

    return build


def capture_of(write, program, counts):
    """`counts` are by a text of the instruction."""
    rows = "".join(f"game+{address_of(text, program):#x} {count}\n" for text, count in counts.items())
    return write(rows, f"{program.parent.name}/cpu.collapsed.txt")


def self_counts(profile):
    return sorted((row.function.name, row.samples) for row in profile.hottest())


def test_namesakes_are_rows_of_their_own(build, load, write):
    capture = capture_of(write, build("a"), {"$0x1111": 1, "$0x2222": 2, "$0x3333": 3, "$0x4444": 4, "$0x6666": 6})
    assert self_counts(load(capture, inline=True, unverified=True)) == [
        ("blend", 3),
        ("operator() [game.cpp]", 4),
        ("update", 6),
        ("update [game.cpp:2]", 1),
        ("update [game.cpp:3]", 2),
    ]


def test_a_copy_counts_for_its_own_function(build, load, write):
    counts = {"$0x5555": 1, "mov    %esi,0x": 2, "$0x7777": 3, "xor    %edi,%eax": 4}
    profile = load(capture_of(write, build("a"), counts), inline=True, unverified=True)
    assert self_counts(profile) == [("Mesh::Mesh(unsigned int)", 3), ("mix", 7)]


def test_a_copy_does_not_count_for_a_namesake_without_debug_information(load, write):
    output_of("g++", "-O2", "-g", "-DBLEND=", "-DUPDATE=", "-c", write(GAME, "a/game.cpp"), "-o", "game.o")
    output_of("gcc", "-O2", "game.o", write(OTHER, "a/other.c"), "-o", "a/game")
    capture = capture_of(write, Path("a/game"), {"$0x1111": 1, "$0x6666": 6})
    assert self_counts(load(capture, inline=True, unverified=True)) == [("update", 1), ("update", 6)]


def test_a_function_that_only_one_build_inlined_is_one_row_of_a_diff(build, run, write):
    programs = build("a"), build("b", "__attribute__((noinline))")
    sides = [capture_of(write, program, {"$0x3333": 50, "$0x1111": 50}) for program in programs]
    rows = run("diff", *sides, "--inline", "--unverified", "--json").json["self"]
    assert sorted((row["symbol"], row["points"]) for row in rows) == [("game!blend", 0), ("game!update", 0)]


def test_called_namesakes_stay_apart_in_a_diff_beside_an_inlined_one(build, run, write):
    apart = "__attribute__((noinline))"
    before = capture_of(write, build("a", update=apart), {"$0x1111": 80, "$0x2222": 19, "$0x8888": 1})
    after = capture_of(write, build("b", apart, apart), {"$0x1111": 19, "$0x2222": 80, "$0x8888": 1})
    rows = run("diff", before, after, "--inline", "--unverified", "--json").json["self"]
    assert sorted(round(row["points"]) for row in rows) == [-61, 0, 61]


def test_a_pattern_finds_a_joined_function_by_any_of_its_names(build, run, write):
    programs = build("a"), build("b", "__attribute__((noinline))")
    sides = [capture_of(write, program, {"$0x3333": 30, "$0x1111": 70}) for program in programs]
    changes = run("diff", *sides, "--inline", "--unverified", "--json", "--focus", "gfx::").json
    assert (changes["before"]["samples"], changes["after"]["samples"]) == (30, 30)


def test_a_pattern_finds_a_name_with_or_without_its_place(build, run, write):
    alone = capture_of(write, build("a"), {"$0x1111": 5, "$0x3333": 5})
    with_a_namesake = capture_of(write, build("b"), {"$0x1111": 5, "$0x2222": 1, "$0x3333": 5})
    options = "--inline", "--unverified", "--json", "--ignore", "!update$"
    assert run(with_a_namesake, *options).json["samples"] == 5
    assert {row["points"] for row in run("diff", alone, with_a_namesake, *options).json["self"]} == {0}


def test_a_line_in_another_file_does_not_split_a_function():
    host = Level("main", "a.c", 9, 8)
    chains = {1: (host, Level("grow", "vector.h", 31, 30)), 2: (host, Level("grow", "string.h", 700, 30))}
    assert {lines[1].symbol for lines in told_apart(chains).values()} == {"grow"}


def inlined_names(*inlined, called=()):
    chains = [(Level("main", "a.c", 9), level) for level in inlined] + [(level,) for level in called]
    return [lines[1].symbol for lines in told_apart(dict(enumerate(chains))).values() if len(lines) > 1]


def test_code_without_a_line_does_not_count_for_a_called_namesake():
    lineless, other = Level("update", "a.c", 0), Level("update", "b.c", 5)
    assert inlined_names(lineless, called=[other]) == ["update [a.c:?]"]
    assert inlined_names(lineless, Level("update", "a.c", 3), called=[other]) == ["update [a.c:?]"] * 2


def test_code_without_a_line_joins_the_function_in_its_file():
    lineless, with_a_line = Level("update", "a.c", 0), Level("update", "a.c", 3)
    assert inlined_names(lineless, called=[with_a_line]) == ["update"]
    assert inlined_names(lineless, with_a_line) == ["update", "update"]


def test_namesakes_that_both_lack_lines_stay_apart():
    assert inlined_names(Level("update", "a.c", 0), Level("update", "b.c", 0)) == ["update [a.c:?]", "update [b.c:?]"]


def test_code_without_a_line_renames_no_other():
    assert inlined_names(Level("grow", "vector.h", 31), Level("grow", "string.h", 0)) == ["grow", "grow [string.h:?]"]
