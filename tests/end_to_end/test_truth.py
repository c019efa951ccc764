"""Names and totals on the real captures, against the tables that binutils and LLVM gave."""

import json
import os
import re
import shutil

import pytest

from tests.support import viewers
from tests.support.corpus import (
    ADDRESSES,
    EXAMPLES,
    LIBS,
    LINUX,
    OTHER_BUILD,
    PLT_START,
    PLT_STUBS,
    STACKS,
    THREADS,
    assert_named_as_in_truth,
    capture_of_frames,
    early,
    frames_at,
    installed_file,
    key_of,
    rows_of,
    truth,
)

SYSTEM = [row["module"] for row in truth("modules") if row["origin"] != "libs"]


@pytest.mark.parametrize("module", ["libDriver.prx", "host.exe", "msvc style.dll"])
def test_every_frame_has_its_true_name(load, write, module):
    assert_named_as_in_truth(load(write(capture_of_frames(rows_of(module))), libs=LIBS), rows_of(module))


@pytest.mark.parametrize("module", ["host", "libwork.so"])
def test_every_linux_frame_has_its_true_name(load, write, module):
    rows = rows_of(module, LINUX)
    assert_named_as_in_truth(load(write(capture_of_frames(rows, LINUX)), libs=LINUX / "libs"), rows)


@pytest.mark.needs("wine", "x86_64-w64-mingw32-g++")
def test_frames_in_debians_libraries_have_their_true_names(load, write):
    modules = [(module, EXAMPLES) for module in SYSTEM] + [("libc.so.6", LINUX), ("libstdc++.so.6", LINUX)]
    same_builds = [(module, root, path) for module, root in modules if (path := installed_file(module, root))]
    if not same_builds:
        pytest.skip("none of the installed libraries is the build that was sampled")
    for module, root, path in same_builds:
        rows = rows_of(module, root)
        capture = write(capture_of_frames(rows, root), f"{module}.d/in.txt")
        shutil.copy(path, capture.with_name(module))
        assert_named_as_in_truth(load(capture), rows)


def test_a_stripped_dll_gets_exports_or_subs_and_no_wrong_name(load, write):
    rows = rows_of("libStripped.dll")
    found = frames_at(load(write(capture_of_frames(rows)), libs=LIBS))
    exported = {
        "pack_open": "pack_open",
        "pack_crc": "pack_crc",
        "pack_stream": "pack_stream",
        "pack_secret": "ordinal_12",
    }
    assert [found[key_of(row)][0][0].name for row in rows] == [
        exported.get(row["symbol"], f"sub_{row['func_start'][2:]}") for row in rows
    ]


def test_without_its_pdb_an_msvc_dll_has_no_wrong_name_without_a_tilde(load, write):
    shutil.copy(LIBS / "msvc style.dll", ".")
    rows = rows_of("msvc style.dll")
    found = frames_at(load(write(capture_of_frames(rows))))
    kinds = set()
    for row in rows:
        function = found[key_of(row)][0][0]
        kinds.add(function.kind)
        assert function.kind != "named" or function.symbol == row["symbol"]
        assert function.kind != "unnamed" or function.start == int(row["func_start"], 16)
    # Each leaf function lies after the end of an unwind entry, which refutes the export before it.
    assert kinds == {"named", "unnamed", "address"}


def test_full_names_are_those_of_cxxfilt_and_undname(load, write):
    rows = [row for row in rows_of("libDriver.prx") + rows_of("msvc style.dll") if row["symbol"] and not row["aliases"]]
    found = frames_at(load(write(capture_of_frames(rows)), libs=LIBS))
    for row in rows:
        if "lambda" not in row["demangled"]:  # The two demanglers spell these differently.
            assert found[key_of(row)][0][0].name.replace(" ", "") == row["demangled"].replace(" ", "")


