"""The real viewers read what we write, and compute the right totals from it."""

import json
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest

import aps5conv
from aps5conv_plugins.outputs.viewers import firefox
from tests.support import viewers
from tests.support.corpus import ADDRESSES, KINDS, LIBS, STACKS, THREADS, TOTALS, truth

each_kind = pytest.mark.parametrize("kind", KINDS)
BROWSER = ("chromium", "npm:playwright-core")
FIREFOX = "npm:@firefox-devtools/profiler-cli"
THREAD_TOTALS = {"thread 36": 1943, "thread 268": 1943, "thread 272": 1942}


@pytest.fixture
def convert(load):
    return lambda capture, to, **options: aps5conv.convert(load(capture, libs=LIBS, **options), to)[0]


def assert_true_totals(found, kind):
    assert sum(own for own, _ in found.values()) == TOTALS[kind]
    if kind == "threads":  # As the rows of the file have it.
        assert found["ntdll.dll+0xd664"] == (1942 + 1816, 1942 + 1816)
        assert found["host::mostly_idle()"][0] == 125 + 1
        return
    names = (
        "blit8888",
        "drv_frame",
        "physics_step",
        "drv::gpu::descend(unsigned long long, int)",
        "drv::gpu::submit(int)",
    )
    for row in (row for row in truth("functions") if row["demangled"] in names):
        own, inclusive = int(row["late_self"]), int(row["late_inclusive"])
        assert found.get(row["demangled"], (0, 0)) == (own, inclusive if kind == "stacks" else own)


@each_kind
@pytest.mark.needs("pprof")
def test_pprof(convert, kind):
    assert_true_totals(viewers.pprof(convert(KINDS[kind], "pprof")), kind)


@pytest.mark.needs("pprof")
def test_pprof_has_threads_inclusive_counts_and_time(convert):
    saved = convert(THREADS, "pprof", interval=10)
    assert sum(own for own, _ in viewers.pprof(saved, "-tagfocus=tid=^272$").values()) == 1942
    assert (
        viewers.pprof(saved, "-tagfocus=thread=^thread 36$", "-sample_index=inclusive")["ntdll.dll+0x5dca8"][0] == 1943
    )
    assert "58.28s total" in viewers.run_pprof(saved, "-top", "-sample_index=wall")


@pytest.mark.needs("pprof", "llvm-symbolizer-19")
def test_pprof_lists_inlined_functions_and_lines(convert):
    listing = viewers.run_pprof(convert(STACKS, "pprof", inline=True), "-top", "-lines", "-nodecount=0")
    assert re.search(r"physics::damp \S*msvc_style.cpp:8 \(inline\)", listing)
    assert re.search(r"drv::churn.* \S*driver.h:\d+ \(inline\)", listing)


@each_kind
@pytest.mark.needs(*BROWSER, "npm:speedscope")
def test_speedscope(convert, kind):
    saved = convert(KINDS[kind], "speedscope")
    schema = viewers.NODE_MODULES / "speedscope/dist/release/file-format-schema.json"
    jsonschema.validate(json.loads(saved.read_bytes()), json.loads(schema.read_bytes()))
    assert_true_totals(viewers.speedscope(saved, "All threads" if kind == "threads" else None), kind)
    if kind == "threads":
        assert sum(own for own, _ in viewers.speedscope(saved, "thread 272").values()) == 1942


@each_kind
@pytest.mark.needs(FIREFOX)
def test_firefox(convert, kind):
    found = viewers.firefox(convert(KINDS[kind], "firefox"))
    assert_true_totals(found.pop(None), kind)
    if kind == "threads":
        assert {name: sum(own for own, _ in rows.values()) for name, rows in found.items()} == THREAD_TOTALS


@pytest.mark.needs(FIREFOX)
def test_firefox_gets_a_merged_track_when_there_are_too_many_samples_for_rows(convert, monkeypatch):
    monkeypatch.setattr(firefox, "_MOST_ROWS", 100)
    assert_true_totals(viewers.firefox(convert(THREADS, "firefox"))["All threads"], "threads")


@pytest.mark.needs(FIREFOX, "pprof", "llvm-symbolizer-19")
def test_firefox_and_pprof_agree_on_inlined_and_waiting_frames(convert, write):
    found = viewers.firefox(convert(STACKS, "firefox", inline=True))[None]
    assert found == viewers.pprof(convert(STACKS, "pprof", inline=True))
    waits = write("main;Sleep 5\nmain;work 2\n")
    assert viewers.firefox(convert(waits, "firefox"))[None] == {"main": (0, 7), "Sleep": (5, 5), "work": (2, 2)}
    assert viewers.pprof(convert(waits, "pprof"), "-tagfocus=state=waiting") == {"main": (0, 5), "Sleep": (5, 5)}


@pytest.mark.needs(FIREFOX, "pprof")
def test_an_empty_profile_opens(convert, write):
    assert viewers.firefox(convert(write("# samples=0 depth=64\n"), "firefox"))[None] == {}
    assert "samples" in viewers.run_pprof(convert("in.txt", "pprof"), "-raw")


@pytest.mark.needs(*BROWSER)
def test_the_flame_graph_zooms_searches_and_needs_no_script(convert):
    patterns = ["descend", "pack_(open|stream)", "gpu::submit(int)", "nothing("]
    seen = json.loads(
        viewers.node("use_flamegraph.js", convert(STACKS, "flamegraph").resolve(), "!physics_step", *patterns)
    )
    inclusive = {row["demangled"]: int(row["late_inclusive"]) for row in truth("functions")}
    width = pytest.approx(980 * inclusive["physics_step"] / 7770, abs=2)
    assert (seen["width"], seen["resetWidth"], seen["widthInWiderWindow"] / 2) == (width, width, width)
    assert seen["zoomedWidth"] == pytest.approx(980, abs=5)
    assert seen["hiddenByZoom"] > 100
    assert seen["status"].startswith("641 samples (8.25%)")
    assert [int(re.search(r"\(([\d,]+) ", text)[1].replace(",", "")) for text in seen["matched"].values()] == [
        265, inclusive["pack_open"] + inclusive["pack_stream"], inclusive["drv::gpu::submit(int)"], 0,
    ]  # fmt: skip
    assert seen["matched"]["descend"].startswith("Matched 3.4%")
    assert (seen["withoutScript"], seen["problems"]) == ({"width": width, "label": True}, [])


@pytest.mark.needs(*BROWSER)
def test_markup_in_a_name_stays_text_in_the_browser(convert, write):
    name = "]]></title><script>alert(1)</script>"
    saved = convert(write(f"main;{name} 3\nmain;b 1\n"), "flamegraph").resolve()
    seen = json.loads(viewers.node("use_flamegraph.js", saved, name, "<script>"))
    assert (seen["problems"], seen["status"].endswith(name), seen["matched"]["<script>"][:13]) == (
        [],
        True,
        "Matched 75.0%",
    )


@pytest.mark.needs("pprof")
def test_a_profile_that_pprof_rewrote_is_read_as_another_programs(convert, load):
    saved = convert(ADDRESSES, "pprof").rename("first.pb.gz")
    subprocess.run(
        [viewers.find("pprof"), "-proto", "-output=twice.pb.gz", saved, saved], check=True, capture_output=True
    )
    profile = load(Path("twice.pb.gz"))
    assert profile.total == 2 * 7770
    assert {row.function.spelling: row.samples for row in profile.hottest()}["libDriver.prx!blit8888"] == 2 * 97
    assert {row.function.spelling for row in profile.hottest()} == {
        row.function.spelling for row in load(saved).hottest()
    }
