"""One capture, named twice with different files at hand: nothing may seem to have changed."""

import shutil
import struct

import pytest

from tests.support import images
from tests.support.corpus import LIBS, SMALL, counts
from tests.support.images import CODE, DATA, EXTERNAL, STATIC
from tests.support.toolchains import PREBUILT

PUBLIC, PRIVATE = ("public", 1, 0x100, EXTERNAL, 0x20), ("private", 1, 0x200, STATIC, 0x20)
GATE = ("--fail-above", "1", "--json")


def module_with(*symbols):
    """Two functions in its unwind table."""
    table = struct.pack("<6I", 0x1100, 0x1180, 0x3000, 0x1200, 0x1280, 0x3000)
    sections = [
        (".text", 0x1000, 0x1000, b"\xcc", CODE),
        (".pdata", 0x2000, 0x100, table, DATA),
        (".xdata", 0x3000, 0x100, b"\1\0\0\0", DATA),
    ]
    return images.pe_file(sections, directories={3: (0x2000, len(table))}, symbols=symbols)


@pytest.fixture
def capture(write):
    write(module_with(PUBLIC, PRIVATE), "full/m.dll")
    write(module_with(PUBLIC), "partial/m.dll")
    return write(images.record_for("m.dll", module_with()) + "m.dll+0x1110 400\nm.dll+0x1210 600\n")


@pytest.fixture
def one_file(write):
    """A capture of a library whose Breakpad file lacks the function `hidden` in one folder."""
    symbols = (PREBUILT / "inlined.sym").read_text()
    for folder, text in {"full": symbols, "partial": symbols.partition("FUNC 1390")[0]}.items():
        write((PREBUILT / "stripped.so").read_bytes(), f"{folder}/a.so")
        write(text, f"{folder}/a.so.sym")
    return write("a.so+0x1374 400\na.so+0x1397 600\n")


@pytest.mark.parametrize("saved", ["base.pb.gz", "base.speedscope.json", "base.firefox.json.gz"])
@pytest.mark.parametrize(("before", "after"), [("partial", "full"), ("full", "partial")])
def test_in_one_file_a_function_gets_the_name_that_either_side_has(run, one_file, saved, before, after):
    run(one_file, "--unverified", "--libs", before, "-o", saved)
    result = run("diff", saved, one_file, "--unverified", "--libs", after, *GATE)
    rows = {(row["symbol"], row["before"], row["after"]) for row in result.json["self"]}
    assert (rows, result.warnings) == ({("a.so!outer", 400, 400), ("a.so!hidden", 600, 600)}, [])


def test_a_merge_gives_each_function_its_best_name(run, load, one_file):
    run(one_file, "--unverified", "--libs", "partial", "-o", "base.pb.gz")
    merged = load(["base.pb.gz", one_file], libs="full", unverified=True)
    assert counts(merged) == {"a.so!outer": (800, 800), "a.so!hidden": (1200, 1200)}


def test_a_timestamp_that_two_builds_may_share_lends_no_name(run, capture):
    sides = (capture, capture, "--before-libs", "partial", "--after-libs", "full")
    result = run("diff", *sides, "--json")
    rows = {(row["symbol"], row["before"], row["after"]) for row in result.json["self"]}
    assert rows == {("m.dll!public", 400, 400), ("m.dll!private", 0, 600), ("m.dll!sub_1200", 600, 0)}
    assert "m.dll: one side may have more symbols" in result.err
    assert "m.dll+0x1210 (private or sub_1200)" in run("diff", *sides, "--by", "address").out


@pytest.mark.parametrize("saved", ["base.folded", "base.speedscope.json", "base.firefox.json.gz"])
def test_addresses_cannot_be_compared_with_names_alone(run, capture, saved):
    run(capture, "--libs", "full", "-o", saved)
    result = run("diff", saved, capture, "--libs", "full", "--by", "address", "--bisect", *GATE)
    assert (result.status, "has names without their addresses" in result.err) == (125, True)


def test_names_that_cannot_be_evened_out_are_noted(run, capture):
    run(capture, "--libs", "partial", "-o", "base.folded")
    assert "m.dll: one side may have more symbols" in run("diff", "base.folded", capture, "--libs", "full").err


