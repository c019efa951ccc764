"""Folded files from other tools: offsets, lines and fractions."""

import pytest


def own(profile):
    return {row.function.spelling: profile.unit.number(row.samples) for row in profile.hottest()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("main;vfs_read+0x1a 3\nmain;vfs_read+0x40 2\n", {"vfs_read": 5}),
        ("sys_read+0x5b;interpret+0x1a40 3\nsys_read+0x5b;interpret+0x2000 2\n", {"interpret": 5}),
        ("app::draw+0x1a40 3\napp::draw+0x1a44 2\n", {"app::draw": 5}),
        ("    app::main+386;    app::draw+3 4\n    app::main+402;    app::draw+19 6\n", {"app::draw": 10}),
        ("game;main+12;schedule+10 4\ngame;main+12;schedule+48 6\n", {"schedule": 10}),
        ("main;Ctrl+1 4\nmain;Ctrl+2 6\n", {"Ctrl+1": 4, "Ctrl+2": 6}),
        ("f (a.py:1) 1\nf (a.py:2) 2\nf (b.py:1) 4\n", {"f (a.py)": 3, "f (b.py)": 4}),
    ],
)
def test_places_in_one_function_are_one_row(run, load, write, text, expected):
    path = write(text)
    assert own(load(path)) == expected
    assert run(path, "--strict", "--to", "collapsed", "-o", "again.txt").status == 0
    assert own(load("again.txt")) == expected


@pytest.mark.parametrize(
    ("text", "options", "modules"),
    [
        ("# 3 samples\nmain;host+0x12 3\n", {}, {"host"}),
        ("# module host 0x1000 0x0\nmain;host+0x12 3\n", {}, {"host"}),
        ("main;host+0x12;other+0x1 3\n# module a.so 0x1000 0x0\n", {}, {"host", "other"}),
        ("main;host+0x12 3\n", {"unverified": True}, {"host"}),
        ("thread 7;[truncated];libc.so.6+0x20;host+0x12 3\n", {}, {"host", "libc.so.6"}),
        ("Render;host!main;host+0x1234;other+0x1100 3\n", {}, {"host", "other"}),
        ("main;vfs_read+0x1a;a.dll+0x10;host+0x21000 3\n", {}, {"a.dll", "host"}),
    ],
)
def test_a_module_without_a_suffix_stays_a_module(load, write, text, options, modules):
    functions = load(write(text), **options).functions
    assert {function.module.name for function in functions if function.kind == "address"} == modules


def test_only_the_leaf_of_a_doubtful_module_is_no_return_address(load, write):
    profile = load(write("host+0x1200;host+0x1200 3\n"))
    [stack] = profile.threads[0].stacks
    assert [profile.locations[index].is_return for index in stack] == [True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("m;load 0.4\nm;draw 0.3\nm;save 0.2\nm;idle 0.6\n", {"load": 0.4, "draw": 0.3, "save": 0.2, "idle": 0.6}),
        ("m;a 2\nm;a 1.4\nm;b 2.567\nm;c 6.\n", {"a": 3.4, "b": 2.567, "c": 6}),
        ("m;a 0.1\nm;a 0.2\nm;b 1e-3\nm;c 1.5E+2\nm;d 1\n", {"a": 0.3, "b": 0.001, "c": 150, "d": 1}),
        ("m;f+0x1 0.25\nm;f+0x2 0.5\n", {"f": 0.75}),
    ],
)
def test_weights_keep_their_fractions(load, write, said, text, expected):
    assert own(load(write(text))) == expected
    assert said == []


def test_whole_weights_are_samples_however_they_are_written(load, write):
    profile = load(write("m;a 31.0\nm;b 6.\n"))
    assert (profile.total, profile.unit.is_samples) == (37, True)


def test_a_weight_that_is_lost_beside_the_rest_is_reported(load, write, said):
    assert own(load(write("m;a 1000000000.5\nm;b 0.000001\n"))) == {"a": 1000000000.5}
    assert len(said) == 1
    assert "1 of its stacks" in said[0]


@pytest.mark.parametrize("weight", ["1e99", "9" * 400 + ".5"], ids=["exponent", "digits"])
def test_a_huge_weight_is_refused(run, write, weight):
    assert run(write(f"m;a 1\nm;b {weight}\nm;a 1\n")).failed_with("in.txt:2", "over the limit")


@pytest.mark.parametrize("game", ["Go! 2.exe", "13 Knights.exe", "hitch 1 a b.exe"])
def test_a_recorded_module_may_have_any_name(load, write, game):
    text = f"# samples=5\n# module {game} 0x9000 0x1\n{game}+0x1000;{game}+0x2000 3\n{game}+0x3000 2\n"
    profile = load(write(text))
    assert [module.name for module in profile.modules] == [game]
    assert [(row.function.spelling, row.samples) for row in profile.hottest()] == [
        (f"{game}+0x2000", 3),
        (f"{game}+0x3000", 2),
    ]


def test_a_program_with_an_exclamation_mark_needs_no_module_line(load, write):
    rows = load(write("Go! 2.exe+0x2000 3\nGo! 2.exe+0x3000 2\n")).hottest()
    assert [row.samples for row in rows] == [3, 2]
    assert load(write("Core.dll!Node.Self+0x22 3\n")).hottest()[0].function.spelling == "Core.dll!Node.Self"


def native(base, working):
    asleep = f"pace (game.py:11);clock_nanosleep (libc.so.6);{base + 0xB36:#x} (libc.so.6) {1000 - working}"
    return f"main (game.py:1);{asleep}\nmain (game.py:1);{base + 0x10:#x} (libz.so.1) {working}\n"


def test_py_spys_native_frames_wait_and_do_not_move(run, write):
    before, after = write(native(0x7F0000, 400), "before.txt"), write(native(0x7E0000, 200), "after.txt")
    result = run("diff", before, after, "--frame-ms", 20, "--fail-above", "1ms")
    assert (result.status, "[unnamed] (libz.so.1) -4.0 ms" in result.out.splitlines()[0]) == (0, True)


def test_a_scripts_sleep_is_not_judged_in_silence(run, write):
    sides = [write(f"draw (game.py:3) {n}\npace (game.py:11) {1000 - n}\n", f"{n}.txt") for n in (400, 200)]
    command = ["diff", *sides, "--frame-ms", 20, "--fail-above", "1ms"]
    assert "--ignore" in run(*command).err
    result = run(*command, "--ignore", "pace")
    assert (result.status, "sleep" in result.err) == (0, False)


@pytest.mark.parametrize("module", ["libc.prx", "libc.sprx", "_json.pyd", "libz.dylib"])
def test_a_spelled_frame_has_its_module(load, write, module):
    (row,) = load(write(f"{module}!f 3\n"), by="module").hottest()
    assert row.function.spelling == module
