"""What the page's file holds, and what asking for it does to the rest of a run."""

import base64
import hashlib
import os
import re
import shutil
import sys
import webbrowser
from pathlib import Path

import pytest

from aps5conv.pipeline import detail
from tests.support.corpus import EXAMPLES, LIBS, OTHER_BUILD, ROOT, STACKS
from tests.support.pages import held_text
from tests.support.runs import BAD, GOOD

SOURCES = EXAMPLES / "runs" / "src"
THE_DIVISION = "% slots"


def test_its_policy_allows_its_own_script_and_style_and_nothing_else(run, write):
    run(write("a 1\n"), "--to", "html")
    text = Path("in.html").read_text(encoding="utf-8")
    policy = dict(rule.split(" ", 1) for rule in re.search('Policy" content="(.*?)"', text)[1].split("; "))
    for tag in ("script", "style"):
        digest = hashlib.sha256(re.search(f"(?s)<{tag}>(.*?)</{tag}>", text)[1].encode()).digest()
        assert policy.pop(f"{tag}-src") == f"'sha256-{base64.b64encode(digest).decode()}'"
    assert (policy["default-src"], policy["img-src"], policy["base-uri"]) == ("'none'", "data:", "'none'")
    assert set(re.findall(r"https?://[^\s\"']+", text)) == {"http://www.w3.org/2000/svg"}


@pytest.mark.parametrize("command", [[BAD], ["diff", GOOD, BAD]], ids=["run", "diff"])
def test_the_same_input_gives_the_same_bytes(spawn, command):
    for seed in "12":
        spawn(*command, "--to", "html", "-o", f"{seed}.html", env=os.environ | {"PYTHONHASHSEED": seed})
    assert Path("1.html").read_bytes() == Path("2.html").read_bytes()


@pytest.mark.needs("llvm-symbolizer-19")
def test_source_text_goes_in_only_with_the_flag(run):
    shutil.copy(SOURCES / "driver.cpp", ".")
    run(BAD, "-o", "without.html")
    said = run(BAD, "-o", "with.html", "--source", SOURCES).err
    assert [THE_DIVISION in held_text(name) for name in ("without.html", "with.html")] == [False, True]
    assert "are for --to" not in said


@pytest.mark.parametrize(
    "command",
    [
        [BAD, "--source", SOURCES],
        ["diff", GOOD, BAD, "--source", SOURCES],
        [STACKS, "--libs", OTHER_BUILD],
        [STACKS, "--libs", LIBS],
    ],
    ids=["run", "diff", "rejected", "pdb"],
)
def test_it_holds_no_folder(run, command):
    run(*command, "--to", "html", "-o", "p.html")
    data = held_text("p.html").partition('<script id="data"')[2].partition("</script>")[0]
    assert (ROOT.name + "/" in data, "examples" in data) == (False, False)
    assert re.findall(r'"(?:file|place)":"[^"]*[/\\][^"]*"', data) == []


@pytest.mark.parametrize("command", [[BAD], ["diff", GOOD, BAD, "--fail-above", "1ms"]], ids=["run", "diff"])
def test_asking_for_it_changes_no_other_format(run, command):
    alone, with_the_page = run(*command), run(*command, "-o", "p.html")
    assert (with_the_page.status, with_the_page.out, with_the_page.warnings) == (
        alone.status,
        alone.out,
        alone.warnings,
    )


def test_without_a_symbolizer_it_has_instructions_and_no_warning(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = run(BAD, "--to", "html")
    assert (result.status, result.warnings) == (0, run(BAD).warnings)
    assert ["div " in held_text("bad-1.html"), "driver.cpp" in held_text("bad-1.html")] == [True, False]


def test_without_capstone_it_has_addresses_and_says_why(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "capstone", None)
    assert run(BAD, "--to", "html").status == 0
    text = held_text("bad-1.html")
    assert ['"rva":"0x2473"' in text, '"div ' in text, "Capstone is not installed" in text] == [True, False, True]


def test_open_shows_it(run, write, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    assert run(write("a 1\n"), "--to", "html", "--open").warnings == []
    assert opened == [Path("in.html").resolve().as_uri()]


def test_function_chooses_whose_code_it_holds(run):
    run(BAD, "--to", "html", "--function", "MixAudio")
    text = held_text("bad-1.html")
    assert (text.count('"instructions":['), '"div ' in text) == (1, False)


@pytest.mark.needs("llvm-symbolizer-19")
def test_of_too_many_addresses_those_asked_for_and_the_widest_get_lines_and_it_says_so(run, monkeypatch):
    monkeypatch.setattr(detail, "_MOST_ADDRESSES", 1)
    run(BAD, "--to", "html", "--function", "MixAudio")
    text = held_text("bad-1.html")
    assert ["only the widest functions" in text, "!mix" in text, "!bind" in text] == [True, True, False]


@pytest.mark.needs("llvm-symbolizer-19")
def test_a_diff_draws_no_inlined_frames_that_only_one_side_has(run):
    shutil.copytree(GOOD, "gone", copy_function=shutil.copyfile)
    run("gone", "--to", "pprof", "-o", "saved.pb.gz")
    shutil.rmtree("gone")
    assert run("diff", "saved.pb.gz", BAD, "--to", "html").status == 0
    text = held_text("diff.html")
    assert ["!decode" in text, "!bind" in text, "driver.cpp:43" in text] == [False, False, True]


def test_what_begins_in_a_short_recording_has_two_different_times(run, write):
    leaves = ["early"] * 100 + ["late"] * 300
    text = "".join(
        f"game 1/1 {1 + at / 10_000:.4f}: 1 cpu-clock:\n\t10 {leaf} (/game)\n\n" for at, leaf in enumerate(leaves)
    )
    run(write(text), "--to", "html")
    earliest, latest = re.search(r"runs from between (\S+) and (\S+) s", held_text("in.html")).groups()
    assert float(earliest) <= 0.01 <= float(latest) != float(earliest)


def test_its_figures_say_what_they_are(run):
    run("diff", GOOD, BAD, "--to", "html", "--no-system-dlls")
    run(GOOD, BAD, "--to", "html", "-o", "merged.html")
    assert '"perhaps waiting, ms"' in held_text("diff.html")
    assert "mean of 2 runs" in held_text("merged.html")


def test_top_may_be_any_size(run, write):
    assert run(write("main;draw 3\n"), "--to", "html", "--top", 2**63).status == 0
