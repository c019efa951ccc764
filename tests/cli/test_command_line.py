"""The command line's contract: the old script's flags, the JSON, usage errors and exit statuses."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from tests.support.corpus import BLIT, CRC, KINDS, LIBS, OTHER_BUILD, ROOT, SMALL, STACKS, SUBMIT, early

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="is about Windows itself")


def test_the_old_scripts_command_line_and_table(run, write):
    flags = [
        "--libs",
        LIBS,
        "--top",
        2,
        "--demangle",
        "--unverified",
        "--require-matching-window",
        "--out",
        "named.txt",
    ]
    result = run(write(SMALL["stacks"]), "--since", write("# samples=0\n", "early.txt"), *flags)
    assert result.out == (
        "10 samples\nhottest by self:\n"
        f"         6  60.0%  {BLIT}\n         4  40.0%  {CRC}\n"
        f"hottest by inclusive:\n        10 100.0%  {SUBMIT}\n         6  60.0%  {BLIT}\n"
    )
    assert Path("named.txt").read_bytes() == f"{SUBMIT};{BLIT} 6\n{SUBMIT};{CRC} 4\n".encode()


def test_the_old_scripts_json(run, write):
    document = run(write(SMALL["stacks"]), "--libs", LIBS, "--json", "--out", "named.txt").json
    assert document["self"] == [{"symbol": BLIT, "count": 6}, {"symbol": CRC, "count": 4}]
    flags = ["candidate_accepted", "identity_recorded", "identity_matches"]
    assert [document["modules"][0][flag] for flag in flags] == [True, True, True]
    assert Path("named.txt").read_text().startswith(SUBMIT)
    assert [run("in.txt", "--libs", OTHER_BUILD, "--json").json["modules"][0][flag] for flag in flags] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("schema", ["summary", "diff", "doctor"])
def test_json_fits_its_schema(run, kind, schema):
    command = {"summary": ["--frame-ms", 16], "diff": ["diff", early(KINDS[kind])], "doctor": ["doctor"]}[schema]
    document = run(*command, KINDS[kind], "--libs", OTHER_BUILD, "--libs", LIBS, "--interval", 1, "--json").json
    rules = json.loads((ROOT / "schemas" / f"{schema}.schema.json").read_bytes())
    jsonschema.validate(document, rules)
    assert list(document) == rules["required"]


def test_a_flat_capture_says_once_that_it_has_no_stacks(run):
    result = run(KINDS["addresses"], "--to", "pprof,flamegraph")
    assert result.err.count("no stacks") == 1
    assert str(STACKS) in result.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "CAPTURE"),
        (["in.txt", "--unver"], "--unver"),
        (["in.txt", "--to", "svg"], "flamegraph"),
        (["in.txt", "--to", "json,pprof", "-o", "-"], "standard output"),
        (["in.txt", "--libs", "nowhere"], "nowhere"),
        (["in.txt", "--top", "-1"], "--top"),
        (["in.txt", "--window", "soon"], "FROM:TO"),
        (["in.txt", "--to", "summary", "--open"], "--open"),
        (["in.txt", "-o", "in.txt/below.svg"], "cannot write"),
    ],
)
def test_bad_usage(run, write, arguments, words):
    write("a 1\n")
    assert run(*arguments).failed_with(words)


def test_strict_and_quiet(run, write):
    write("a 1\n", "diff")
    assert run("./diff", "--strict").status == 0
    assert run(write(SMALL["stacks"]), "--strict").status == 1
    assert run("in.txt", "--quiet", "--to", "pprof") == (0, "", "")


@windows_only
def test_system_dlls_are_found_by_default(run, write):
    import pefile

    pe = pefile.PE(data=Path(os.environ["SYSTEMROOT"], "System32", "ntdll.dll").read_bytes())
    rva = next(export.address for export in pe.DIRECTORY_ENTRY_EXPORT.symbols if export.name == b"NtDelayExecution")
    record = f"# module NTDLL.DLL {pe.OPTIONAL_HEADER.SizeOfImage:#x} {pe.FILE_HEADER.TimeDateStamp:#x}\n"
    result = run(write(f"{record}NTDLL.DLL+{rva + 4:#x} 5\n"), "--json")
    assert (result.json["self"][0]["symbol"].replace("~", ""), result.json["waiting"]) == (
        "NTDLL.DLL!NtDelayExecution",
        5,
    )
    assert "not found" in run("in.txt", "--no-system-dlls").err


def test_an_option_that_is_overruled_is_noted(run, write):
    capture = write("thread 1;a 3\nthread 2;b 4\n")
    result = run(capture, "--thread", "1", "--thread", "2", "--top", "5", "--top", "5", "--json")
    assert result.counts == {"b": (4, 4)}
    assert result.err == "--thread takes one value, so only the last that is given counts\n"


def test_watch_says_when_it_watched_for_nothing(run, monkeypatch):
    def interrupt(_seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr("time.sleep", interrupt)
    assert run("watch", "*.txt", "--into", "w").failed_with("no wildcard")
    result = run("watch", "cpu.txt", "--into", "w", "--frame-times", "frames.jsonl")
    assert ["never appeared" in warning for warning in result.warnings] == [True, True]


def test_a_plain_run_imports_nothing_that_it_does_not_use(write):
    program = "import sys; from aps5conv.cli.main import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", program, write(SMALL["stacks"]), "--libs", LIBS], capture_output=True, text=True
    )
    unused = ["pefile", "purepdb", "platformdirs", "tqdm", "google.protobuf", "urllib.request", "http", "webbrowser"]
    unused += ["aps5conv.reports", "aps5conv.reading.timed", "aps5conv_plugins.frame_times.readers"]
    unused += [
        f"aps5conv_plugins.{name}"
        for name in ("symbols.pdb", "symbols.elf", "symbols.eh_frame", "symbols.inline", "locators.stores")
    ]
    assert "aps5conv_plugins.symbols.coff" in done.stderr.split()
    assert set(unused) & set(done.stderr.split()) == set()


@pytest.mark.parametrize("folder", ["José", "游戏"])
def test_a_capture_in_a_folder_with_any_name(run, write, folder):
    write((LIBS / "libDriver.prx").read_bytes(), f"{folder}/libDriver.prx")
    assert BLIT in run(write(SMALL["stacks"], f"{folder}/cpu.txt"), "--json").counts


@pytest.mark.skipif(sys.platform != "linux", reason="needs `..` of a folder that was deleted")
def test_a_relative_path_from_a_deleted_folder_is_refused(run, write, tmp_path, monkeypatch):
    write("# module m.dll 0x5000 0x68e7792c\nm.dll+0x1066 1\n", "in.txt")
    write("not the module", "m.dll")
    (tmp_path / "build").mkdir()
    monkeypatch.chdir("build")
    (tmp_path / "build").rmdir()
    assert run("../in.txt").failed_with("the current folder no longer exists")
