"""`--to source`: its counts against the truth tables, and which files it reads."""

import json
import os
import re
import shutil
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from aps5conv.api import Context, Frame, source_listings
from aps5conv.base import limits
from tests.support.corpus import ADDRESSES, EXAMPLES, LIBS, SMALL, STACKS, rows_of, truth
from tests.support.listings import listings_in, profile_with_lines
from tests.support.pages import held_text
from tests.support.runs import BAD, DRAW, GOOD

needs_lines = pytest.mark.needs("llvm-symbolizer-19")
RECORDED = "C:\\build\\game\\src\\gpu\\draw.cpp"
RIGHT, WRONG = "one\nthe right line\nthree\n", "one\nA WRONG LINE\nthree\n"


@pytest.fixture
def shown(run):
    """The result for a function with five samples at line 2 of a file, in a build that has these other files."""

    def shown(*options, file=RECORDED, others=()):
        stacks = {(("f", file, 2),): 5} | {((f"g{index}", other, 1),): 1 for index, other in enumerate(others)}
        return run(profile_with_lines(stacks), "--to", "source", "--function", "!f$", *options)

    return shown


def line_of(result):
    row = listings_in(result)["m.dll!f"].at(2)
    assert row.own == 5
    return row.text


def link(name, target):
    try:
        os.symlink(target, name, target_is_directory=os.path.isdir(target))
    except OSError:
        pytest.skip("this account may not make links")
    if not os.path.islink(name):
        pytest.skip("this system makes no links")


@needs_lines
def test_the_division_is_among_draws_two_hottest_lines(run):
    draw = listings_in(run(BAD, "--to", "source", "--source", EXAMPLES / "runs"))[DRAW]
    hottest = sorted(draw.rows, reverse=True)[:2]
    (division,) = (row for row in hottest if row.at == 43)
    assert division.text.endswith("% slots;")
    assert division.part.startswith("bind, inlined from C:/build/game/src/driver.cpp, read from ")
    assert sum(row.own for row in draw.rows) == draw.own == run(BAD, "--json").counts[DRAW][0]


@needs_lines
def test_lines_have_the_counts_that_the_truth_tables_give(load):
    rows = {(row["rva"], row["is_leaf"] == "1"): row for row in rows_of("libDriver.prx") if row["inlines"]}
    own, inclusive = Counter(), Counter()
    for stack, count in re.findall(r"(?m)^([^#].*) (\d+)\r?$", STACKS.read_text(encoding="utf-8")):
        frames, places = stack.split(";"), set()
        for depth, frame in enumerate(frames, 1):
            if row := rows.get((frame.removeprefix("libDriver.prx+"), depth == len(frames))):
                chain = [(int(row["func_start"], 16), file, line) for _, file, line in json.loads(row["inlines"])]
                places.update(chain)
                if depth == len(frames):
                    own[chain[0]] += int(count)
        inclusive.update(dict.fromkeys(places, int(count)))

    profile = load(STACKS, libs=LIBS, inline=True)
    functions = [each for each in profile.functions if each.start in {start for start, _, _ in inclusive}]
    inlined_too = {profile.functions[frame.function] for frames in profile.frames for frame in frames[1:]}
    functions = [each for each in functions if each.module.name == "libDriver.prx" and each not in inlined_too]
    found_own, found_inclusive = Counter(), {}
    for listing in source_listings(profile, functions, Context(), with_text=False):
        assert sum(line.own for part in listing.parts for line in part.lines) == listing.own
        for part in listing.parts:
            for line in part.lines:
                place = listing.function.start, part.file.rpartition("/")[2], line.number
                found_own[place] += line.own
                found_inclusive.setdefault(place, []).append(line.inclusive)
    starts = {each.start for each in functions}
    assert +found_own == {place: count for place, count in own.items() if place[0] in starts}
    # The truth does not tell apart two functions that share a line.
    alone = {place: counts[0] for place, counts in found_inclusive.items() if len(counts) == 1}
    assert alone == {place: inclusive[place] for place in alone}
    assert len(alone) > 50


