"""Several llvm-symbolizers share a module's addresses, and say what one would."""

import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from aps5conv_plugins.symbols import inline, programs, symbolizers
from aps5conv_plugins.symbols.tools import tools_for
from tests.support.toolchains import INNERMOST, PREBUILT

MODULE, INNER = PREBUILT / "unstripped.so", 0x1374
EIGHT = range(INNER - 7, INNER + 1)

pytestmark = pytest.mark.needs("llvm-symbolizer-19")


@pytest.fixture
def cores(monkeypatch):
    """Sets how many there are. Two addresses are worth a process."""
    monkeypatch.setenv("APS5CONV_TABLE_CACHE", "off")
    monkeypatch.setattr(symbolizers, "FEWEST_ADDRESSES_A_PROCESS", 2)
    return lambda count: monkeypatch.setattr(os, "cpu_count", lambda: count)


@pytest.fixture
def when_asked_about_inner(wrap_llvm, monkeypatch):
    """The process that gets the last of EIGHT does this first. No addr2line stands in."""
    monkeypatch.setattr(inline, "tools_for", lambda module_format: tools_for(module_format)._replace(addr2lines=[]))

    def wrap(action):
        is_asked = f'case "$request" in *{INNER:x}*) {action};; esac'
        wrap_llvm(f'request=$(cat); {is_asked}; echo "$request" | {{}} "$@"')

    return wrap


@pytest.mark.parametrize(("count", "shares"), [(None, [8]), (1, [8]), (3, [2, 3, 3]), (64, [2, 2, 2, 2])])
def test_each_address_is_asked_once(frames_in, asked, cores, count, shares):
    cores(count)
    assert frames_in(MODULE, *EIGHT, inline=True)[-1] == INNERMOST
    assert sorted(asked) == shares


@pytest.mark.parametrize("name", ["unstripped.so", "scattered.so"])
def test_the_frames_are_those_that_one_process_gives(frames_in, cores, name):
    module, everywhere = PREBUILT / name, range(0x1300, 0x1500)
    cores(1)
    alone = frames_in(module, *everywhere, inline=True)
    cores(4)
    assert frames_in(module, *everywhere, inline=True) == alone


def test_files_too_large_to_load_twice_get_one_process(frames_in, asked, cores, monkeypatch):
    monkeypatch.setattr(symbolizers, "MOST_BYTES_IN_ALL_PROCESSES", MODULE.stat().st_size)
    cores(4)
    frames_in(MODULE, *EIGHT, inline=True)
    assert asked == [8]


@pytest.mark.needs("addr2line")
def test_addr2line_gets_all_addresses_at_once(frames_in, asked, cores, hide_llvm):
    hide_llvm()
    cores(4)
    frames_in(MODULE, *range(0x1370, 0x1378), inline=True)
    assert asked == [16]  # Each is asked twice.


@pytest.mark.parametrize(("action", "message"), [("echo broken >&2; exit 1", "broken"), ("exit 0", "6 of 8")])
def test_no_line_is_kept_if_one_process_fails(frames_in, said, cores, when_asked_about_inner, action, message):
    cores(4)
    when_asked_about_inner(action)
    assert frames_in(MODULE, *EIGHT, inline=True) == [[("outer", 0)]] * 8
    assert message in "".join(said)


def test_a_process_that_hangs_costs_only_the_lines(frames_in, said, cores, when_asked_about_inner, monkeypatch):
    cores(1)
    when_asked_about_inner("sleep 600")
    monkeypatch.setattr(programs, "_TIMEOUT_SECONDS", 0.2)
    assert frames_in(MODULE, *EIGHT, inline=True) == [[("outer", 0)]] * 8
    assert "llvm-symbolizer-30 did not finish within 0.2 seconds" in "".join(said)


def test_any_process_can_complain(run, write, cores, when_asked_about_inner):
    cores(4)
    when_asked_about_inner("echo a complaint >&2")
    capture = write("".join(f"{MODULE.name}+{rva:#x} 1\n" for rva in EIGHT))
    assert "says: a complaint" in run(capture, "--libs", PREBUILT, "--unverified", "--inline").err


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupted_run_leaves_no_process_and_no_file(write, when_asked_about_inner, tmp_path, signal_name):
    number = signal.Signals[signal_name]
    sign, temporary = tmp_path / "pid", tmp_path / "temporary"
    temporary.mkdir()
    when_asked_about_inner(f'echo $$ > "{sign}.new"; mv "{sign}.new" "{sign}"; exec sleep 600')
    capture = write(f"{MODULE.name}+{INNER:#x} 1\n")
    command = [sys.executable, "-m", "aps5conv", capture, "--libs", PREBUILT, "--unverified", "--inline"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    heed_it = partial(signal.signal, number, signal.SIG_DFL)  # The tests may run in the background, or under nohup.
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment, preexec_fn=heed_it) as process:
        while not sign.exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        while signal_name != "SIGINT" and process.poll() is None:  # Only a second Ctrl-C may cut the clean-up short.
            time.sleep(0.0002)
            process.send_signal(number)
        assert b"interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int(sign.read_text()), 0)
    assert list(temporary.iterdir()) == []
