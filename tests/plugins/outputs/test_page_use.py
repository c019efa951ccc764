"""The page in a real browser: choosing, zooming, searching, the keyboard, the address, and unusual profiles."""

from pathlib import Path

import pytest

from tests.support.corpus import EXAMPLES, ROOT
from tests.support.pages import PROCESSES, in_a_browser, labels, rows, use
from tests.support.runs import BAD, COMPACT, DRAW, GOOD

pytestmark = in_a_browser
TWO_CALLERS = "one;outer;inner 20\none;outer 80\ntwo;outer;inner 90\ntwo;outer 10\n"
SOURCES = EXAMPLES / "runs" / "src"


@pytest.fixture
def page(run, write):
    def page(text, *steps, flags=()):
        assert run(write(text), "--to", "html", *flags).status == 0
        return use("in.html", *steps)

    return page


def chosen(seen):
    """Each part of the page that shows the choice must agree."""
    (row,) = (row["spelling"] for row in seen["tables"]["function-table"] if row["isChosen"])
    assert seen["text"].get("chosen-spelling", seen["text"]["chosen-heading"]) == row
    return row


def test_choosing_a_function_anywhere_chooses_it_everywhere(run):
    run(BAD, "--to", "html")
    first, by_box, by_caller, by_row, by_finding = use(
        "bad-1.html",
        ["box", 0.65, 7],
        ["click", "#callers tbody tr"],
        ["click", "#function-table >> text=Agc::Draw"],
        ["click", "#findings >> text=CompactCache"],
    )
    assert (
        first["text"]["headline"] == "27.0 ms a frame; Agc::Draw takes 15.4 ms; Agc::CompactCache stalls from second 16"
    )
    assert list(map(chosen, (first, by_box, by_caller, by_row, by_finding))) == [
        DRAW, "libAgc.prx!Agc::MixAudio()", "libAgc.prx!drv_frame", DRAW, COMPACT,
    ]  # fmt: skip
    assert (by_box["text"]["code-note"], "in Agc::MixAudio" in by_box["text"]["time-legend"]) == ("Agc::MixAudio", True)
    colours = [{label["text"]: label["colour"] for label in each["labels"]} for each in (first, by_box)]
    assert colours[0]["Agc::Draw"] == colours[1]["Agc::MixAudio"] != colours[1]["Agc::Draw"]
    assert by_finding["text"]["window"] == "14.5 to 30.8 s"  # The first stall begins just before a snapshot.


def test_a_search_ignores_case_and_counts_within_the_zoom(page):
    *_, searched, _, zoomed, out = page(
        TWO_CALLERS, ["keys", "/"], ["type", "INNER"], ["box", 0.3, 1], ["box", 0.3, 1], ["click", "#zoom-out"]
    )
    assert (searched["text"]["matched"], list(rows(searched))) == ("Matched 55.0% (110 samples)", ["inner"])
    assert zoomed["text"]["matched"] == "Matched 20.0% of what is shown (20 samples)"
    assert (labels(zoomed).count("outer"), labels(out).count("outer")) == (1, 2)


def test_the_address_keeps_the_view(page):
    steps = [
        ["thread", "All of game (10)"],
        ["drag", 0.5, 0.9],
        ["box", 0.1, 2],
        ["box", 0.1, 2],
        ["click", "th >> text=Function"],
    ]
    seen = page(PROCESSES, *steps, ["keys", "/"], ["type", "a"], ["click", "#theme"], ["reload"], ["back"])
    before, reloaded, earlier = seen[-3:]
    for key in ("address", "tables", "labels", "search", "background"):
        assert reloaded[key] == before[key] != seen[0][key]
    assert ("zoom" in before["address"], "zoom" in earlier["address"], "window" in earlier["text"]) == (
        True,
        False,
        True,
    )


def test_the_address_catches_up_after_the_browser_refused_to_change_it(page):
    *_, refused, allowed = page(TWO_CALLERS, ["refuseAddresses"], ["keys", "/"], ["type", "inn"], ["allowAddresses"])
    assert (refused["address"], list(rows(refused)), allowed["address"]) == ("", ["inner"], "#search=inn")


