"""perf.data files that are made here, over the example's modules. The truth tables give the names."""

import gzip
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aps5conv
from aps5conv_plugins.inputs.address_space import AddressSpace, Mapping
from tests.support import perf_files as perf
from tests.support.corpus import BLIT, CRC, LIBS, LINUX, SUBMIT, assert_named_as_in_truth, counts, named_stacks, rows_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# From readelf.
BUILD_IDS = {
    "/gone/libwork.so": "bd56da312663cf9092ab875f03afbdb04fceb4ae",
    "/gone/host": "7de3694f11002e2c755bb9037c2e0febebde914d",
}
BASE = 0x7F0000000000
SHADE, WARM_UP, HOSTS_MAIN = BASE + 0x1D34, BASE + 0x12A4, BASE + 0x2685
SHADE_NAME, WARM_UP_NAME = "libwork.so!work::shade", "libwork.so!(anonymous namespace)::warm_up"
LIBC = BASE + 0x1000_0000
ROOTS = [LIBC + 0x1305, LIBC + 0x124A]


def libc():
    return perf.mapping(0, 7, LIBC, 0x2000, "/gone/libc.so.6")


def work(ms=0, pid=7):
    return perf.mapping(ms, pid, BASE + 0x1000, 0x2000, "/gone/libwork.so", 0x1000)


def host(ms=0, pid=7):
    return perf.mapping(ms, pid, BASE + 0x2000, 0x6000, "/gone/host", 0x2000)


@pytest.fixture
def read(load, write):
    def read(*records, build_ids=BUILD_IDS, **options):
        data = perf.perf_file(*records, build_ids=build_ids)
        return load(write(data, "perf.data"), **{"libs": LINUX / "libs", "names": "short"} | options)

    return read


def test_every_frame_is_named_as_the_truth_table_says(read):
    rows = [row for row in rows_of("libwork.so", LINUX) if row["symbol"]]
    addresses = [(BASE + int(row["rva"], 16), row["is_leaf"] == "1") for row in rows]
    samples = [perf.sample(1, 7, at) if is_leaf else perf.sample(1, 7, SHADE, at) for at, is_leaf in addresses]
    assert_named_as_in_truth(read(work(), *samples), rows)


def test_records_count_in_the_order_of_their_times(read):
    """Each processor has a buffer, and a round empties them one after the other."""
    first = [perf.sample(2, 7, BASE + 0x2004), perf.sample(6, 7, BASE + 0x2004), perf.END_OF_ROUND]
    second = [host(5), perf.mapping(1, 7, BASE + 0x2000, 0x1000, "/gone/libwork.so", 0x2000), perf.END_OF_ROUND]
    profile = read(*first, *second)
    (thread,) = profile.threads
    modules = [profile.modules[profile.locations[row.stack[0]].module].name for row in thread.times]
    assert modules == ["libwork.so", "host"]
    assert [row.start_s for row in thread.times] == [0, 0.004]


def test_a_fork_inherits_and_an_exec_clears(read):
    profile = read(
        *(perf.name(0, 7, "game"), work(), perf.fork(1, 8, 7), perf.fork(1, 7, 7, tid=9), perf.name(2, 7, "Audio", 9)),
        *(perf.sample(3, 8, SHADE), perf.name(4, 8, "tool", is_exec=True), perf.sample(5, 8, SHADE)),
        perf.sample(6, 7, WARM_UP, tid=9),
    )
    found = {
        (thread.process_label, thread.name, profile.functions[stack[0]].spelling)
        for thread in profile.threads
        for stack in profile.function_stacks(thread)
    }
    assert found == {
        ("game (8)", "game", SHADE_NAME),
        ("tool (8)", "tool", f"?+{SHADE:#x}"),
        ("game (7)", "Audio", WARM_UP_NAME),
    }


