"""Other people's plugins: found by entry point, listed, and never able to take a run down."""

import re
import sys
from pathlib import Path

import pytest

from aps5conv.api import Bounds, Function, Input, Locator, Symbol, SymbolSource
from tests.support import viewers
from tests.support.corpus import ADDRESSES, BLIT, CRC, LIBS, ROOT, SMALL, SMALL_COUNTS, STACKS, counts, truth
from tests.support.plugins import plugin

OUTPUT = """
from aps5conv.api import Option, Output, hookimpl

@hookimpl
def aps5conv_outputs():
    loud = Option(name="loud", help="50% more", parse=None, default=False)
    yield Output(name="{}", help="100% mine", suffix=".mine", write=lambda p, c: f"{{p.total}}{{c.options}}",
                 to_stdout=True, options=[loud, Option(name="n", help="", parse=int)])
"""


def test_a_plugin_is_listed_offered_and_given_its_options(run, write, install):
    install("mine", OUTPUT.format("mine"))
    assert re.search(r"output +mine +mine +1\.2 +100% mine", run("plugins").out)
    assert "names:   coff, elf, pdb, breakpad, exports" in run("plugins").out
    assert run(write("a 3\n"), "--to", "nope").failed_with("mine")
    assert run("in.txt", "--to", "mine").out == "3{'loud': False, 'n': None}"
    assert run("in.txt", "--to", "mine", "--mine-loud", "--mine-n", "2").out == "3{'loud': True, 'n': 2}"
    assert run("in.txt", "--mine-n", "two").failed_with("--mine-n")


def test_help_shows_a_plugins_format(run, install, capsysbinary):
    install("mine", OUTPUT.format("mine"))
    with pytest.raises(SystemExit, match="0"):
        run("--help")
    assert re.search(rb"mine +100% mine.*--mine-loud +50% more", capsysbinary.readouterr().out, re.S)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import not_installed", "not_installed"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (OUTPUT.format("mine").replace("aps5conv_outputs", "aps5conv_inputs"), "Output where Input belongs"),
        (OUTPUT.format("mine").replace("aps5conv_outputs", "aps5conv_output"), "unknown hook"),
        (OUTPUT.format("mine").replace("@hookimpl", ""), "no hooks"),
        (OUTPUT.format("mine").replace('".mine"', "None"), "no suffix"),
        (OUTPUT.format("My Format"), "lower-case"),
    ],
    ids=lambda text: text[:20],
)
def test_a_plugin_that_fails_to_load_is_named_and_skipped(run, write, install, source, reason):
    install("broken", source)
    result = run(write("a 3\n"))
    assert result.out.startswith("3 samples")
    assert ["broken" in warning and reason in warning for warning in result.warnings] == [True]
    assert reason in run("plugins").out


def test_plugins_can_be_switched_off(run, install, monkeypatch):
    install("my_plugin", OUTPUT.format("mine"))
    for listed, is_loaded in (("", False), ("other", False), ("other, My-Plugin", True)):
        monkeypatch.setenv("APS5CONV_PLUGINS", listed)
        listing = run("plugins").out
        assert ("100% mine" in listing, "flamegraph" in listing) == (is_loaded, True)
    monkeypatch.delenv("APS5CONV_PLUGINS")
    assert "100% mine" in run("plugins").out


def test_two_plugins_that_claim_one_name_are_reported(run, write, install):
    install("rival", OUTPUT.format("pprof"))
    assert "claimed by" in run(write("a 3\n")).warnings[0]
    assert run("in.txt", "--to", "pprof").failed_with("aps5conv and rival")
    assert "aps5conv and rival" in run("plugins").out


def test_a_plugin_keeps_a_name_that_a_later_release_has_built_in(run, write, install):
    install("mine", OUTPUT.format("html"))
    result = run(write("a 3\n"), "--to", "html", "--html-n", 2, "--strict")
    assert (result.out, result.warnings) == ("3{'loud': False, 'n': 2}", [])
    assert re.findall(r"output +html +(\w+)", run("plugins").out) == ["mine"]


def half_an_answer(*arguments):
    yield Symbol(0, 1 << 20, "wrong")
    raise RuntimeError("boom")