@needs_lines
def test_an_inlined_function_is_listed_once_for_all_its_hosts(run):
    (mix,) = listings_in(run(BAD, "--to", "source", "--function", "!mix$")).values()
    assert [row.at for row in mix.rows] == [13, 14, 15]
    assert sum(row.own for row in mix.rows) == run(BAD, "--inline", "--json").counts["libAgc.prx!mix"][0]


@needs_lines
def test_flat_captures_saved_profiles_and_line_rows_give_the_same_listing(run):
    asked = ["--to", "source", "--libs", LIBS, "--source", EXAMPLES / "src", "--function", "blit"]
    expected = run(STACKS, *asked).out
    (function,) = (row for row in truth("functions") if row["symbol"] == "blit8888")
    assert f"self {function['late_self']} " in expected
    run(STACKS, "--libs", LIBS, "--by", "line", "-o", "saved.pb.gz")
    for capture in ([ADDRESSES], ["saved.pb.gz"], [STACKS, "--by", "line"]):
        assert run(*capture, *asked).out == expected


def test_recursion_counts_once_for_a_line(run):
    call, leaf = ("f", "a.c", 3), ("f", "a.c", 2)
    (listing,) = listings_in(run(profile_with_lines({(call, call, leaf): 4, (call,): 1}), "--to", "source")).values()
    assert [row[:4] for row in listing.rows] == [(4, 4, 2, "a.c:2"), (1, 5, 3, "a.c:3")]


def test_without_lines_or_without_the_file_it_says_so(run, write, shown):
    assert "no source lines are known" in run(write(SMALL["stacks"]), "--to", "source").out
    result = shown("--strict")
    assert line_of(result) == f"{RECORDED}:2"
    assert "pass --source" in result.err
    assert shown("--source", "nowhere").failed_with("the --source folder does not exist")


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("src/gpu/draw.cpp", []),
        ("SRC/Gpu/Draw.CPP", []),
        ("repo/draw.cpp", ["--source", "repo"]),
        ("repo/deep/er/gpu/draw.cpp", ["--source", "repo"]),
    ],
)
def test_a_file_that_was_built_elsewhere_is_found(shown, write, path, options):
    write(RIGHT, path)
    result = shown(*options, "--strict")
    assert line_of(result) == "the right line"
    assert f"read from {Path(path)}\n" in result.out


def test_the_longest_shared_ending_wins(shown, write):
    write(RIGHT, "repo/src/gpu/draw.cpp")
    for path in ("repo/draw.cpp", "repo/tests/gpu/draw.cpp", "gpu/draw.cpp", "first/gpu/draw.cpp"):
        write(WRONG, path)
    assert line_of(shown("--source", "first", "--source", "repo", "--strict")) == "the right line"


def test_files_that_fit_equally_must_be_equal(shown, write):
    write(RIGHT, "repo/a/gpu/draw.cpp")
    write(RIGHT.replace("\n", "\r\n"), "repo/b/gpu/draw.cpp")
    assert line_of(shown("--source", "repo", "--strict")) == "the right line"
    write(WRONG, "repo/b/gpu/draw.cpp")
    result = shown("--source", "repo")
    assert (line_of(result), "fit it equally well" in result.warnings[0]) == (f"{RECORDED}:2", True)


def test_a_namesakes_file_is_not_shown(shown, write):
    others = ["C:/build/game/src/audio/draw.cpp"]
    write(WRONG, "repo/audio/draw.cpp")
    assert "WRONG" not in shown("--source", "repo", others=others).out
    write(WRONG, "draw.cpp")
    result = shown(others=others)
    assert ("WRONG" in result.out, "may as well be" in result.warnings[0]) == (False, True)