def test_a_thread_that_gets_an_ended_ones_id_keeps_its_own_name(read):
    profile = read(
        perf.name(0, 7, "game", is_exec=True),
        *(perf.fork(1, 7, 7, tid=8), perf.name(2, 7, "loader", tid=8), perf.sample(3, 7, SHADE, tid=8)),
        *(perf.fork(4, 7, 7, tid=8), perf.name(5, 7, "mixer", tid=8), perf.sample(6, 7, SHADE, tid=8)),
        perf.sample(7, 7, SHADE, tid=8),
    )
    assert [(thread.id, thread.name, thread.total) for thread in profile.threads] == [(8, "loader", 1), (8, "mixer", 2)]


def test_process_picks_by_id_or_name(run, write):
    names = [perf.name(0, 7, "a-very-long-nam"), perf.name(0, 8, "Game.exe"), perf.name(0, 9, "Game.exe")]
    write(perf.perf_file(*names, *(perf.sample(1, pid, 1) for pid in (7, 8, 8, 9, 9, 9, 9))), "perf.data")
    for wanted, samples in {"8": 2, "game": 6, "GAME.EXE": 6, "Game.exe (9)": 4, "a-very-long-name.exe": 1}.items():
        assert run("perf.data", "--process", wanted, "--json").json["samples"] == samples
    assert run("perf.data", "--process", "gam").failed_with("Game.exe (9), Game.exe (8), a-very-long-nam (7)")
    assert run(write("a 1\n"), "--process", "7").failed_with("has no processes")


def test_another_build_is_refused_by_its_id(read, said):
    profile = read(work(), perf.sample(1, 7, SHADE), build_ids={"/gone/libwork.so": "ab" * 20})
    assert counts(profile) == {"libwork.so+0x1d34": (1, 1)}
    assert "another build: build id bd56da31" in said[0]


def test_without_a_build_id_nothing_is_trusted_unasked(read, said):
    assert counts(read(work(), perf.sample(1, 7, SHADE), build_ids=None)) == {"libwork.so+0x1d34": (1, 1)}
    assert "does not say which build ran" in said[0]
    assert counts(read(work(), perf.sample(1, 7, SHADE), build_ids=None, unverified=True)) == {SHADE_NAME: (1, 1)}


def test_perfs_own_copy_is_found(read, tmp_path):
    digits = BUILD_IDS["/gone/libwork.so"]
    (entry := tmp_path / "archive" / ".build-id" / digits[:2] / digits[2:]).mkdir(parents=True)
    shutil.copy(LINUX / "libs" / "libwork.so", entry / "elf")
    assert counts(read(work(), perf.sample(1, 7, SHADE), libs="archive")) == {SHADE_NAME: (1, 1)}


def test_a_path_on_another_machine_is_not_opened(read, monkeypatch):
    looked_at = []
    monkeypatch.setattr("os.path.exists", lambda path: looked_at.append(str(path)))
    path = "/\\host/share/libwork.so"
    read(perf.mapping(0, 7, BASE, 0x2000, path), perf.sample(1, 7, SHADE), build_ids={path: "ab" * 20}, libs=())
    assert not [each for each in looked_at if "share" in each]


def test_an_image_that_wine_laid_out(read):
    base, size = 0x140000000, 0x271000
    laid_out = [
        perf.mapping(0, 7, base, size, "//anon", base, protection=7),
        perf.mapping(1, 7, base, 0x1000, "/gone/libDriver.prx", protection=7),
        perf.mapping(2, 7, base + 0x1000, 0x20000, "//anon", base + 0x1000),
        perf.mapping(3, 7, base + size, 0x1000, "//anon", base + size),
    ]
    samples = [perf.sample(4, 7, base + at, base + 0x1C90) for at in (0x1BC4, 0x1734, size + 8)]
    profile = read(*laid_out, *samples, libs=LIBS, unverified=True, names=None)
    assert counts(profile) == {BLIT: (1, 1), CRC: (1, 1), "?+0x140271008": (1, 1), SUBMIT: (0, 3)}


KALLSYMS = """\
ffffffff82000000 T _text
ffffffff82001000 T vfs_read
ffffffff82001100 T do_syscall_64
ffffffff82001200 D jiffies
ffffffffc0000000 t amdgpu_cs_ioctl\t[amdgpu]
"""


