"""Filters, call trees, waiting, time and merging."""

import shutil

import pytest

import aps5conv
from aps5conv.api import profile_from_text
from tests.support import viewers
from tests.support.corpus import (
    ADDRESSES,
    BLIT,
    LIBS,
    LINUX,
    OTHER_BUILD,
    SMALL,
    STACKS,
    SUBMIT,
    THREADS,
    counts,
    installed_file,
    named_stacks,
)
from tests.support.images import CODE, STATIC, pe_file, record_for


@pytest.mark.needs("pprof", "llvm-symbolizer-19")
@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize(
    "filters",
    [
        {"focus": "gpu::submit"},
        {"focus": "blit8888|inflate|pack_(crc|open)"},
        {"focus": "drv::churn|checksum"},
        {"ignore": "drv_load"},
        {"hide": "std::"},
        {"hide": "drv::|truncated"},
        {"root": "drv_frame"},
        {"root": "descend"},
        {"root": "physics::relax|physics_step"},
        {"focus": "run_frame", "ignore": "draw", "hide": "host::", "root": "drv::"},
    ],
    ids=str,
)
def test_filters_count_as_pprof_does(load, tmp_path, filters, inline):
    (saved,) = aps5conv.convert(load(STACKS, libs=LIBS, inline=inline), "pprof")
    flags = [f"-{name.replace('root', 'show_from')}={pattern}" for name, pattern in filters.items()]
    found = counts(load(STACKS, libs=LIBS, inline=inline, **filters))
    whole = load(saved)
    names = {function.spelling: name for function, name in zip(whole.functions, whole.viewer_names(), strict=True)}
    ours, theirs = {names[spelling]: pair for spelling, pair in found.items()}, viewers.pprof(saved, *flags)
    if inline and "root" in filters:  # pprof drops the hosts of an inlined match below the root too; we keep them.
        ours, theirs = ({name: own for name, (own, _) in side.items() if own} for side in (ours, theirs))
    assert ours == theirs


@pytest.mark.parametrize(
    ("pattern", "left"),
    [("ntdll.dll+0x5dca8", 7574), ("[truncated]", 196), (r"ntdll\.dll\+0x5dca8", 7574), ("gpu::descend(unsigned", 265)],
)
def test_a_frame_pasted_from_the_summary_matches(run, pattern, left):
    result = run(STACKS, "--libs", LIBS, "--no-system-dlls", "--focus", pattern)
    assert f"filtered: {left} of 7770 samples are left" in result.out


@pytest.mark.parametrize("address", ["libDriver.prx+0x1bc4", "LIBDRIVER.PRX+0x1BC4 (blit8888)"])
def test_an_address_matches_inside_a_named_function(load, write, address):
    capture = write(SMALL["stacks"] + "libDriver.prx+0x1c90;libDriver.prx+0x1bc5 3\n")
    assert counts(load(capture, libs=LIBS, focus=address)) == {BLIT: (6, 6), SUBMIT: (0, 6)}
    assert counts(load(capture, libs=LIBS, ignore=address))[BLIT] == (3, 3)
    assert counts(load(capture, libs=LIBS, hide=address))[SUBMIT] == (6, 13)
    assert counts(load(capture, libs=LIBS, root=address)) == {BLIT: (6, 6)}


def test_a_pattern_that_matches_nothing_or_is_none(run, write):
    assert "--hide zzz matches no frame" in run(write("a;b 1\n"), "--hide", "zzz").warnings[0]
    assert run("in.txt", "--focus", "(").failed_with("no regular expression")


@pytest.mark.parametrize("question", ["--focus=a", "--ignore=a", "--hide=a", "--root=a", "--to=tree", "--to=callers"])
def test_a_flat_capture_names_the_collapsed_file(run, question):
    assert run(ADDRESSES, question).failed_with("needs stacks", str(STACKS))


def test_by_module_and_by_address(load, write):
    by_module = profile_from_text("a.dll!f;a.dll!g;b.dll!h;a.dll!f 2\n[truncated];b.dll!h 1", by="module")
    assert named_stacks(by_module) == {(None, "a.dll", "b.dll", "a.dll"): 2, (None, "[truncated]", "b.dll"): 1}
    assert counts(load(write(SMALL["stacks"]), libs=LIBS, by="address"))["libDriver.prx+0x1bc4 (blit8888)"] == (6, 6)


