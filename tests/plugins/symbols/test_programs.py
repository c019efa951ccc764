"""Programs run side by side on every system. Python stands in for them."""

import os
import sys

import pytest

from aps5conv.api import Error
from aps5conv_plugins.symbols import programs
from aps5conv_plugins.symbols.programs import run_side_by_side, text_of

# Neither ends before the other has started, and each writes more than a pipe holds before it has read all.
MEET_AND_ECHO = """
import os, shutil, sys, time
name = sys.stdin.buffer.read(1)
open(name, "w").close()
while not (os.path.exists("a") and os.path.exists("b")):
    time.sleep(0.01)
shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)
sys.stderr.write(f"from {name.decode()}\\nand more")
"""
FAIL_OR_HANG = """
import sys, time
if sys.stdin.read() == "fail":
    sys.exit("no such file")
time.sleep(3600)
"""
# One process fails once the other's child has started. That child holds the pipe `news` open for as long as it lives.
FAIL_OR_WRAP = """
read request
if [ "$request" = fail ]; then
    read line < started
    echo "no such file" >&2
    exit 1
fi
(exec 3> news; echo > started; sleep 60; echo survived >&3) &
wait
"""
COMPLAIN_AT_LENGTH = """
import sys
sys.stderr.write("a warning\\n" * 100_000)
print(len(sys.stdin.read()), end="")
"""
WAIT_TO_BE_READ = """
import os, time
print("first", flush=True)
while not os.path.exists("read"):
    time.sleep(0.01)
print("second")
"""
# Its child has all three pipes, is in a session of its own, and lives until it is let go.
ESCAPE = """
import subprocess, sys
wait = "import os, time\\nwhile not os.path.exists('let go'): time.sleep(0.01)"
subprocess.run([sys.executable, "-c", wait], start_new_session=True)
"""


def python(script):
    return [sys.executable, "-c", script]


def refuse(output):
    raise Error("unreadable")


def test_replies_are_whole_and_in_the_order_of_the_requests(tmp_path):
    long, short = "é" * 500_000, "x"
    replies = run_side_by_side(python(MEET_AND_ECHO), [f"a{long}", f"b{short}"], tmp_path, text_of)
    assert replies == [(long, "from a"), (short, "from b")]


def test_a_long_complaint_holds_nothing_up():
    assert run_side_by_side(python(COMPLAIN_AT_LENGTH), ["x" * 500_000], None, text_of) == [("500000", "a warning")]


def test_a_program_need_not_read_its_request():
    assert run_side_by_side(python("print(end='done')"), ["x" * 500_000], None, text_of) == [("done", "")]


def test_output_is_read_while_the_program_runs(tmp_path):
    def read(output):
        first = output.readline()
        (tmp_path / "read").touch()
        return (first + output.read()).split()

    assert run_side_by_side(python(WAIT_TO_BE_READ), [""], tmp_path, read) == [([b"first", b"second"], "")]


@pytest.mark.parametrize(("ending", "message"), [("None", "unreadable"), ("'no such flag'", "failed: no such flag")])
def test_a_failure_says_more_than_unreadable_output(ending, message):
    with pytest.raises(Error, match=message):
        run_side_by_side(python(f"import sys; print('x' * 500_000); sys.exit({ending})"), [""], None, refuse)


@pytest.mark.skipif(sys.platform == "win32", reason="needs sessions")
def test_a_child_that_cannot_be_ended_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_TIMEOUT_SECONDS", 0.5)
    try:
        with pytest.raises(Error, match="did not finish"):
            run_side_by_side(python(ESCAPE), ["x" * 500_000], tmp_path, text_of)
    finally:
        (tmp_path / "let go").touch()


def test_a_failure_ends_the_other_processes(tmp_path):
    with pytest.raises(Error, match="failed: no such file"):
        run_side_by_side(python(FAIL_OR_HANG), ["fail", "hang"], tmp_path, text_of)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups and named pipes")
def test_what_a_wrapper_script_started_ends_too(tmp_path):
    os.mkfifo(tmp_path / "started")
    os.mkfifo(tmp_path / "news")
    with open(os.open(tmp_path / "news", os.O_RDONLY | os.O_NONBLOCK), "rb") as news:
        with pytest.raises(Error, match="failed: no such file"):
            run_side_by_side(["/bin/sh", "-c", FAIL_OR_WRAP], ["fail\n", "wrap\n"], tmp_path, text_of)
        os.set_blocking(news.fileno(), True)
        assert news.read() == b""