@pytest.mark.parametrize(
    ("text_at", "in_the_module"),
    [(0xFFFFFFFF82000000, "amdgpu.ko!amdgpu_cs_ioctl"), (0xFFFFFFFF93000000, "amdgpu.ko+0x10")],
)
def test_the_kernel_is_named_from_perfs_copy_of_its_symbols(read, write, text_at, in_the_module):
    """After another boot the kernel has moved as a whole, and its modules anywhere."""
    write(KALLSYMS, f"archive/[kernel.kallsyms]/{'cd' * 20}/kallsyms")
    profile = read(
        perf.kernel_mapping(text_at, 0x2000, "[kernel.kallsyms]_text", text_at),
        perf.kernel_mapping(0xFFFFFFFFC0000000, 0x1000, "/lib/modules/amdgpu.ko.xz"),
        work(),
        perf.sample(1, 7, BASE + 0x1D30, in_kernel=[0xFFFFFFFFC0000010, text_at + 0x1100, text_at + 0x1150]),
        build_ids=BUILD_IDS | {"[kernel.kallsyms]": "cd" * 20},
        libs=["archive", LINUX / "libs"],
    )
    kernel = "[kernel.kallsyms]!do_syscall_64", "[kernel.kallsyms]!vfs_read"
    assert named_stacks(profile) == {(7, SHADE_NAME, *kernel, in_the_module): 1}


@pytest.mark.parametrize(("ids", "fix"), [({"[kernel.kallsyms]": "cd" * 20}, "where it was"), ({}, "--buildid-mmap")])
def test_an_unknown_kernel_stays_unnamed(read, said, ids, fix):
    text_at = 0xFFFFFFFF81000000
    mapped = perf.kernel_mapping(text_at, 0x1000000, "[kernel.kallsyms]_text", text_at)
    profile = read(mapped, perf.sample(1, 7, in_kernel=[text_at + 0x1100]), build_ids=ids)
    assert counts(profile) == {"[kernel.kallsyms]+0x1100": (1, 1)}
    assert "the kernel's addresses are not named" in said[0]
    assert fix in said[0]


def test_a_thread_that_runs_half_the_time_costs_half_the_frame(read):
    samples = [perf.sample(ms, 7, SHADE) for ms in range(1000) if ms % 20 >= 10 or ms == 0]
    for window in (None, "0.2:0.6"):
        (row,) = read(work(), *samples, frame_ms=20, window=window).hottest()
        assert row.ms_per_frame == pytest.approx(10, abs=0.05)


@pytest.mark.parametrize("kind", [81, 83])
def test_compressed_records_may_end_anywhere(read, kind):
    packed = zstd.compress(work() + b"".join(perf.sample(ms, 7, SHADE + ms % 7) for ms in range(500)))
    pieces = [packed[at : at + 97] for at in range(0, len(packed), 97)]
    if kind == 83:
        pieces = [len(piece).to_bytes(8, "little") + piece + bytes(-len(piece) % 8) for piece in pieces]
    assert counts(read(*(perf.record(kind, piece) for piece in pieces))) == {SHADE_NAME: (500, 500)}


def test_a_large_file_is_read_as_a_stream(run, write, monkeypatch):
    data = perf.perf_file(work(), *(perf.sample(ms, 7, SHADE) for ms in range(30_000)), build_ids=BUILD_IDS)
    assert run(write(gzip.compress(data), "perf.data.gz"), "--json").json["samples"] == 30_000
    monkeypatch.setattr("aps5conv.base.limits.INPUT_BYTES", 100_000)
    assert run(write(data, "perf.data"), "--json").json["samples"] == 30_000
    monkeypatch.setattr("aps5conv.base.limits.STREAMED_BYTES", 1 << 20)
    assert run("perf.data").failed_with("larger than the limit of 1 MiB")


