"""A run says the same whatever the table cache holds, and does not repeat its work."""

import json
import os
import pkgutil
import random
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from purepdb import PDB

from aps5conv.api import CacheEntry
from aps5conv.naming import cache
from aps5conv.naming.headers.pdb import identity_of
from aps5conv_plugins.symbols import codeview, inline_cache
from tests.support.corpus import LIBS
from tests.support.toolchains import INNERMOST, PREBUILT, address_of, unpack
from tests.support.viewers import output_of

LARGE = 1 << 20
MSVC_PDB = (LIBS / "msvc style.pdb").read_bytes()
STATIC, STATIC_NAME = 0x1066, "physics::broad_phase"  # In msvc style.dll, where only the PDB names it.
INNER, OUTSIDE_THE_CODE = 0x1018, 0x10  # In codeview.dll. For the second, its PDB is asked for a name.
WITH_DWARF, ELF_INNER, ELF_HIDDEN = PREBUILT / "unstripped.so", 0x1374, 0x1397
needs_llvm = pytest.mark.needs("llvm-symbolizer-19")


def enlarged(path):
    """A file that is large enough for the cache."""
    path.write_bytes(path.read_bytes().ljust(LARGE, b"\0"))
    return path


def with_large_pdb(name):
    module = unpack(name)
    enlarged(module.with_suffix(".pdb"))
    return module


def change(path, old, new):
    """Neither its size nor its time shows it."""
    before = path.stat()
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def module(write):
    enlarged(write(MSVC_PDB, "msvc style.pdb"))
    return Path(shutil.copy(LIBS / "msvc style.dll", "."))


@pytest.fixture
def report(run, write):
    """All that a run says of these addresses, with their lines."""

    def report(module, rvas, *flags):
        capture = write("".join(f"{module.name}+{rva:#x} 1\n" for rva in rvas))
        result = run(capture, "--unverified", "--json", "--top", 0, "--to", "pprof", "-o", "out", *flags)
        assert result.status == 0, result.err
        return result, {path.name: path.read_bytes() for path in Path("out").iterdir()}

    return report


@pytest.fixture
def uncached(report, monkeypatch):
    def uncached(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("APS5CONV_TABLE_CACHE", "off")
            return report(*arguments)

    return uncached


@pytest.fixture
def change_code(monkeypatch):
    """Makes a module's text seem to have changed."""
    text_of = cache._text_of_module

    def change_code(changed):
        monkeypatch.setattr(cache, "_text_of_module", lambda name: b"" if name.endswith(changed) else text_of(name))

    return change_code


@pytest.fixture
def opened(monkeypatch):
    """An item for each time that purepdb opens a PDB."""
    calls, from_bytes = [], PDB.from_bytes
    monkeypatch.setattr(PDB, "from_bytes", lambda data: calls.append(len(data)) or from_bytes(data))
    return calls


@pytest.mark.parametrize("name", ["apart", "codeview", "folded", "video"])
def test_a_pdb_is_read_once_for_any_addresses(report, uncached, opened, table_cache, name):
    module = with_large_pdb(name)
    some, others = range(0x1000, 0x1400, 7), range(0x1001, 0x1400, 3)
    expected = uncached(module, some), uncached(module, others)
    opened.clear()
    assert (report(module, some), report(module, others)) == expected
    assert len(opened) == 1

    (entry,) = table_cache.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole.replace(b"4096", b"4097"))
    assert report(module, some) == expected[0]
    assert (len(opened), entry.read_bytes()) == (2, whole)


def test_a_small_pdb_touches_no_cache(functions_in, table_cache):
    assert functions_in(LIBS / "msvc style.dll", STATIC) == [STATIC_NAME]
    assert not table_cache.exists()


def test_a_changed_pdb_of_the_same_identity_is_read_again(functions_in, module):
    assert functions_in(module, STATIC) == [STATIC_NAME]
    change(module.with_suffix(".pdb"), b"broad_phase", b"other_phase")
    assert functions_in(module, STATIC) == ["physics::other_phase"]


def test_a_cached_pdb_must_still_fit_the_modules_sections(functions_in, module, said):
    assert functions_in(module, STATIC) == [STATIC_NAME]
    header = module.read_bytes().partition(b".text\0\0\0")[2][:8]
    change(module, b".text\0\0\0" + header, b".text\0\0\0" + header[:4] + (0x1010).to_bytes(4, "little"))
    # With sections aligned to 16 bytes the gate has no objection to that address.
    change(module, struct.pack("<II", 0x1000, 0x200), struct.pack("<II", 0x10, 0x200))
    functions_in(module, STATIC)
    assert "the PDB's code sections are not the module's" in "".join(said)