TREE = (
    "start;main;loop;draw;copy 500\nstart;main;loop;load;copy 300\nstart;main;loop;r;r;r 195\nstart;main;loop;tiny 5\n"
)


def test_tree_folds_shared_frames_and_prunes(run, write):
    assert run(write(TREE), "--to", "tree").out.splitlines()[2:] == [
        "      1000 100.0%         start > main > loop",
        "       500  50.0%           draw",
        "       500  50.0%  50.0%      copy",
        "       300  30.0%           load",
        "       300  30.0%  30.0%      copy",
        "       195  19.5%  19.5%    r (recursive, up to 3 deep)",
    ]
    assert "tiny" in run("in.txt", "--to", "tree", "--tree-min", "0").out


def test_callers_start_at_the_leaf_or_the_focus(run, write):
    assert run(write(TREE), "--to", "callers").out.splitlines()[2:6] == [
        "       800  80.0%  copy",
        "       500  50.0%    draw",
        "       500  50.0%      loop < main < start",
        "       300  30.0%    load",
    ]
    assert run("in.txt", "--to", "callers", "--focus", "load").out.splitlines()[2:4] == [
        "       300 100.0%  load",
        "       300 100.0%    loop < main < start",
    ]


@pytest.mark.parametrize(
    ("stack", "waits"),
    [
        ("game.exe!main;ntdll.dll!NtWaitForAlertByThreadId", True),
        ("KERNELBASE.dll!WaitForSingleObjectEx;ntdll.dll+0xa1954", True),
        ("libwinpthread-1.dll!pthread_cond_wait;kernelbase.dll!sub_100;ntdll.dll!~NtClose", True),
        ("static.prx!pthread_cond_timedwait;ntdll.dll+0x1", True),
        ("libc.so.6!clock_nanosleep", True),
        ("libkernel.prx!nanosleep_nid_postfix;ntdll.dll+0x1", True),
        ("kernelbase.dll!SleepEx;game.exe+0x1", False),
        ("kernelbase.dll!SleepEx;game.exe!callback;ntdll.dll+0x1", False),
        ("game.exe!Sleep", False),
        ("game.exe!poll", False),
        ("game.exe!main;ntdll.dll+0x1", False),
        ("ntdll.dll!RtlAllocateHeap", False),
    ],
)
def test_what_waits(stack, waits):
    options = {"on_message": lambda level, text: None}
    assert profile_from_text(f"{stack} 3\nwork 1", hide=r"\.", **options).captured == 4
    assert profile_from_text(f"root;{stack} 3\nwork 1", hide=r"\.", **options).waiting == 3 * waits
    assert profile_from_text(f"{stack} 3\nwork 1", busy=True, **options).total == 4 - 3 * waits


@pytest.mark.needs("wine")
def test_waiting_share_by_thread_on_a_real_capture(run):
    if not (ntdll := installed_file("ntdll.dll")):
        pytest.skip("the installed Wine is not the build that was sampled")
    arguments = [THREADS, "--system-root", ntdll.parent, "--json"]
    # The rows of ntdll.dll 0xd664, which the truth table names NtDelayExecution.
    assert [thread["waiting"] for thread in run(*arguments).json["threads"]] == [1942, 0, 1816]
    busy = run(*arguments, "--busy").json
    assert (busy["samples"], busy["inclusive"]) == (5828 - 1942 - 1816, [])


def test_time_is_shown_only_when_known(run, write):
    assert " ms" not in run(write("main;a 30\nmain;b 10\n")).out
    assert run("in.txt", "--json", "--interval", "15.6").json["self"][0]["ms"] == 468
    assert run("in.txt", "--json", "--frame-ms", "16", "--focus", "b").json["self"][0]["ms_per_frame"] == 4
    assert "468.0 ms" in run("in.txt", "--interval", "15.6").out
    assert run("in.txt", "--interval", "0").failed_with("--interval")


def test_each_thread_has_the_whole_frame(run, write):
    write("a 50\nb 50\n", "worker.txt")
    write("a 10\n", "committer.txt")
    assert run("worker.txt", "committer.txt", "--json", "--frame-ms", "16").json["self"][0]["ms_per_frame"] == 8 + 16


