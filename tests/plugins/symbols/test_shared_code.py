"""Identical functions that the linker folded into one. The addresses are objdump's, for builds of folded.cpp."""

from pathlib import Path

import pytest

from aps5conv.model.names import folded_into
from tests.support import images
from tests.support.corpus import LIBS, STACKS, early
from tests.support.toolchains import unpack

SHORT = ("--names", "short")
REMARK = "m.dll!decode_audio shares its code with decode_video, so its samples may be theirs"
# 600 samples in decoding, and 400 in `alone`.
SAMPLES = {
    "folded": {0x1000: 600, 0x1029: 400},
    "apart": {0x1000: 100, 0x1010: 500, 0x1039: 400},
    "video": {0x1000: 600, 0x1029: 400},
}


@pytest.fixture
def capture_of(write):
    def capture_of(build, samples=None):
        record = images.record_for("m.dll", unpack(build, build, "m.dll").read_bytes())
        rows = "".join(f"m.dll+{rva:#x} {count}\n" for rva, count in (samples or SAMPLES[build]).items())
        return write(record + rows, f"{build}/cpu.collapsed.txt")

    return capture_of


def aliases(result):
    return {row["symbol"]: row.get("aliases") for row in result.json["self"]}


def test_the_summaries_say_who_shares_the_code(run, capture_of):
    capture = capture_of("folded")
    assert [line for line in run(capture, *SHORT).out.splitlines() if "shares" in line] == [REMARK]
    assert "shares its code with `decode_video`" in run(capture, *SHORT, "--to", "markdown").out
    assert aliases(run(capture, *SHORT, "--json")) == {
        "m.dll!decode_audio": ["m.dll!decode_video"],
        "m.dll!alone": None,
    }


@pytest.mark.parametrize("format", ["source", "disasm"])
def test_a_listing_says_so_too(run, capture_of, format):
    lines = run(capture_of("folded"), *SHORT, "--to", format).out.splitlines()
    assert [line for line in lines if "shares" in line] == [f"-- {REMARK}"]


def test_functions_that_differ_share_nothing(run, capture_of):
    assert "shares" not in run(capture_of("apart")).out


def test_a_static_function_is_listed_though_it_has_no_public_symbol(run, capture_of):
    assert aliases(run(capture_of("folded", {0x1010: 1}), *SHORT, "--json")) == {"m.dll!mix": ["m.dll!blend"]}


@pytest.mark.parametrize("name", ["decode_audio", "decode_video"])
def test_a_filter_finds_the_code_by_either_name(run, capture_of, name):
    assert run(capture_of("folded"), *SHORT, "--focus", name, "--json").counts == {"m.dll!decode_audio": (600, 600)}


def test_a_saved_profile_keeps_the_other_names(run, capture_of):
    assert run(capture_of("folded"), "-o", "saved.pb.gz").status == 0
    Path("folded/m.dll").unlink()
    assert REMARK in run("saved.pb.gz", *SHORT).out


@pytest.mark.parametrize("builds", [("folded", "video"), ("video", "folded"), ("folded", "apart"), ("apart", "folded")])
def test_another_pick_of_the_linkers_is_no_change(run, capture_of, builds):
    result = run("diff", *map(capture_of, builds), *SHORT, "--fail-above", "2", "--json")
    assert {row["symbol"]: row["points"] for row in result.json["self"]} == {"m.dll!decode_audio": 0, "m.dll!alone": 0}


@pytest.mark.parametrize("format", ["summary", "markdown"])
@pytest.mark.parametrize("times", [(), ("--before-frame-ms", "10", "--after-frame-ms", "20")], ids=["shares", "times"])
def test_a_diff_says_that_a_rise_may_be_anothers(run, capture_of, format, times):
    captures = capture_of("folded"), capture_of("apart", {0x1000: 100, 0x1010: 800, 0x1039: 100})
    assert REMARK in run("diff", *captures, *SHORT, *times, "--to", format).out.replace("`", "")


@pytest.mark.parametrize(
    ("aliases", "others"),
    [(["decode_video"], ("decode_video",)), (["__libc_decode", "decode.localalias", "decode_alias"], ())],
)
def test_a_longer_name_is_another_function_unless_it_is_marked_as_a_second_name(aliases, others):
    assert folded_into("decode", aliases) == others


def test_a_diff_shows_shared_code_under_the_summarys_name(run):
    rows = run("diff", early(STACKS), STACKS, "--libs", LIBS, "--json", "--top", 0).json["self"]
    symbols = [row["symbol"] for row in rows]
    assert "libStripped.dll!pack_crc" in symbols  # It is exported as pack_checksum too.
