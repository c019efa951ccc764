"""Windows of time: `--since`, `watch` and `--window`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from aps5conv.api import Context
from aps5conv.hooks import Registry
from aps5conv.reading.watch import PATIENCE_SECONDS, Watcher
from tests.support.corpus import DRIVER_RECORD, KINDS, LIBS, SMALL, STACKS, THREADS, counts, early

each_kind = pytest.mark.parametrize("kind", SMALL)


def test_both_counters_and_the_total_are_subtracted(load, write):
    profile = load(
        write("# 30 samples\na 0x1 9 25\nnew 0x2 3 3\n"), since=write("# 10 samples\na 0x1 4 10\n", "early.txt")
    )
    assert (profile.total, counts(profile)) == (20, {"a+0x1": (5, 15), "new+0x2": (3, 3), "[unlisted]": (12, 12)})


@each_kind
def test_swapped_files_are_an_error(run, kind):
    assert run(early(KINDS[kind]), "--since", KINDS[kind]).failed_with("fell", "swapped")


@each_kind
def test_another_run_is_an_error(run, write, kind):
    capture = write(SMALL[kind])
    assert run(capture, "--since", write(SMALL[kind].replace("0x68e77864", "0x1"), "e.txt")).failed_with(
        "identity", "another run"
    )
    other_counts = SMALL[kind].replace(" 6", " 3").replace(" 4", " 7")
    assert run(capture, "--since", write(other_counts, "e.txt")).failed_with(
        "libDriver.prx+0x1734 fell from 7", "another run"
    )


def test_two_kinds_cannot_be_subtracted(run):
    assert run(STACKS, "--since", early(KINDS["addresses"])).failed_with("addresses", "stacks")


def test_a_thread_file_says_that_it_may_overstate(run):
    result = run(THREADS, "--since", early(THREADS), "--json")
    earlier = sum(int(line.split()[3]) for line in early(THREADS).read_text().splitlines() if line.startswith("thread"))
    assert result.json["samples"] == 5828 - earlier
    assert "overstated" in result.err


def first_lines(capture, count):
    return b"".join(capture.read_bytes().splitlines(keepends=True)[:count])


@pytest.mark.parametrize(("kind", "lines"), [("addresses", 300), ("threads", 45), ("stacks", 600), ("stacks", -5)])
def test_an_earlier_copy_cut_at_a_line_end_is_a_warning(run, write, kind, lines):
    result = run(KINDS[kind], "--since", write(first_lines(early(KINDS[kind]), lines), "cut.txt"))
    assert any("cut.txt" in warning and "cut off" in warning for warning in result.warnings)
    assert ("top 40" in result.err) == (kind == "threads")


def test_a_cut_copy_on_standard_input_is_named_so(spawn):
    done = spawn(KINDS["addresses"], "--since", "-", input=first_lines(early(KINDS["addresses"]), 300))
    assert (done.returncode, done.stderr[:27]) == (0, b"warning: <stdin> is cut off")


@each_kind
def test_whole_copies_are_not_taken_for_cut(run, kind):
    assert "cut off" not in run(KINDS[kind], "--since", early(KINDS[kind])).err


def test_a_cut_is_noticed_without_module_lines(run, write):
    late, cut = write("# 30 samples\na 0x1 10 10\na 0x2 20 20\n"), write("# 20 samples\na 0x1 5 5\n", "cut.txt")
    assert "cut.txt is cut off" in run(late, "--since", cut).err


def test_stacks_that_fall_far_short_of_the_header_are_a_warning(load, write, said):
    load(write(first_lines(STACKS, 700)))
    assert "of 7770 samples" in said[0]


@pytest.fixture
def watcher():
    return Watcher(Path("live.txt"), Path("snaps"), Registry(), Context())


def settle(watcher, seconds):
    return watcher.poll(seconds) or watcher.poll(seconds + 0.1)


@each_kind
def test_watch_never_saves_half_a_rewrite(watcher, write, kind):
    whole = SMALL[kind]
    assert settle(watcher, 0) is None
    write(whole[:1], "live.txt")
    for size in range(len(whole)):
        settle(watcher, 1)
        write(whole[:size], "live.txt")
        assert settle(watcher, 2) is None, whole[:size]
    write(whole, "live.txt")
    saved = settle(watcher, 60)
    assert (saved.name, saved.read_bytes()) == ("00060.0.txt", whole.encode())
    assert settle(watcher, 80) is None
    os.replace(write(whole, "next.txt"), "live.txt")  # Nothing holds the file open.


def test_watch_saves_an_older_samplers_file_once_it_stays_unchanged(watcher, write):
    write(SMALL["addresses"].replace(DRIVER_RECORD, ""), "live.txt")
    assert settle(watcher, 20) is None
    assert watcher.poll(20 + PATIENCE_SECONDS).name == "00020.0.txt"


def test_watch_refuses_a_folder_that_it_cannot_write_before_the_game_starts(run, monkeypatch):
    def refuse(path):  # Permissions would not stop root.
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("pathlib.Path.touch", refuse)
    assert run("watch", "live.txt", "--into", "snaps").failed_with("snaps", "--into")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows sends Ctrl-C only to a whole console")
def test_watch_runs_until_interrupted(write, run):
    command = [sys.executable, "-m", "aps5conv", "watch", write(SMALL["stacks"]), "--into", "snaps"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("saved") for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        assert "1 snapshot;" in process.stderr.read()
    assert process.returncode == 0
    assert run("watch", "in.txt", "--into", "snaps").failed_with("another watch")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")
def test_watch_under_nohup_outlasts_its_terminal(write):
    command = ["nohup", sys.executable, "-m", "aps5conv", "watch", "in.txt", "--into", "snaps"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("watching") for line in process.stderr)
        process.send_signal(signal.SIGHUP)
        write(SMALL["stacks"])
        assert any(line.startswith("saved") for line in process.stderr)
        process.terminate()


@pytest.mark.parametrize(
    ("window", "total", "used"), [("60:140", 80, "61 s"), ("0:85", 80, "sampler's start"), ("95:", 60, "101 s")]
)
def test_window_takes_the_nearest_snapshots_and_says_which(run, write, window, total, used):
    for seconds in range(21, 170, 20):
        write(f"main;f {seconds - 1}\n", f"snaps/{seconds:07.1f}.txt")
    result = run("snaps", "--window", window, "--json", "--libs", LIBS)
    assert result.json["samples"] == total
    assert used in result.err
    assert run("snaps", "--window", "60:62").failed_with("widen")
    assert run("snaps", "--json").json["samples"] == 160


def test_a_cut_off_later_file_still_adds_up(load, write):
    profile = load(write("# samples=99\na;b 50\na;c"), since=write("a;b 10\na;c 5\n", "early.txt"))
    assert (profile.total, counts(profile)["b"]) == (40, (40, 40))


def test_watch_leaves_out_an_earlier_runs_file(write):
    os.utime(write(SMALL["stacks"], "live.txt"), (1e9, 1e9))
    watcher = Watcher(Path("live.txt"), Path("snaps"), Registry(), Context())
    assert settle(watcher, 0) is None
    write(SMALL["stacks"], "live.txt")
    assert settle(watcher, 20).name == "00020.0.txt"


def test_a_stack_that_leaves_a_list_of_the_commonest_is_not_new_among_the_unlisted(load, write):
    common = "".join(f"50 m+{rva:#x}\n" for rva in range(0x100, 0x100 + 1999))
    earlier = write(f"# {50 * 1999 + 10 + 8} samples, 2002 distinct chains\n{common}10 m+0x1\n", "early.stacks")
    later = write(f"# {50 * 1999 + 10 + 8 + 35} samples, 2002 distinct chains\n{common}34 m+0x2\n", "late.stacks")
    assert load(later, since=earlier).total == 35
