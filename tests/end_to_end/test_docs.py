"""The docs' commands and listings run, and the public surface is the one that was promised."""

import importlib
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest

import aps5conv
from aps5conv import api
from aps5conv.hooks import Registry
from tests.support.corpus import EXAMPLES, LIBS, ROOT, SMALL, SMALL_COUNTS

PAGES = [ROOT / "README.md", EXAMPLES / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def listings(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(encoding="utf-8"))


@pytest.fixture
def _in_examples(tmp_path):
    for folder in ("early", "late", "libs", "libs-other-build", "runs"):
        shutil.copytree(EXAMPLES / folder, tmp_path / folder, copy_function=shutil.copyfile)


@pytest.mark.usefixtures("_in_examples")
@pytest.mark.parametrize("recipe", listings("recipes.md", "sh"), ids=lambda recipe: recipe.splitlines()[0][9:])
def test_each_recipe_runs(run, recipe):
    for command in recipe.splitlines():
        result = run(*shlex.split(command)[1:])
        assert result.status == 0, result.err
        assert result.out or "wrote" in result.err
        assert "matches no frame" not in result.err


@pytest.mark.usefixtures("_in_examples")
def test_the_python_listing_runs(capsysbinary, tmp_path):
    with pytest.warns(aps5conv.ProfileWarning, match="not found"):
        exec(listings("usage.md", "python")[0], {})
    assert b"274 libDriver.prx!drv::gpu::fetch" in capsysbinary.readouterr().out
    assert sorted(path.name for path in (tmp_path / "results").iterdir()) == ["cpu.pb.gz", "cpu.svg"]


@pytest.fixture
def guide(install):
    """Installs the guide's plugins, and returns its listings by name."""
    found = {text.split()[1].removesuffix(".py"): text for text in listings("plugins.md", "python")}
    for name in (name for name in found if name.startswith("aps5conv_")):
        install(name, found[name])
    return found


def test_the_guides_output(run, write, guide):
    assert run(write("a;b 2\n"), "--to", "tsv", "--tsv-header", "-o", "-") == (0, "samples\tfunction\n2\tb\n", "")
    namespace = {}
    exec(guide["test_tsv"], namespace)
    namespace["test_rows"]()


def test_the_guides_input_gains_the_shared_reading(run, write, guide):
    capture = write(
        "Look:\r\n```\r\n# hits\r\nhit\tlibDriver.prx 1734\r\nhit?\r\nhit LIBDRIVER.PRX 1734\r\n```".encode("utf-16")
    )
    assert run(capture).failed_with("in.txt:5: expected `hit")
    assert run(capture, "--skip-bad-lines", "--unverified", "--libs", LIBS, "--json").counts == {
        "libDriver.prx!crc": (2, 2)
    }


def test_the_guides_frame_time_source(run, write, guide):
    write("10\n30\n", "game.lengths")
    assert run(write("a 1\n"), "--per-frame", "--json").json["frame_ms"] == pytest.approx(20)


def test_the_readmes_diff_says_what_it_shows(run):
    command, shown = re.search(r"(?m)^\$ aps5conv (.*)\n(.*) \.\.\.$", PAGES[0].read_text(encoding="utf-8")).groups()
    word, *folders = command.split()
    assert run(word, *(ROOT / folder for folder in folders)).out.startswith(shown)


@pytest.mark.needs("llvm-symbolizer-19")
@pytest.mark.parametrize("listing", listings("lines.md", "console"), ids=lambda listing: listing.splitlines()[0][11:])
def test_the_page_on_lines_shows_what_is_printed(run, listing, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, *shown = listing.splitlines()
    printed = run(*shlex.split(command)[2:], "--no-system-dlls").out.replace("\\", "/")
    assert [line for line in shown if line.removesuffix("...") not in printed] == []


def test_the_guides_locator(run, write, guide):
    write((LIBS / "libDriver.prx").read_bytes(), "old/68e77864/libDriver.prx")
    assert run(write(SMALL["stacks"]), "--archive-folder", "old", "--json").counts == SMALL_COUNTS


def test_the_guides_symbol_source(run, write, guide):
    shutil.copy(LIBS / "libStripped.dll", ".")
    write("13e0 1410 inflate_block\n", "libStripped.dll.68e778c8.names")
    capture = write("# module libStripped.dll 0xd000 0x68e778c8\nlibStripped.dll+0x1415;libStripped.dll+0x13f8 1\n")
    assert set(run(capture, "--json").counts) == {"libStripped.dll!inflate_block", "libStripped.dll!pack_open"}


def test_the_guides_cache_entry_spares_the_second_reading():
    symbols, readings = [api.Symbol(16, 32, "main")], []
    for _ in range(2):
        names = {name: getattr(api, name) for name in ("CacheEntry", "Symbol")}
        names |= {"__name__": __name__, "binary": SimpleNamespace(data=bytes(1 << 20))}
        names["read_every_symbol"] = lambda data: readings.append(len(data)) or symbols
        exec(listings("plugins.md", "py")[0], names)
        assert names["rows"] == symbols
    assert len(readings) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_somewhere(page):
    targets = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]+)', page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def flags_of(command):
    parser = importlib.import_module(f"aps5conv.cli.{command}").parser_for(Registry())
    return {flag for action in parser._actions for flag in action.option_strings}


