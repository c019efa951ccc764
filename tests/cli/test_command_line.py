"""The command line's contract: the old script's flags, where outputs go, exit statuses, and bad days."""

import errno
import gzip
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import aps5conv
from aps5conv.api import Output, hookimpl
from aps5conv.base import files
from aps5conv.run import context
from tests.support.corpus import BLIT, CRC, KINDS, LIBS, OTHER_BUILD, ROOT, SMALL, STACKS, SUBMIT, early

FORMATS = "summary,json,markdown,tree,callers,flamegraph,html,pprof,speedscope,firefox,collapsed"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's devices and limits")
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="is about Windows itself")


def files_here():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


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


def test_default_names_and_what_is_said(run, write):
    result = run(
        write(SMALL["stacks"], "run/cpu.collapsed.txt"),
        "--libs",
        LIBS,
        "--to",
        "pprof,speedscope,firefox,flamegraph,collapsed",
    )
    written = ["cpu.firefox.json.gz", "cpu.folded", "cpu.pb.gz", "cpu.speedscope.json", "cpu.svg"]
    assert (files_here(), result.out) == ([*written, "run/cpu.collapsed.txt"], "")
    assert sorted(re.findall(r"wrote (\S+); ", result.err)) == written


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.SVG", b"<?xml"),
        ("a.speedscope.json", b'{"$schema"'),
        ("a.json", b'{\n  "samples"'),
        ("a.pb.gz", b"\x1f\x8b"),
        ("a.md", b"###"),
        ("a.xyz", b"main;f 1"),
    ],
)
def test_the_suffix_picks_the_format(run, write, name, start):
    assert run(write("main;f 1\n"), "-o", f"new/{name}").out.startswith("1 samples")
    assert Path("new", name).read_bytes().startswith(start)


def test_a_flat_capture_says_once_that_it_has_no_stacks(run):
    result = run(KINDS["addresses"], "--to", "pprof,flamegraph")
    assert result.err.count("no stacks") == 1
    assert str(STACKS) in result.err


def test_nothing_sampled_is_valid_in_every_format(run, write):
    result = run(write("# samples=0 depth=64\n"), "--to", FORMATS, "-o", "out")
    assert (result.status, len(result.warnings), len(files_here())) == (0, 1, 12)
    assert run("out/in.pb.gz", "--json").json["samples"] == 0


@pytest.mark.parametrize("target", ["in.txt", "early.txt", "other.txt", "sub/../in.txt", "libDriver.prx", "copy.bin"])
def test_a_capture_or_module_is_never_overwritten(run, write, target):
    for content, name in (("a 2\n", "in.txt"), ("a 1\n", "early.txt"), (SMALL["stacks"], "other.txt"), ("", "sub/x")):
        write(content, name)
    for name in ("libDriver.prx", "copy.bin"):
        write((LIBS / "libStripped.dll").read_bytes(), name)
    before = Path(target).read_bytes()
    assert run("in.txt", "--since", "early.txt", "-o", target).failed_with("will not be overwritten")
    assert Path(target).read_bytes() == before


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


def test_control_characters_never_reach_the_terminal(run, write):
    write("# 1 rounds\nthread 1 samples 1 name \x1b]0;x\x07\n\x9b\x1b[2J.dll 0x1 1 1\nthread 2 samples 0\n")
    write("a\x1b[2J\nb 1\n", "bad.txt")
    for arguments in (
        ["in.txt"],
        ["doctor", "in.txt"],
        ["in.txt", "--thread", "9"],
        ["bad.txt"],
        ["diff", "in.txt", "in.txt"],
    ):
        result = run(*arguments)
        assert (result.out + result.err).replace("\r", "").replace("\n", "").isprintable()
        assert result.out + result.err


def test_the_same_input_gives_the_same_bytes(spawn):
    for seed in "12":
        spawn(STACKS, "--libs", LIBS, "--to", FORMATS, "-o", seed, env=os.environ | {"PYTHONHASHSEED": seed})
    one, other = ({path.name: path.read_bytes() for path in Path(seed).iterdir()} for seed in "12")
    assert (len(one), one) == (11, other)
    assert one["cpu.pb.gz"][4:8] == bytes(4)


def test_non_ascii_names_and_binary_data_through_a_pipe(spawn, write):
    write((LIBS / "libDriver.prx").read_bytes(), "Spiele ü 游戏/libs/Größe游.prx")
    capture = write(SMALL["stacks"].replace("libDriver", "Größe游"), "Spiele ü 游戏/ü.txt")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "Größe游.prx!crc\n".encode() in spawn(capture, env=environment).stdout
    assert "wrote ü.pb.gz".encode() in spawn(capture, "--to", "pprof", env=environment).stderr
    piped = spawn(capture, "--to", "pprof", "-o", "-").stdout
    assert (piped, gzip.decompress(piped)[:1]) == (Path("ü.pb.gz").read_bytes(), b"\n")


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