def test_names_for_only_a_part_of_the_nameless_code_are_noted(run, write, capture):
    """As a relinker's registry gives them."""
    write(capture.read_text() + "m.dll+0x1010 5000\n")
    result = run("diff", "in.txt", "in.txt", "--before-libs", "partial", "--after-libs", "full")
    assert "m.dll: one side may have more symbols" in result.err


def test_a_new_function_in_place_of_an_unnamed_one_fails_the_gate(run, write, capture):
    record = capture.read_text().splitlines(keepends=True)[0]
    write(f"{record}other 950\nm.dll+0x1210 50\n", "before.txt")
    write(f"{record}other 600\nm.dll+0x1110 400\n", "after.txt")
    result = run("diff", "before.txt", "after.txt", "--libs", "partial", *GATE)
    assert (result.status, "m.dll!public rose by 40.0" in result.err, "more symbols" in result.err) == (1, True, False)


def test_builds_with_a_fixed_timestamp_keep_their_own_names(run, write, capture):
    write(module_with(PUBLIC, ("another", *PRIVATE[1:])), "rebuilt/m.dll")
    rows = run("diff", capture, capture, "--before-libs", "full", "--after-libs", "rebuilt", "--json").json["self"]
    assert [row["symbol"] for row in rows] == ["m.dll!another", "m.dll!public", "m.dll!private"]


def test_a_merge_names_a_saved_profile_from_the_file_that_it_finds_anyway(run, load, capture):
    run(capture, "-o", "base.pb.gz")
    shutil.copy("full/m.dll", ".")
    assert counts(load(["base.pb.gz", capture])) == {"m.dll!public": (800, 800), "m.dll!private": (1200, 1200)}


def test_a_merge_says_why_it_lists_the_functions_of_folded_text_apart(run, capture):
    for saved in ("base.folded", "base.pb.gz"):
        run(capture, "--libs", "full", "-o", saved)
    assert "m.dll: only some of the captures say which build ran" in run("base.folded", capture, "--libs", "full").err
    assert "only some" not in run("base.pb.gz", capture, "--libs", "full").err


def test_a_merge_gives_the_share_that_was_saved_without_names(run, write):
    image = images.pe_file([(".text", 0x1000, 0x1000, b"\xcc", CODE)], timestamp=0, symbols=[PUBLIC])
    run(write(images.record_for("m.dll", image) + "m.dll+0x1110 400\n"), "-o", "base.pb.gz")
    write(image, "m.dll")
    assert "saved without names (not found), with 50.0% of the samples" in run("base.pb.gz", "in.txt").err


@pytest.mark.parametrize("suffix", [".speedscope.json", ".firefox.json.gz"])
def test_a_merge_warns_of_a_viewers_file_that_has_no_names(run, capture, suffix):
    run(capture, "-o", f"bare{suffix}")
    run(capture, "-o", f"bare2{suffix}")
    run(capture, "--libs", "full", "-o", f"named{suffix}")
    warning = "m.dll: a viewer's file was saved without names"
    assert warning in run(f"bare{suffix}", capture, "--libs", "full").err
    assert warning in run(f"bare{suffix}", f"named{suffix}").err
    assert warning not in run(f"named{suffix}", capture, "--libs", "full").err
    assert warning not in run(f"bare{suffix}", f"bare2{suffix}").err


@pytest.mark.parametrize("suffix", [".speedscope.json", ".firefox.json.gz"])
def test_libs_for_a_viewers_file_that_has_no_names_get_a_note(run, capture, suffix):
    run(capture, "-o", f"bare{suffix}")
    run(capture, "--libs", "full", "-o", f"named{suffix}")
    assert "m.dll: not named, because a viewer's file" in run(f"bare{suffix}", "--libs", "full").err
    run(capture, "-o", f"bare2{suffix}")
    assert "m.dll: not named, because" in run(f"bare{suffix}", f"bare2{suffix}", "--libs", "full").err
    assert "m.dll: not named, because" not in run(f"bare{suffix}", capture, "--libs", "full").err
    assert run(f"bare{suffix}").err == ""
    assert run(f"named{suffix}", "--libs", "full").err == ""