@pytest.mark.parametrize(
    "descriptor",
    [
        SymbolSource(name="bad", help="", priority=0, names=half_an_answer),
        SymbolSource(name="bad", help="", priority=0, names=lambda *_: [None]),
        SymbolSource(name="bad", help="", priority=0, names=lambda *_: sys.exit(1)),
        Locator(name="bad", help="", priority=0, find=lambda *_: 1 / 0, prepare=lambda *_: 1 / 0),
        Locator(name="bad", help="", priority=0, find=lambda *_: [7]),
        SymbolSource(name="bad", help="", priority=0, names=lambda *_: [Symbol(0.5, 1e9, "float")]),
        Input(name="bad", help="", priority=0, detect=lambda source: 1 / 0, read=None),
    ],
)
def test_a_plugin_that_raises_costs_one_warning(load, said, descriptor):
    assert counts(load(STACKS, libs=LIBS, plugins=plugin(descriptor)))[BLIT] == (97, 97)
    assert len([text for text in said if " bad " in text]) == 1


def test_the_chain_falls_back_for_each_address(load, write):
    source = SymbolSource(name="one", help="", priority=0, names=lambda *_: [Symbol(0x1730, 0x1740, "_Z4mineb")])
    found = counts(load(write(SMALL["stacks"]), libs=LIBS, plugins=plugin(source)))
    assert found == {name.replace(CRC, "libDriver.prx!mine(bool)"): pair for name, pair in SMALL_COUNTS.items()}


def test_a_plugins_bounds_veto_a_built_in_name(load, write):
    source = SymbolSource(name="late", help="", priority=99, bounds=lambda *_: [Bounds(0x1733, 0x1738)])
    assert "libDriver.prx!sub_1733" in counts(load(write(SMALL["stacks"]), libs=LIBS, plugins=plugin(source)))


@pytest.fixture
def annotate(run, install, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "plugins" / "aps5conv-callgrind")
    install("callgrind_here", "from aps5conv_callgrind import aps5conv_outputs")

    def annotate(capture, *flags, options=()):
        assert run(capture, "--libs", LIBS, "--to", "callgrind", "-o", "out.callgrind", *options).status == 0
        listing = viewers.output_of(
            "callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no", *flags, "out.callgrind"
        )
        rows = re.findall(r"(?m)^ *((?:[\d,.]+ +)+)(?:[^:\n]+:(.*) \[.*\]|(PROGRAM TOTALS).*)$", listing)
        return {
            name or total: [int(n.replace(",", "").replace(".", "0")) for n in cells.split()]
            for cells, name, total in rows
        }

    return annotate


@pytest.mark.needs("callgrind_annotate")
def test_callgrind_annotate_reads_true_totals(annotate):
    own, inclusive, flat = annotate(STACKS), annotate(STACKS, "--inclusive=yes"), annotate(ADDRESSES)
    assert own["PROGRAM TOTALS"] == [7770]
    assert "events: Self Inclusive" in Path("out.callgrind").read_text()
    for row in truth("functions"):
        if (name := row["demangled"]) in ("blit8888", "drv_frame", "drv::gpu::descend(unsigned long long, int)"):
            assert (own.get(name, [0]), inclusive[name]) == ([int(row["late_self"])], [int(row["late_inclusive"])])
    assert flat["blit8888"] == [97, 97]
    assert flat["drv_frame"][1] == 3867


@pytest.mark.needs("callgrind_annotate")
def test_callgrind_counts_a_root_that_is_also_called(annotate, write):
    found = annotate(write("a;b 1\nb;a;b 2\n"), "--inclusive=yes", options=["--callgrind-event", "Ticks"])
    assert (found["a"], found["b"]) == ([3], [3])
    assert "events: Ticks" in Path("out.callgrind").read_text()


def test_public_tuples_keep_their_fields_because_programs_unpack_them():
    assert Bounds._fields == ("start", "end", "function_start")
    assert Symbol._fields == ("start", "end", "name", "evidence")
    assert Function._fields == ("symbol", "module", "start", "kind", "style", "given_name")