def test_a_file_that_is_cut_off_is_read_as_far_as_it_is_whole(run, write):
    sample = perf.sample(1, 7, SHADE)
    data = perf.perf_file(sample, sample, sample, build_ids=BUILD_IDS)
    start = data.index(sample)
    for length in range(10, len(data), 5):
        result = run(write(data[:length], "perf.data"), "--json")
        if length < start:
            assert result.failed_with("damaged")
        else:
            assert result.json["samples"] == min(3, (length - start) // len(sample))
            assert "cut off" in result.warnings[0]
    killed = data[:48] + bytes(8) + data[56 : start + 2 * len(sample)] + bytes(300)
    assert run(write(killed, "perf.data"), "--json").json["samples"] == 2


def without_its_size(data):
    """As a killed perf leaves it."""
    return data[:48] + bytes(8) + data[56:]


@pytest.mark.parametrize(
    "first",
    [
        perf.perf_file(perf.sample(1, 7, SHADE)),
        perf.perf_file(perf.sample(1, 7, SHADE), build_ids=BUILD_IDS, features=[20]),
        without_its_size(perf.perf_file(perf.sample(1, 7, SHADE))),
        b"PERFILE2" + (16).to_bytes(8, "little") + perf.record(64, perf.attributes()) + perf.sample(1, 7, SHADE),
    ],
    ids=["plain", "with features", "killed", "piped"],
)
def test_two_recordings_end_to_end_are_refused(run, write, first):
    assert run(write(first, "one.data"), "--json").json["samples"] == 1
    assert run(write(first + first, "two.data")).failed_with("two.data", "several recordings", "a file of its own")


@pytest.mark.parametrize(("second", "is_warned"), [("game", True), ("server", False)])
def test_two_recordings_of_one_program_are_not_silently_one_run(run, write, second, is_warned):
    for file, program in (("one.data", "game"), ("two.data", second)):
        launcher = perf.name(0, 7, "bash", is_exec=True), perf.sample(1, 7, SHADE)
        samples = perf.sample(3, 7, SHADE), perf.sample(4, 7, SHADE)
        write(perf.perf_file(*launcher, perf.name(2, 7, program, is_exec=True), *samples), file)
    warnings = run("one.data", "two.data", "--frame-ms", 16).warnings
    assert any("their milliseconds a frame add up" in warning for warning in warnings) == is_warned


def test_lost_records_are_a_warning(read, said):
    read(work(), perf.sample(1, 7, SHADE), perf.lost(12), perf.lost(3))
    assert "perf lost 15 records" in said[0]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (perf.perf_file(event=perf.attributes(fields=0x2027, flags=1 << 22)), "DWARF"),
        (perf.perf_file(event=perf.attributes(fields=0x827, branches=1 << 11)), "lbr"),
        (perf.perf_file(perf.END_OF_ROUND, features=[18]), "hardware trace"),
        (perf.perf_file(perf.END_OF_ROUND, features=[24]), "--threads"),
        (perf.perf_file(perf.record(22, bytes(16))), "deferred"),
        (b"2ELIFREP" + bytes(200), "big-endian"),
        (b"PERFFILE" + bytes(200), "before perf 3.4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_refused_by_name(run, write, data, words):
    write(data, "perf.data")
    assert run("perf.data").failed_with(words, "perf script -i perf.data > perf.txt")


def test_a_bomb_is_refused(run, write):
    packed = zstd.compress(perf.record(99, bytes(60_000)) * 2000)
    assert run(write(perf.perf_file(perf.record(81, packed)))).failed_with("times its size")


def test_it_is_a_folders_capture_and_is_not_overwritten(run, write):
    for name in ("run/perf.data", "run/perf.data.old"):
        write(perf.perf_file(perf.sample(1, 7, 1)), name)
    assert run("run", "--json").json["samples"] == 1
    assert run(write("a 1\n"), "-o", "run/perf.data").failed_with("will not be overwritten")
    packed = write(gzip.compress(perf.perf_file(perf.sample(1, 7, 1))), "perf.data.gz")
    assert run("in.txt", "-o", packed).failed_with("will not be overwritten")


@given(st.lists(st.tuples(st.integers(104, 600), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_is_an_error_or_a_profile(write, changes):
    records = perf.name(0, 7, "a"), work(), perf.sample(1, 7, SHADE, WARM_UP), perf.fork(2, 8, 7), perf.sample(3, 8, 1)
    data = bytearray(perf.perf_file(*records, build_ids=BUILD_IDS))
    for at, byte in changes:
        data[at] = byte
    try:
        assert aps5conv.load(write(bytes(data)), on_message=lambda *_: None).total <= 3
    except aps5conv.Error as error:
        assert error.__cause__ is None  # noqa: PT017 (The core's own words for a plugin that failed have one.)


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20), st.booleans())))
def test_an_address_space_is_as_a_table_of_every_address(changes):
    space, table = AddressSpace(), {}
    for module, (start, end, is_mapped) in enumerate(changes):
        if is_mapped:
            space.map(Mapping(start, end, module, 100))
        else:
            space.unmap(start, end)
        table |= {at: (module, 100 + at - start) if is_mapped else None for at in range(start, end)}
    for at in range(21):
        found = space.at(at)
        assert (found and (found.module, found.offset + at - found.start)) == table.get(at)


def test_a_fork_and_its_parent_do_not_see_each_others_later_mappings():
    parent = AddressSpace()
    parent.map(Mapping(0, 10, 0))
    child, sibling = parent.copy(), parent.copy()
    parent.map(Mapping(10, 20, 1))
    child.unmap(0, 5)
    grandchild = child.copy()
    child.map(Mapping(20, 30, 2))
    spaces = parent, child, sibling, grandchild
    assert [[at for at in (0, 5, 10, 20) if space.at(at)] for space in spaces] == [[0, 5, 10], [5, 20], [0, 5], [5]]


@pytest.mark.parametrize(("flags", "warnings"), [(0, 1), (1 << 15, 0)], ids=["lost", "dropped by --filter"])
def test_only_samples_that_were_wanted_are_lost(read, said, flags, warnings):
    read(work(), perf.sample(1, 7, SHADE), perf.record(13, (5).to_bytes(24, "little"), flags))
    assert sum("perf lost 5" in text for text in said) == warnings


def test_another_file_is_not_called_big_endian(run, write):
    assert run(write("main;draw 1\n" * 9), "--from", "perf").failed_with("not what perf record writes")


def test_throttling_is_noted(run, write):
    assert "throttled" in run(write(perf.perf_file(perf.sample(1, 7, 1), perf.record(5, bytes(40))))).err


def test_idle_time_is_no_work(run, write):
    for busy_ms in (500, 250):
        samples = [perf.sample(ms, 7, 5) if ms < busy_ms else perf.sample(ms, 0, 9) for ms in range(1000)]
        write(perf.perf_file(*samples), f"{busy_ms}.data")
    run("500.data", "-o", "500.pb.gz")
    for before in ("500.data", "500.pb.gz"):
        assert run("diff", before, "250.data", "--frame-ms", 20, "--fail-above", "1ms").status == 0
        assert [run(before, *busy, "--json").json["samples"] for busy in ([], ["--busy"])] == [1000, 500]


def test_ring_buffers_may_keep_different_stretches(run, write):
    event = perf.attributes(flags=1 << 10 | 1 << 18 | 1 << 27)
    data = write(perf.perf_file(perf.sample(0, 7, 5), perf.sample(2000, 7, 5), event=event), "perf.data")
    assert "--overwrite" in run(data).warnings[0]
    assert run(data, "--window", "1:").warnings == []


def test_code_that_perf_did_not_place_is_pointed_out(run, write):
    assert "100% of the samples lie in no file" in run(write(perf.perf_file(perf.sample(0, 7, 5)), "perf.data")).err


@pytest.mark.parametrize(
    ("chain", "in_kernel", "is_noted"),
    [
        ([SHADE], [], True),
        ([SHADE, 0, 5], [], True),
        ([SHADE], [1 << 63, 5 + (1 << 63)], True),
        ([SHADE, ROOTS[0]], [], False),
        ([SHADE, 5, ROOTS[0], 0], [], False),
        ([5], [], False),
    ],
)
def test_missing_frame_pointers_are_pointed_out(run, write, chain, in_kernel, is_noted):
    samples = [perf.sample(ms, 7, *chain, in_kernel=in_kernel) for ms in range(30)]
    samples += [perf.sample(ms, 7, SHADE, *ROOTS) for ms in range(30, 40)]
    samples += [perf.sample(ms, 0, 9) for ms in range(40, 100)]  # Idle.
    result = run(write(perf.perf_file(work(), libc(), *samples), "perf.data"))
    assert ("75% of the programs' samples have no caller" in result.err) == is_noted


@pytest.mark.parametrize(("shift", "is_named"), [(0, True), (1, False)])
def test_pointers_to_functions_among_the_callers_refute_no_build(read, shift, is_named):
    """Without frame pointers, perf walks into a vtable."""
    starts = {int(row["func_start"], 16) for row in rows_of("libwork.so", LINUX) if row["symbol"] and row["unwind"]}
    samples = [perf.sample(1, 7, SHADE, BASE + start + shift, *ROOTS) for start in sorted(starts)]
    assert len(samples) > 3
    assert (SHADE_NAME in counts(read(work(), libc(), *samples, build_ids={}, unverified=True))) == is_named


@pytest.mark.parametrize(("offset", "is_named"), [(0x100, True), (0x80_0000, False)], ids=["in data", "past the end"])
def test_pointers_to_data_among_the_callers_refute_no_build(read, offset, is_named):
    """The loader first maps all of a library as it does the first segment, which may be code."""
    whole = perf.mapping(0, 7, BASE, 0x100_0000, "/gone/libwork.so")
    samples = [perf.sample(1, 7, SHADE, BASE + offset + 8 * index, *ROOTS) for index in range(5)]
    assert (SHADE_NAME in counts(read(whole, libc(), *samples, build_ids={}, unverified=True))) == is_named


@pytest.mark.parametrize(
    ("beyond", "is_named"),
    [([], True), (ROOTS[:1], True), ([ROOTS[0], 0], True), ([0, ROOTS[0]], True), (ROOTS, False), ([*ROOTS, 0], False)],
)
def test_a_walk_that_lost_its_way_refutes_no_build(read, beyond, is_named):
    """Without frame pointers, perf takes for a caller any number that lies in code."""
    samples = [perf.sample(1, 7, SHADE, SHADE + step, *beyond) for step in range(1, 9)]
    samples += [perf.sample(1, 7, SHADE)] * 50
    assert (SHADE_NAME in counts(read(work(), libc(), *samples, build_ids={}, unverified=True))) == is_named


def test_calls_from_main_refute_a_build_though_libc_has_no_frame_pointers(read, said):
    samples = [perf.sample(1, 7, SHADE, SHADE + step, ROOTS[0]) for step in range(1, 9)]
    assert SHADE_NAME not in counts(read(work(), libc(), *samples, build_ids={}, unverified=True))
    assert "follow no call" in said[0]


def test_a_game_that_began_late_has_fewer_frames_than_the_recording(run, write):
    samples = [perf.sample(ms, 7 if ms < 2000 else 8, 5) for ms in range(0, 4000, 5)]
    command = [write(perf.perf_file(*samples), "perf.data"), "--process", 8, "--frame-ms", 20]
    assert "nothing was sampled from 0.0 s to 2.0 s" in run(*command).warnings[0]
    run(*command[:3], "-o", "one.pb.gz")
    assert run("one.pb.gz", "--frame-ms", 20).warnings == []  # It may be one thread of a game that ran all the time.
    assert run(*command, "--window", "2:").warnings == []


@pytest.mark.parametrize("base", [BASE, 0x5655_5000], ids=["64-bit", "32-bit"])
def test_a_module_that_each_process_loads_elsewhere_is_one_also_without_its_file(run, write, base):
    records = []
    for pid in (1, 2):
        start = base + pid * 0x10_0000
        records += [perf.mapping(pid, pid, start, 0x1000, "/gone/game", 0x1000), perf.sample(pid, pid, start + 0x34)]
    rows = run(write(perf.perf_file(*records), "perf.data"), "--json").json["self"]
    assert [(row["symbol"], row["count"]) for row in rows] == [("game+0x1034", 2)]