@pytest.mark.parametrize("path", ["repo/video/draw.cpp", "draw.cpp"])
def test_a_file_in_a_folder_of_another_name_is_in_doubt(shown, write, path):
    write(RIGHT, path)
    write("", "repo/empty")
    result = shown("--source", "repo")
    assert ("(only its name fits)" in result.out, len(result.warnings)) == (True, 1)


@pytest.mark.parametrize("form", ["{}", "../secret.h", "src/../../secret.h", "..\\secret.h", "/../{}"])
def test_nothing_outside_the_folders_is_read(shown, write, monkeypatch, form):
    secret = write(WRONG, "secret.h")
    monkeypatch.chdir(write("", "work/src/other.h").parents[1])
    result = shown("--source", "src", file=form.format(secret))
    assert "(not found)" in result.out


@pytest.mark.parametrize("file", ["/dev/null", "NUL", ".", "..", "/", "src", "src/"])
def test_devices_and_folders_are_not_read(shown, write, file):
    write(WRONG, "src/other.h")
    assert "(not found)" in shown(file=file).out


def test_a_share_is_only_a_name_to_compare(shown, write):
    write(RIGHT, "gpu/draw.cpp")
    assert line_of(shown(file="\\\\?\\UNC\\builds.invalid\\game\\gpu\\draw.cpp")) == "the right line"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="only POSIX has named pipes in folders")
def test_a_pipe_is_not_read(shown):
    os.mkfifo("draw.cpp")
    assert "(not found)" in shown().out


def test_links_are_followed_only_within_the_folders(shown, write, monkeypatch):
    outside = write(WRONG, "outside/draw.cpp")
    inside = write(RIGHT, "work/real.txt")
    monkeypatch.chdir(inside.parent)
    link("draw.cpp", outside)
    link("gpu", outside.parent)
    assert "(not found)" in shown("--source", ".").out
    os.remove("draw.cpp")
    link("draw.cpp", inside)
    assert line_of(shown()) == "the right line"
    assert shown("-o", "real.txt").failed_with("source files")


@pytest.mark.parametrize(
    ("content", "cause"), [("one\n", "has 1 line, and line 2 was sampled"), (b"one\ntwo\0\n", "is not text")]
)
def test_a_file_that_cannot_be_the_builds_is_not_shown(shown, write, content, cause):
    write(content, "draw.cpp")
    result = shown()
    assert (line_of(result), cause in result.warnings[0]) == (f"{RECORDED}:2", True)


def test_limits_are_refusals(shown, write, monkeypatch):
    write(RIGHT, "repo/draw.cpp")
    monkeypatch.setattr(limits, "SOURCE_BYTES", 10)
    assert "larger than the limit" in shown("--source", "repo").warnings[0]
    monkeypatch.setattr(limits, "SOURCE_FOLDER_ENTRIES", 0)
    assert shown("--source", "repo").failed_with("nearer to the sources")


def test_a_file_that_is_newer_than_the_build_is_marked(shown, write):
    path = write(RIGHT, "gpu/draw.cpp")
    assert "newer" not in shown().out
    os.utime(path, (time.time() + 3600,) * 2)
    result = shown("--strict")
    assert (line_of(result), "newer than the build" in result.out) == ("the right line", True)


@needs_lines
def test_a_file_that_was_edited_between_two_builds_is_marked_for_the_earlier_however_soon(run):
    for minute, (name, folder) in enumerate({"good": GOOD, "src": EXAMPLES / "runs" / "src", "bad": BAD}.items()):
        shutil.copytree(folder, name, copy_function=shutil.copyfile)
        for path in Path(name).rglob("*"):
            os.utime(path, (1e9 + 60 * minute,) * 2)
    assert "newer" not in run("good", "--to", "source", "--source", "src").out

    merged = run("good", "bad", "--to", "source", "--source", "src", "--function", "Draw").out
    assert ["newer" in listing for listing in merged.split("== ")[1:]] == [False, True]  # The later build's is hotter.
    run("diff", "good", "bad", "--to", "html", "--source", "src")
    assert ["newer" in side for side in held_text("diff.html").split('"listings":')[1:]] == [True, False]