def test_an_address_that_does_not_fit_shows_the_whole(page):
    first, edited = page(PROCESSES, ["open", "side=x&thread=y&window=5-9999&zoom=99&function=z&sort=w&code=toString"])
    assert (edited["tables"], edited["labels"]) == (first["tables"], first["labels"])


def test_the_keyboard_alone_will_do(page):
    _, _, walked, beside, zoomed, unzoomed, _, row, _, window, whole = page(
        PROCESSES,
        ["focus", "#graph"],
        ["keys", "ArrowDown", "ArrowDown"],
        ["keys", "ArrowRight"],
        ["keys", "Enter"],
        ["keys", "Escape"],
        ["focus", "#function-table [aria-current=true]"],
        ["keys", "ArrowUp"],
        ["focus", ".strip"],
        ["keys", "ArrowRight", *["Shift+ArrowRight"] * 19, "ArrowRight"],
        ["keys", "Escape"],
    )
    assert (chosen(walked), chosen(beside), chosen(row)) == ("game!draw", "game!mix", "game!draw")
    assert ("draw" in labels(zoomed), "draw" in labels(unzoomed), row["focus"]) == (False, True, "function-table")
    assert (window["text"]["window"], "window" in whole["text"]) == ("0.05 to 1.05 s", False)


def test_the_focus_stays_where_the_keyboard_can_go_on(page):
    _, _, alone, again, _, root, back, _, _, cleared = page(
        PROCESSES,
        ["focus", "#thread-table tbody tr >> nth=0"],
        ["keys", "ArrowDown", "Enter"],
        ["keys", "Enter"],
        ["focus", "#callers tbody tr"],
        ["keys", "Enter"],
        ["keys", "Enter"],
        ["drag", 0.1, 0.5],
        ["focus", "#window"],
        ["keys", "Enter"],
    )
    assert [each["text"]["shown"] for each in (alone, again)] == ["10 samples", "50 samples"]
    assert (chosen(root), root["focus"], chosen(back)) == ("game!main", "callees", "game!draw")
    assert ("window" in cleared["text"], cleared["focus"]) == (False, "timelines")


def test_tables_sort_either_way_and_show_a_choice_that_is_far_down(page):
    text = "".join(f"main;f{number:03} {number}\n" for number in range(1, 301))
    first, rising, by_name, far = page(
        text, ["click", "th >> text=Self"], ["click", "th >> text=Function"], ["open", "function=f002"]
    )
    assert [next(iter(rows(each))) for each in (first, rising, by_name)] == ["f300", "main", "f001"]
    assert (chosen(far), len(rows(far)) < 301) == ("f002", True)


@pytest.mark.needs("llvm-symbolizer-19")
def test_it_leads_from_the_hot_function_to_the_line_and_the_instruction(run):
    run(BAD, "--to", "html", "--source", SOURCES)
    source, inlined, instructions = use("bad-1.html", ["box", 0.1, 8], ["click", "#code-views >> text=Instructions"])
    assert source["text"]["holds-source"] == "This page holds source code"
    assert source["tables"]["hot-lines"][0]["cells"][-1] == "driver.cpp:43bind"
    marks = {label["text"]: label["isItalic"] for label in source["labels"]}
    assert (marks["bind"], marks["Agc::Draw"], chosen(inlined)) == (True, False, DRAW)
    line = (SOURCES / "driver.cpp").read_text(encoding="utf-8").splitlines()[42]
    assert ["43", line] in [cells[-3:-1] for cells in source["listings"][0]]
    assert any(cells[-2].startswith("div ") for cells in instructions["listings"][0] if len(cells) > 1)
    for seen in (source, instructions):
        counts = [int(cells[0].replace(",", "") or 0) for cells in seen["listings"][0] if len(cells) > 1]
        assert f"{sum(counts):,}" == rows(seen)[DRAW][1]


@pytest.mark.needs("llvm-symbolizer-19")
def test_a_hot_line_leads_to_itself_in_the_code(run):
    run(BAD, "--to", "html", "--source", SOURCES)
    *_, seen = use("bad-1.html", ["open", "code=instructions"], ["click", "#hot-lines >> text=driver.cpp:13"])
    line = (SOURCES / "driver.cpp").read_text(encoding="utf-8").splitlines()[12]
    assert (seen["focus"], seen["focusedText"].endswith(f"13{line}")) == ("listings", True)