def test_merged_captures_stay_threads_and_wildcards_are_expanded(run, write):
    write(SMALL["stacks"], "run [1]/worker.collapsed.txt")
    write(SMALL["stacks"].replace(" 6", " 5"), "run [1]/committer.collapsed.txt")
    result = run("run [1]/*.txt", "--libs", LIBS, "--json")
    assert [(t["name"], t["samples"]) for t in result.json["threads"]] == [("committer", 9), ("worker", 10)]
    assert result.counts[SUBMIT] == (0, 19)
    assert run("run [1]/*.txt", "--thread", "worker", "--json").json["samples"] == 10


def test_two_builds_of_a_module_are_never_mixed_up(load, write):
    old = write(SMALL["stacks"], "old/cpu.txt")
    new = write(SMALL["stacks"].replace("0x68e77864", f"{1760090000:#x}"), "new/cpu.txt")
    unknown = write(SMALL["stacks"].replace("# module", "#"), "unknown/cpu.txt")
    shutil.copy(LIBS / "libDriver.prx", "old")
    shutil.copy(OTHER_BUILD / "libDriver.prx", "new")
    for path in (old, new, unknown):
        merged = load([old, new, unknown], thread=f"{path.parent.name}/cpu")
        assert counts(merged) == counts(load(path))
        assert (BLIT in counts(merged)) == (path == old)


@pytest.mark.parametrize("saved", [False, True])
def test_builds_without_a_timestamp_are_told_apart_by_their_files(run, write, saved):
    def build(folder, name):
        symbols = [("shared", 1, 0, STATIC, 0x20), (name, 1, 0x10, STATIC, 0x20)]
        image = pe_file([(".text", 0x1000, 0x20, bytes(0x20), CODE)], timestamp=0, symbols=symbols)
        if name != "missing":
            write(image, f"{folder}/app.exe")
        capture = write(record_for("app.exe", image) + "app.exe+0x1004 1\napp.exe+0x1014 2\n", f"{folder}/cpu.txt")
        if saved:
            run(capture, "--to", "pprof", "-o", capture := capture.with_name("cpu.pb.gz"))
        return capture

    captures = [build("a", "old"), build("a again", "old"), build("b", "new"), build("c", "missing")]
    run(*captures, "--to", "pprof")
    for result in (run(*captures, "--json"), run("merged.pb.gz", "--json")):
        assert [(row["symbol"], row["count"]) for row in result.json["self"]] == [
            ("app.exe!old", 4),
            ("app.exe!new", 2),
            ("app.exe!shared", 2),
            ("app.exe+0x1014", 2),
            ("app.exe!shared", 1),
            ("app.exe+0x1004", 1),
        ]
        assert "different builds" in result.err


def test_merging_a_capture_with_its_flat_twin_is_a_warning(load, said):
    load([LINUX / "late/cpu.txt", LINUX / "late/cpu.collapsed.txt"])
    assert "count twice" in said[0]


def test_an_unknown_thread_lists_the_ids(run):
    assert run(THREADS, "--thread", "5").failed_with("36, 268, 272")


def test_a_waiting_share_that_cannot_be_known_is_not_zero(run):
    assert "thread 36: 1943 samples, 0.0% to 99.9% waiting" in run(THREADS, "--no-system-dlls").out
    assert "waiting: 0.0%" not in run(THREADS, "--no-system-dlls", "--to", "markdown").out
    found = run(THREADS, "--no-system-dlls", "--json").json
    # The thread's one row in ntdll.dll has 1942 samples.
    assert (found["threads"][0]["waiting"], found["threads"][0]["maybe_waiting"]) == (0, 1942)
    assert found["truncated"] is None
    assert "may be waits" in run(THREADS, "--no-system-dlls", "--busy").err


@pytest.mark.parametrize("flags", [[], ["--hide", "ntdll"], ["--by", "module"]])
def test_every_view_doubts_the_same_samples(run, write, flags):
    capture = write("main;ucrtbase.dll+0x1234 40\nmain;ntdll.dll+0x1234 10\nmain;work 50\n")
    assert run(capture, *flags, "--json").json["maybe_waiting"] == 10
    assert "perhaps waiting: 10 samples" in run(capture, *flags).out