def test_damage_is_reported_on_each_run_that_it_may_affect(report, uncached, write, module, table_cache):
    last = MSVC_PDB.rindex(b"\x10\x11\0\0\0\0") - 2  # The length of the last S_GPROC32 record.
    enlarged(write(MSVC_PDB[:last] + b"\xff\xff" + MSVC_PDB[last + 2 :], "msvc style.pdb"))
    everywhere, intact = range(0x1000, 0x1100), [0x100C]
    damaged = report(module, everywhere)
    assert "the PDB is damaged" in damaged[0].err
    assert table_cache.exists()
    assert report(module, intact) == uncached(module, intact)
    assert report(module, everywhere) == damaged


@pytest.mark.parametrize(
    "fault",
    [{"starts": "ab"}, {"sizes": [1]}, {"local_names": [1, 2]}, {"starts": [4112, 4096]}, {"more": 1}, {}],
    ids=str,
)
def test_a_table_of_the_wrong_shape_is_rebuilt(functions_in, module, monkeypatch, fault):
    names = dict.fromkeys(["public_names", "global_names", "local_names"], ("planted", "planted"))
    table = {"starts": [4096, 4112], "sizes": [99, 99], "parents": [0, 0], "is_whole": True} | names | fault
    write = CacheEntry.write
    with monkeypatch.context() as patch:
        patch.setattr(CacheEntry, "write", lambda entry, value: write(entry, table))
        functions_in(module, STATIC)
    assert functions_in(module, STATIC) == [STATIC_NAME if fault else "planted"]


def test_runs_side_by_side_and_then_one_without_purepdb(spawn, write, module, table_cache):
    arguments = write(f"{module.name}+{STATIC:#x} 1\n"), "--unverified", "--json"
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: spawn(*arguments), range(3)))
    assert {(each.stdout, each.stderr) for each in results} == {(results[0].stdout, results[0].stderr)}
    assert len(list(table_cache.iterdir())) == 1
    later = spawn(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert json.loads(later.stdout)["self"][0]["symbol"] == f"{module.name}!{STATIC_NAME}"
    assert (b"pdb_table" in later.stderr, b"purepdb" in later.stderr) == (True, False)


def test_a_full_disk_changes_nothing(spawn, spawn_on_a_full_disk, write, module, table_cache):
    arguments = write(f"{module.name}+{STATIC:#x} 1\n"), "--unverified"
    full = spawn_on_a_full_disk(*arguments, room=60)
    assert list(table_cache.iterdir()) == []
    usual = spawn(*arguments)
    assert (full.returncode, full.stdout, full.stderr) == (0, usual.stdout, usual.stderr)


def test_the_gate_judges_a_damaged_pdb_as_purepdb_does():
    def verdict(read, data):
        try:
            return tuple(read(data))
        except Exception as failure:
            return str(failure)

    def by_purepdb(data):
        pdb = PDB.from_bytes(data)
        return pdb.info().guid, pdb.dbi.age

    rng, verdicts = random.Random(1), set()
    for _ in range(1500):
        data = bytearray(MSVC_PDB)
        data[rng.randrange(0, len(data), 4096) + rng.randrange(130)] = rng.choice([0, 1, 17, 128, 255])
        found = verdict(identity_of, bytes(data))
        assert found == verdict(by_purepdb, bytes(data))
        verdicts.add(found)
    assert len(verdicts) > 20


@needs_llvm
def test_llvm_is_asked_only_about_new_addresses_however_small_the_module(frames_in, asked):
    assert frames_in(WITH_DWARF, ELF_INNER, inline=True) == [INNERMOST]
    for _ in range(2):
        assert frames_in(WITH_DWARF, ELF_INNER, ELF_HIDDEN, inline=True) == [INNERMOST, [("hidden", 15)]]
    assert asked == [1, 1]


def test_a_pdb_is_opened_only_for_new_addresses(frames_in, opened):
    module = with_large_pdb("codeview")
    for rvas, times in ([INNER], 1), ([INNER], 1), ([INNER, INNER + 1], 2), ([INNER + 1], 2):
        assert frames_in(module, *rvas, inline=True) == [INNERMOST] * len(rvas)
        assert len(opened) == times


@needs_llvm
def test_inlined_frames_are_the_same_from_any_state_of_the_cache(report, uncached, table_cache):
    module = with_large_pdb("codeview")
    some, others = range(0x1000, 0x1100, 3), range(0x1000, 0x1100, 2)
    expected = {each: uncached(module, each, "--inline") for each in (some, others)}
    for addresses in (some, some, others, others):
        assert report(module, addresses, "--inline") == expected[addresses]
    for entry in table_cache.iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"middle", b"muddle"))
    assert report(module, some, "--inline") == expected[some]