@pytest.mark.parametrize(
    "command", [[STACKS], ["--help"], ["plugins"], ["doctor", STACKS]], ids=["convert", "help", "plugins", "doctor"]
)
def test_a_closed_pipe_ends_quietly(spawn, command):
    reading, writing = os.pipe()
    os.close(reading)
    done = spawn(*command, "--quiet", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_write_that_takes_only_a_part_is_finished(write, monkeypatch):
    class Narrow(io.BytesIO):
        def write(self, data):
            return super().write(data[:3])

    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(narrow := Narrow()))
    aps5conv.convert(write("main;draw 12\n"), "collapsed", "-")
    assert narrow.getvalue() == b"main;draw 12\n"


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


@posix_only
def test_dev_stdout_adds_to_a_redirected_file(spawn, write):
    with open(write("earlier\n", "log"), "ab") as log:
        spawn(write("a;b 1\n"), "--to", "collapsed", "-o", "/dev/stdout", stdout=log)
    assert Path("log").read_text() == "earlier\na;b 1\n"


@posix_only
def test_a_full_disk_leaves_the_earlier_output(spawn, spawn_on_a_full_disk, write):
    write("earlier", "cpu.svg")
    done = spawn_on_a_full_disk(STACKS, "--to", "flamegraph", "--quiet", room=99_999)
    assert (done.returncode, done.stderr[:39]) == (2, b"aps5conv: error: cpu.svg: cannot write:")
    assert (files_here(), Path("cpu.svg").read_text()) == (["cpu.svg"], "earlier")
    with open("/dev/full", "wb") as full:
        done = spawn(STACKS, "--quiet", stdout=full)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)


@pytest.mark.parametrize(
    ("failure", "status"), [(PermissionError(errno.EACCES, "Permission denied"), 2), (KeyboardInterrupt(), 130)]
)
@pytest.mark.parametrize("step", ["open", "replace"])
def test_a_refused_or_interrupted_write_leaves_nothing_behind(run, write, monkeypatch, failure, status, step):
    def fail(path, mode, **options):
        if mode == "rb":
            return open(path, mode, **options)
        raise failure

    write("earlier", "in.svg")
    monkeypatch.setattr(files if step == "open" else os, step, fail, raising=False)
    result = run(write("a 1\n"), "--to", "flamegraph")
    assert (result.status, len(result.err.splitlines())) == (status, 1)
    assert (files_here(), Path("in.svg").read_text()) == (["in.svg", "in.txt"], "earlier")


def test_a_writer_that_fails_leaves_nothing_behind(write):
    class Plugin:
        @hookimpl
        def aps5conv_outputs(self):
            yield Output(
                name="half", help="", suffix=".half", write=lambda profile, context: (str(1 / n) for n in (1, 0))
            )

    with pytest.raises(aps5conv.Error, match="half failed: ZeroDivisionError"):
        aps5conv.convert(write("a 1\n"), "half", plugins=[Plugin()])
    assert files_here() == ["in.txt"]


@pytest.mark.parametrize(("is_terminal", "delay", "shown"), [(True, -1, True), (False, -1, False), (True, 600, False)])
def test_a_bar_shows_only_for_long_work_on_a_terminal(run, write, monkeypatch, is_terminal, delay, shown):
    monkeypatch.setattr(context, "_SECONDS_BEFORE_A_BAR", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert ("reading" in run(write("a 1\n")).err) == shown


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


@pytest.mark.parametrize(("is_terminal", "is_long"), [(True, True), (True, False), (False, True)])
def test_only_long_work_on_a_terminal_shows_a_bar(run, write, monkeypatch, is_terminal, is_long):
    monkeypatch.setattr("aps5conv.run.context._SECONDS_BEFORE_A_BAR", -1 if is_long else float("inf"))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    write("a;b 1\n")
    assert ("reading in.txt" in run("in.txt").err) == (is_terminal and is_long)
    assert run("in.txt", "--quiet").err == ""


@pytest.mark.parametrize("folder", ["José", "游戏"])
def test_a_capture_in_a_folder_with_any_name(run, write, folder):
    write((LIBS / "libDriver.prx").read_bytes(), f"{folder}/libDriver.prx")
    assert BLIT in run(write(SMALL["stacks"], f"{folder}/cpu.txt"), "--json").counts


def test_a_dictionary_that_this_run_read_is_not_overwritten(run, write):
    dictionary = write("F7122MX-Csw GameAudioMix\n", "nids.csv")
    assert run(write("a 2\n"), "--nids", dictionary, "-o", dictionary).failed_with("will not be overwritten")
    assert dictionary.read_text() == "F7122MX-Csw GameAudioMix\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs `..` of a folder that was deleted")
def test_a_relative_path_from_a_deleted_folder_is_refused(run, write, tmp_path, monkeypatch):
    write("# module m.dll 0x5000 0x68e7792c\nm.dll+0x1066 1\n", "in.txt")
    write("not the module", "m.dll")
    (tmp_path / "build").mkdir()
    monkeypatch.chdir("build")
    (tmp_path / "build").rmdir()
    assert run("../in.txt").failed_with("the current folder no longer exists")
