"""What reaches a terminal or a pipe."""

import gzip
import io
import os
import sys
from pathlib import Path

import pytest

import aps5conv
from tests.support.corpus import LIBS, SMALL, STACKS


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


def test_non_ascii_names_and_binary_data_through_a_pipe(spawn, write):
    write((LIBS / "libDriver.prx").read_bytes(), "Spiele ü 游戏/libs/Größe游.prx")
    capture = write(SMALL["stacks"].replace("libDriver", "Größe游"), "Spiele ü 游戏/ü.txt")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "Größe游.prx!crc\n".encode() in spawn(capture, env=environment).stdout
    assert "wrote ü.pb.gz".encode() in spawn(capture, "--to", "pprof", env=environment).stderr
    piped = spawn(capture, "--to", "pprof", "-o", "-").stdout
    assert (piped, gzip.decompress(piped)[:1]) == (Path("ü.pb.gz").read_bytes(), b"\n")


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


@pytest.mark.parametrize(("is_terminal", "is_long"), [(True, True), (True, False), (False, True)])
def test_only_long_work_on_a_terminal_shows_a_bar(run, write, monkeypatch, is_terminal, is_long):
    monkeypatch.setattr("aps5conv.run.context._SECONDS_BEFORE_A_BAR", -1 if is_long else float("inf"))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    write("a;b 1\n")
    assert ("reading in.txt" in run("in.txt").err) == (is_terminal and is_long)
    assert run("in.txt", "--quiet").err == ""