def test_the_twin_in_a_games_folder_needs_no_flag(load, write, capture):
    write(module_with(), "libs/m.dll")
    write(module_with(PUBLIC, PRIVATE), "libs/unpatched/m.dll")
    assert set(counts(load(capture))) == {"m.dll!public", "m.dll!private"}


def test_rows_of_one_address_are_one_whatever_their_names(run, write):
    run(write(SMALL["stacks"]), "--libs", LIBS, "--by", "address", "--names", "short", "-o", "base.pb.gz")
    result = run("diff", "base.pb.gz", "in.txt", "--libs", LIBS, "--by", "address", *GATE)
    assert (result.status, [row for row in result.json["inclusive"] if row["before"] != row["after"]]) == (0, [])


def test_busy_is_in_doubt_if_only_one_side_can_name_waits(run, write):
    image = module_with(("NtDelayExecution", *PUBLIC[1:]))
    write(image, "system/ntdll.dll")
    write(images.record_for("ntdll.dll", image) + "main;ntdll.dll+0x1110 500\nmain;draw 500\n")
    result = run("diff", "in.txt", "in.txt", "--no-system-dlls", "--after-libs", "system", "--busy", "--bisect", *GATE)
    assert (result.status, "--busy knows waits by their names in ntdll.dll" in result.err) == (125, True)


@pytest.fixture
def two_libraries(write):
    """Copies of one library. Each has its Breakpad file in `both`, and only the first has lines in `one`."""
    symbols = (PREBUILT / "inlined.sym").read_text().replace(" hidden", " a::hidden(int)")
    only_names = "".join(line for line in symbols.splitlines(keepends=True) if line.startswith(("MODULE", "FUNC")))
    for folder, second in {"both": symbols, "one": only_names}.items():
        for name, text in {"a.so": symbols, "b.so": second}.items():
            write((PREBUILT / "stripped.so").read_bytes(), f"{folder}/{name}")
            write(text, f"{folder}/{name}.sym")
    return write("a.so+0x1374 500\nb.so+0x1374 500\n")


def test_inlined_frames_are_evened_out_module_by_module(run, two_libraries):
    sides = (two_libraries, two_libraries, "--before-libs", "one", "--after-libs", "both")
    result = run("diff", *sides, "--unverified", "--inline", *GATE)
    assert (result.status, {row["symbol"] for row in result.json["self"]}) == (0, {"a.so!inner", "b.so!outer"})
    assert "b.so: only one side has inlined frames" in result.err


def test_folded_text_with_inlined_frames_is_noted_against_a_side_without(run, two_libraries):
    naming, note = ("--libs", "both", "--unverified"), "base.folded may have inlined frames"
    run(two_libraries, *naming, "--inline", "-o", "base.folded")
    assert note in run("diff", "base.folded", two_libraries, *naming).err
    assert note in run("diff", two_libraries, "base.folded", *naming).err
    assert "inlined frames" not in run("diff", "base.folded", two_libraries, *naming, "--inline").err


def test_a_new_callee_that_adds_work_is_not_taken_for_inlining(run, write):
    write("a!main;a!draw 500\na!main;a!mix 500\n", "before.folded")
    write("a!main;a!draw 500\na!main;a!mix 500\na!main;a!draw;a!check 100\n", "after.folded")
    assert "inlined frames" not in run("diff", "before.folded", "after.folded").err


def test_a_merge_with_and_without_inlined_frames_is_a_warning(run, two_libraries):
    naming = ("--libs", "both", "--unverified")
    run(two_libraries, *naming, "--inline", "-o", "base.pb.gz")
    assert "only some of the captures have inlined frames" in run("base.pb.gz", two_libraries, *naming).err
    assert "only some" not in run("base.pb.gz", two_libraries, *naming, "--inline").err


def test_a_short_name_from_a_breakpad_file_joins_its_full_one(run, write, two_libraries):
    naming, capture = ("--libs", "both", "--unverified"), write("a.so+0x1397 500\n", "hidden.txt")
    run(capture, *naming, "--names", "short", "-o", "base.pb.gz")
    result = run("diff", "base.pb.gz", capture, *naming, *GATE)
    assert [row["symbol"] for row in result.json["self"]] == ["a.so!a::hidden(int)"]
