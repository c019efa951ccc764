"""A request to stop ends the run, also where Python would drop or disguise its exception."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import signal, weakref
from aps5conv.cli import convert, main

def stop(*_):
    signal.raise_signal(signal.{signal_name})

class Plain:
    pass

class Descriptor:
    def __set_name__(self, owner, name):
        stop()

class Finalized:
    def __del__(self):
        stop()

def run(*arguments, usual=convert.run):
    {statement}
    return usual(*arguments)

convert.run = run
signal.signal(signal.SIGINT, signal.{on_ctrl_c})
main.run()
"""
PLACES = {
    "plain code": "stop()",
    "a class being made": "type('Owner', (), dict(field=Descriptor()))",
    "a finalizer": "Finalized()",
    "two finalizers": "[Finalized(), Finalized()]",
    "a callback": "weakref.finalize(Plain(), stop)",
}


@pytest.fixture
def convert_after(write):
    """Runs a statement where the command line has begun, and then a conversion to `out.txt`."""

    def convert_after(statement, signal_name="SIGINT", on_ctrl_c="default_int_handler"):
        program = PROGRAM.format(statement=statement, signal_name=signal_name, on_ctrl_c=on_ctrl_c)
        arguments = [write("main;draw 3\n"), "--to", "collapsed", "-o", write("old", "out.txt")]
        command = [sys.executable, write(program, "program.py"), *arguments]
        return subprocess.run(command, input="", capture_output=True, encoding="utf-8", timeout=120)

    return convert_after


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("place", PLACES)
def test_an_interrupt_ends_the_run_wherever_it_lands(convert_after, place, signal_name):
    result = convert_after(PLACES[place], signal_name)
    assert (result.returncode, result.stderr) == (130, "aps5conv: interrupted\n")
    assert Path("out.txt").read_text() == "old"


def test_a_job_that_ignores_ctrl_c_goes_on(convert_after):
    assert convert_after("stop()", on_ctrl_c="SIG_IGN").returncode == 0
    assert Path("out.txt").read_text() == "main;draw 3\n"


def test_a_finalizers_own_failure_is_still_shown(convert_after):
    result = convert_after("weakref.finalize(Plain(), int, 'no number')")
    assert result.returncode == 0
    assert "ValueError" in result.stderr