def test_the_flags_are_the_promised_ones_and_are_documented():
    everywhere = "-h --help --version --strict --quiet --tree-min --callers-min --flamegraph-title --html-title"
    everywhere += " --source-context --disasm-context"
    reading = "--from --window --thread --skip-bad-lines --json --interval --libs --unverified --system-root"
    reading += " --no-system-dlls --symbol-server --symbol-cache --offline --inline --names --nids --debuginfod"
    reading += " --process --value"
    asking = (
        "--to -o --out --open --top --focus --ignore --hide --root --busy --by --frame-ms --per-frame --frame-times"
    )
    asking += " --function --source"
    by_side = " ".join(f"--before-{flag} --after-{flag}" for flag in ("libs", "since", "window", "frame-ms"))
    promised = {
        "convert": f"{reading} {asking} --since --demangle --require-matching-window",
        "diff": f"{reading} {asking} {by_side} --fail-above --runs --bisect",
        "doctor": f"{reading} --since",
        "watch": "--into --frame-times",
        "plugins": "",
    }
    docs = "".join(page.read_text(encoding="utf-8") for page in PAGES) + "--help --version"
    for command, flags in promised.items():
        assert {flag for flag in flags_of(command) if "callgrind" not in flag} == set(f"{everywhere} {flags}".split())
        assert [flag for flag in flags.split() if flag not in docs] == []


def test_the_public_names_are_the_promised_ones():
    assert aps5conv.__all__ == ["Error", "ProfileWarning", "__version__", "convert", "diff", "load"]
    promised = """
        Binary Bounds CallTree Capture CaptureBuilder Change Comparison Context Error Frame Function Identity Input
        Location Locator MODULE_BYTES Measure Module ModuleReport Option Output Profile Row Sampling Section Settings
        Source SourceLine Stack Symbol SymbolSource Thread Wanted best_alias c_string hookimpl lazy matching
        nearest_indexes percent profile_from_text project read_identity write_file
        Branch Diagnosis LineKind Origin TextRules call_tree caller_tree diagnose
        Cause Clock DiffTree FrameSpan FrameTimeSource FrameTimes Hitch Onset Shift Stretch TimeComparison Timed Times
        Breakdown Detail detail_of details_of
        diff_tree timeline waits
        CountedLine Disassembly Instruction SourceListing SourcePart chosen_functions disassemblies source_listings
        HotLine
        Unit
        CacheEntry nid_of
    """
    assert sorted(api.__all__) == sorted(promised.split())
    assert all(hasattr(api, name) for name in api.__all__)