def test_a_function_that_is_inlined_into_itself_has_each_line_once(load, write):
    profile = load(profile_with_lines({(("f", "a.c", 2),): 5, (("f", "a.c", 3),): 7}))
    (function,) = profile.functions
    frames = [(Frame(0, "a.c", 2),), (Frame(0, "a.c", 3), Frame(1, "a.c", 2))]
    with_a_copy = replace(profile, functions=[function, function._replace(start=0x10)], frames=frames)
    (listing,) = source_listings(with_a_copy, [function], Context(), with_text=False)
    lines = [(line.number, line.own, line.inclusive) for part in listing.parts for line in part.lines]
    assert lines == [(2, 12, 12), (3, 0, 7)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(shown, write, encoding, end):
    write(f"one\f\x85\u2028{end}\tif\t(é) \x1b[2J\u202e\x07;  {end}".encode(encoding), "draw.cpp")
    assert line_of(shown()) == "    if  (é) [2J;"


def test_a_long_line_is_cut(shown, write):
    write("one\n" + "x" * 100_000, "draw.cpp")
    assert line_of(shown()) == "x" * 400 + "..."


def test_a_source_file_is_not_overwritten(shown, write):
    path = write(RIGHT, "repo/gpu/draw.cpp")
    assert shown("--source", "repo", "-o", path).failed_with("source files, and will not be overwritten")
    assert path.read_text(encoding="utf-8") == RIGHT
    assert shown("--source", "repo", "-o", write("old", "repo/listing.txt")).status == 0


def test_a_file_that_was_recorded_in_two_ways_is_found(shown, write):
    write(RIGHT, "src/gpu/draw.cpp")
    assert line_of(shown("--strict", "--source", "src", file="./gpu/draw.cpp", others=[RECORDED])) == "the right line"


def test_a_pasted_line_or_address_chooses_its_function(run, write):
    saved = profile_with_lines({(("f", "a.c", 3),): 4, (("g", "a.c", 30),): 5})
    assert list(listings_in(run(saved, "--to", "source", "--function", "a.c:3"))) == ["m.dll!f"]
    result = run(write(SMALL["stacks"]), "--libs", LIBS, "--to", "disasm", "--function", "libDriver.prx+0x1bc4")
    assert "libDriver.prx!blit8888" in listings_in(result)
    assert "libDriver.prx!crc" not in listings_in(result)


def test_an_absurdly_deep_path_is_known_by_its_ending(run, shown, write):
    write(RIGHT, "gpu/draw.cpp")
    assert line_of(shown(file="deep/" * 200_000 + "gpu/draw.cpp")) == "the right line"
    assert list(run("lines.pb.gz", "--by", "line", "--json").counts) == ["m.dll!draw.cpp:2 (f)"]


def test_a_line_without_a_file_is_shown(shown):
    assert line_of(shown(file="")) == "?:2"


def test_a_filter_does_not_make_another_file_of_the_build_fit(shown, write):
    write(WRONG, "game/src/util.c")
    result = shown("--focus", "!f$", "--source", "game", file="/b/zip/src/util.c", others=["/b/game/src/util.c"])
    assert ("not found" in result.out, "WRONG" in result.out) == (True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="the current folder cannot be deleted there")
def test_sources_are_found_from_a_folder_that_was_deleted(run, write, tmp_path, monkeypatch):
    write(RIGHT, "repo/src/gpu/draw.cpp")
    profile = Path(profile_with_lines({(("f", RECORDED, 2),): 5})).resolve()
    Path("build").mkdir()
    monkeypatch.chdir("build")
    (tmp_path / "build").rmdir()
    assert line_of(run(profile, "--to", "source", "--source", tmp_path / "repo")) == "the right line"
    assert run(profile, "--to", "source", "--source", "../repo").failed_with("the current folder no longer exists")