@needs_llvm
def test_the_oldest_answers_are_dropped(frames_in, asked, monkeypatch):
    monkeypatch.setattr(inline_cache, "MOST_ADDRESSES", 2)
    for rvas in ([ELF_INNER], [ELF_INNER + 1, ELF_INNER + 2], [ELF_INNER + 1, ELF_INNER + 2], [ELF_INNER]):
        assert frames_in(WITH_DWARF, *rvas, inline=True) == [INNERMOST] * len(rvas)
    assert asked == [1, 2, 1]


def test_a_changed_pdb_gives_its_own_inlined_frames(frames_in):
    module = unpack("codeview")
    assert frames_in(module, INNER, inline=True) == [INNERMOST]
    change(module.with_suffix(".pdb"), b"middle\0", b"centre\0")
    assert frames_in(module, INNER, inline=True)[0][1] == ("centre", 10)


@needs_llvm
def test_a_changed_file_or_program_is_asked_again(frames_in, wrap_llvm):
    module = Path(shutil.copy(WITH_DWARF, "."))
    wrap_llvm('exec {} "$@"')
    assert frames_in(module, ELF_INNER, inline=True) == [INNERMOST]
    change(module, b"middle\0", b"centre\0")
    assert frames_in(module, ELF_INNER, inline=True)[0][1] == ("centre", 10)
    wrap_llvm('{} "$@" | sed s/centre/newer/')
    assert frames_in(module, ELF_INNER, inline=True)[0][1] == ("newer", 10)


@needs_llvm
@pytest.mark.parametrize("changed", ["checked_file", "inline", "inline_cache", "programs", "replies", "symbolizers"])
def test_changed_code_asks_again(frames_in, asked, change_code, changed):
    frames_in(WITH_DWARF, ELF_INNER, inline=True)
    change_code(changed)
    frames_in(WITH_DWARF, ELF_INNER, inline=True)
    assert asked == [1, 1]


@pytest.mark.parametrize(
    "changed", ["pdb_lines", "replies", *(step.name for step in pkgutil.iter_modules(codeview.__path__))]
)
def test_changed_code_reads_a_pdb_again(frames_in, opened, change_code, changed):
    module = with_large_pdb("codeview")
    frames_in(module, INNER, OUTSIDE_THE_CODE, inline=True)
    opened.clear()
    change_code(changed)
    frames_in(module, INNER, OUTSIDE_THE_CODE, inline=True)
    assert len(opened) == (2 if changed == "records" else 1)  # Both the names and the lines come from them.


@needs_llvm
@pytest.mark.parametrize("trouble", ["echo a complaint >&2", "exit 1", "exit 0"])
def test_an_answer_that_came_with_trouble_is_not_kept(report, uncached, wrap_llvm, tmp_path, trouble):
    module, sign = Path(shutil.copy(WITH_DWARF, ".")), tmp_path / "trouble"
    wrap_llvm(f'if [ -e "{sign}" ]; then {trouble}; fi; exec {{}} "$@"')
    report(module, [ELF_INNER], "--inline")
    both = module, [ELF_INNER, ELF_INNER + 1], "--inline"
    sign.touch()
    troubled = uncached(*both)
    assert report(*both) == report(*both) == troubled
    sign.unlink()
    assert report(*both) == uncached(*both) != troubled


@pytest.mark.needs("addr2line")
def test_addr2lines_answers_serve_only_the_same_addresses(frames_in, asked, hide_llvm):
    hide_llvm()
    module = enlarged(Path(shutil.copy(WITH_DWARF, ".")))
    for rvas in ([ELF_INNER], [ELF_INNER], [ELF_INNER, ELF_HIDDEN]):
        assert frames_in(module, *rvas, inline=True)[0] == INNERMOST
    assert asked == [2, 4]  # It gets each address twice.
    change(module, b"middle\0", b"centre\0")
    assert frames_in(module, ELF_INNER, inline=True)[0][1] == ("centre", 10)


@pytest.mark.needs("gcc", "objdump", "llvm-symbolizer-19")
def test_split_dwarf_is_read_on_every_run(frames_in):
    output_of("gcc", "-O1", "-g", "-gsplit-dwarf", "-shared", "-fPIC", PREBUILT / "inlined.c", "-o", "m.so")
    module, address = enlarged(Path("m.so")), address_of("$0x11223344", "m.so")
    assert frames_in(module, address, inline=True) == [INNERMOST]
    change(next(Path().glob("*.dwo")), b"middle\0", b"centre\0")
    assert frames_in(module, address, inline=True)[0][1] == ("centre", 10)