@pytest.mark.parametrize("period", ["late", "window"])
@pytest.mark.parametrize("root", [EXAMPLES, LINUX], ids=["windows", "linux"])
@pytest.mark.parametrize("name", ["cpu.collapsed.txt", "cpu.txt"])
def test_totals_equal_the_truth(load, root, period, name):
    capture = root / "late" / name
    profile = load(capture, libs=root / "libs", since=early(capture) if period == "window" else None)
    ours = {row["module"] for row in truth("modules", root) if row["origin"] == "libs"} | {"?"}
    expected = {
        (row["module"], int(row["func_start"] or row["symbol"].rpartition("+")[2], 16)): (
            int(row[f"{period}_self"]),
            int(row[f"{period}_inclusive"]),
        )
        for row in truth("functions", root)
        if row["module"] in ours and int(row[f"{period}_inclusive"])
    }
    found = {}
    for function, own, inclusive in zip(profile.functions, *profile.totals(), strict=True):
        if function.module and function.module.name in ours:
            is_stub = function.module.name == "libwork.so" and function.start in PLT_STUBS
            key = function.module.name, PLT_START if is_stub else function.start
            before = found.get(key, (0, 0))
            found[key] = before[0] + own, before[1] + inclusive
    assert profile.total == sum(int(row[f"{period}_self"]) for row in truth("functions", root))
    if name == "cpu.collapsed.txt":
        assert found == expected
    else:
        assert {key: own for key, (own, _) in found.items()} == {key: own for key, (own, _) in expected.items()}
        assert all(found[key][1] >= inclusive for key, (_, inclusive) in expected.items())


@pytest.mark.parametrize("capture", [STACKS, ADDRESSES, THREADS], ids=lambda path: path.name)
def test_the_other_build_names_nothing(load, said, capture):
    profile = load(capture, libs=OTHER_BUILD, unverified=True)
    assert {function.kind for function in profile.functions if function.module} == {"address"}
    (warning,) = [text for text in said if "libDriver.prx" in text]
    assert "0x68e77864" in warning
    assert f"{1760090000:#x}" in warning  # Its SOURCE_DATE_EPOCH in examples/src/build.sh.


def share_of_true_chains(profile, rows):
    found, rows = frames_at(profile), [row for row in rows if row["inlines"] and row["symbol"]]
    right = 0
    for row in rows:
        chain = [[f.symbol, re.split(r"[\\/]", at.file)[-1], at.line] for f, at in reversed(found[key_of(row)])]
        expected = json.loads(row["inlines"])
        right += chain[:-1] == expected[:-1] and chain[-1][1:] == expected[-1][1:]
    return right / len(rows)


@pytest.mark.needs("llvm-symbolizer-19")
@pytest.mark.parametrize(
    ("module", "root"), [("libDriver.prx", EXAMPLES), ("msvc style.dll", EXAMPLES), ("libwork.so", LINUX)]
)
def test_inline_chains_equal_the_truth(load, write, said, module, root):
    rows = rows_of(module, root)
    assert share_of_true_chains(load(write(capture_of_frames(rows, root)), libs=root / "libs", inline=True), rows) == 1
    assert said == []


@pytest.mark.needs("x86_64-w64-mingw32-addr2line")
def test_addr2line_stands_in_for_llvm(load, write, said, tmp_path, monkeypatch):
    os.symlink(viewers.find("x86_64-w64-mingw32-addr2line"), "addr2line")
    monkeypatch.setenv("PATH", str(tmp_path))
    rows = rows_of("libDriver.prx")
    found = frames_at(load(write(capture_of_frames(rows)), libs=LIBS, inline=True))
    known = [row for row in rows if row["inlines"] and row["symbol"]]
    right = [
        [f.line for _, f in found[key_of(row)]][::-1] == [link[2] for link in json.loads(row["inlines"])]
        for row in known
    ]
    assert sum(right) / len(known) >= 0.99
    assert said == []


def test_inline_without_a_program_says_what_to_install(load, said, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert load(STACKS, libs=LIBS, inline=True).total == 7770
    assert len([text for text in said if "install LLVM" in text]) == 1