@pytest.mark.needs("llvm-symbolizer-19")
def test_a_diff_is_red_where_the_change_is_and_shows_the_code_of_both_builds(run):
    run("diff", GOOD, BAD, "--to", "html")
    first, seen = use("diff.html", ["click", "#code-views >> text=Instructions"])
    redness = {label["text"]: label["colour"][0] - label["colour"][2] for label in first["labels"]}
    assert (max(redness, key=redness.get), abs(redness["main"]) < 10, "holds-source" in first["text"]) == (
        "bind",
        True,
        False,
    )
    assert [any("div " in "".join(cells) for cells in listing) for listing in seen["listings"]] == [False, True]


def test_hostile_names_stay_text(run, write):
    names = ["</script><script>alert(1)</script>", "<img src=https://example.invalid/x onerror=alert(2)>", "<!--$data"]
    names += ["__proto__", "a&b=c#d%zz", "]]>\\u2028${x}`"]
    text = "".join(
        f"<b>t{tid} 1/{tid} {tid}.0: 1 cpu-clock:\n\t10 {name} (/<i>m)\n\t20 {names[0]} (/<i>m)\n\n"
        for tid, name in enumerate(names, 1)
    )
    title = "</title><script>alert(3)</script>$x"
    run(write(text), "--to", "html", "--html-title", title)
    steps = [["click", f"#function-table tbody tr >> nth={index}"] for index in range(len(names))]
    seen = use("in.html", *steps, ["reload"], ["keys", "/"], ["type", names[0]])
    assert sorted(map(chosen, seen[1 : len(names) + 1])) == sorted(f"<i>m!{name}" for name in names)
    assert chosen(seen[-3]) == chosen(seen[-4])
    assert (seen[-1]["text"]["matched"][:14], [each["foreign"] for each in seen]) == ("Matched 100.0%", [0] * len(seen))
    assert "<b>t1" in seen[0]["text"]["thread-table"]
    assert title not in Path("in.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", [[BAD, "--source", SOURCES], ["diff", GOOD, BAD]], ids=["run", "diff"])
def test_it_fits_a_telephone_and_follows_the_theme(run, command):
    run(*command, "--to", "html", "-o", "p.html")
    light, narrow, dark, switched = use("p.html", ["width", 390], ["scheme", "dark"], ["click", "#theme"])
    assert (light["overflows"], narrow["overflows"], narrow["scrollsSideways"]) == (False, False, [])
    assert any(label.endswith("…") for label in labels(narrow))
    assert light["background"] == switched["background"] != dark["background"]


def test_modules_have_no_column_for_what_a_flat_capture_does_not_know(run):
    run(EXAMPLES / "late" / "threads.txt", "--to", "html")
    (seen,) = use("threads.html")
    assert seen["tables"]["module-table"][0]["cells"][:3] == ["64.5%", "0.0%", "ntdll.dll"]


def test_a_stack_99_999_deep(page):
    stack = ";".join(f"f{depth % 7}" for depth in range(99_998))
    first, scrolled = page(f"{stack};leaf 3\n", ["scroll", "#graph"])
    assert (labels(first)[:3], labels(scrolled)[-1], rows(first)["f0"][2]) == (["all", "f0", "f1"], "leaf", "100.0%")


def test_a_profile_that_the_filters_emptied(page):
    first, *_ = page(
        PROCESSES, ["box", 0.5, 0], ["keys", "ArrowDown", "Enter"], ["drag", 0.1, 0.5], flags=["--focus", "x^"]
    )
    assert (rows(first), first["text"]["matched"]) == ({}, "There are no samples here")
    assert first["text"]["caveats"].startswith("filtered: 0")


def test_a_hitch_is_a_window(run):
    run(ROOT / "tests" / "data" / "dialects" / "cpu.hitches.txt", "--to", "html", "-o", "p.html")
    first, slowest = use("p.html", ["click", "#findings button"])
    assert "the sampler ran only in hitches" in first["text"]["time-note"]
    assert (first["text"]["shown"], slowest["text"]["shown"]) == ("4 samples", "3 samples")
