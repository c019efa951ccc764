"""Where outputs go, what they never overwrite, and what a failed write leaves."""

import errno
import os
import re
import sys
from pathlib import Path

import pytest

import aps5conv
from aps5conv.api import Output, hookimpl
from aps5conv.base import files
from tests.support.corpus import LIBS, SMALL, STACKS

FORMATS = "summary,json,markdown,tree,callers,flamegraph,html,pprof,speedscope,firefox,collapsed"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's devices and limits")


def files_here():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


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


def test_nothing_sampled_is_valid_in_every_format(run, write):
    result = run(write("# samples=0 depth=64\n"), "--to", FORMATS, "-o", "out")
    assert (result.status, len(result.warnings), len(files_here())) == (0, 1, 12)
    assert run("out/in.pb.gz", "--json").json["samples"] == 0


def test_the_same_input_gives_the_same_bytes(spawn):
    for seed in "12":
        spawn(STACKS, "--libs", LIBS, "--to", FORMATS, "-o", seed, env=os.environ | {"PYTHONHASHSEED": seed})
    one, other = ({path.name: path.read_bytes() for path in Path(seed).iterdir()} for seed in "12")
    assert (len(one), one) == (11, other)
    assert one["cpu.pb.gz"][4:8] == bytes(4)


@pytest.mark.parametrize("target", ["in.txt", "early.txt", "other.txt", "sub/../in.txt", "libDriver.prx", "copy.bin"])
def test_a_capture_or_module_is_never_overwritten(run, write, target):
    for content, name in (("a 2\n", "in.txt"), ("a 1\n", "early.txt"), (SMALL["stacks"], "other.txt"), ("", "sub/x")):
        write(content, name)
    for name in ("libDriver.prx", "copy.bin"):
        write((LIBS / "libStripped.dll").read_bytes(), name)
    before = Path(target).read_bytes()
    assert run("in.txt", "--since", "early.txt", "-o", target).failed_with("will not be overwritten")
    assert Path(target).read_bytes() == before


def test_a_dictionary_that_this_run_read_is_not_overwritten(run, write):
    dictionary = write("F7122MX-Csw GameAudioMix\n", "nids.csv")
    assert run(write("a 2\n"), "--nids", dictionary, "-o", dictionary).failed_with("will not be overwritten")
    assert dictionary.read_text() == "F7122MX-Csw GameAudioMix\n"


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


@pytest.mark.skipif(sys.platform != "linux", reason="needs a current folder that can be deleted")
def test_a_deleted_current_folder_is_named_as_the_cause(run, write, tmp_path, monkeypatch):
    capture = write("main;draw 1\n").resolve()
    (tmp_path / "build").mkdir()
    monkeypatch.chdir("build")
    (tmp_path / "build").rmdir()
    for command in (
        [capture, "--to", "flamegraph"],
        [capture, "-o", "new/out.svg"],
        ["watch", capture, "--into", "snapshots"],
    ):
        assert run(*command).failed_with("the current folder no longer exists")
    assert run(capture, "--to", "flamegraph", "-o", tmp_path / "out.svg").status == 0
