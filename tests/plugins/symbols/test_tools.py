"""Which llvm-symbolizer is asked, on every system. Scripts stand in for them."""

import os
import sys

import pytest

from tests.support.toolchains import PREBUILT

LLVM = """
import json, sys
if "--version" in sys.argv:
    print("LLVM (http://llvm.org/):\\n  LLVM version {version}.0.1")
else:
    for request in sys.stdin:
        levels = [dict(FunctionName=name, FileName="a.c", Line=1) for name in ["from_{version}", "outer"]]
        print(json.dumps(dict(Symbol=levels)))
"""

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows does this")


@pytest.fixture(autouse=True)
def _two_folders_on_path(monkeypatch, tmp_path):
    folders = [str(tmp_path / "first"), "", str(tmp_path / "gone"), str(tmp_path / "second"), "."]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


@pytest.fixture
def who_answers(frames_in, write_program):
    """Installs a program of each version at its path, and gives the innermost function at an address."""

    def who_answers(paths):
        for version, path in paths.items():
            write_program(LLVM.format(version=version), path)
        (frames,) = frames_in(PREBUILT / "unstripped.so", 0x1374, inline=True)
        return frames[-1][0]

    return who_answers


@pytest.mark.parametrize(
    ("paths", "version"),
    [
        ({19: "second/llvm-symbolizer"}, 19),
        ({19: "first/llvm-symbolizer", 20: "second/llvm-symbolizer"}, 20),
        ({12: "first/llvm-symbolizer", 19: "second/llvm-symbolizer"}, 19),
        ({19: "first/llvm-symbolizer", 41: "second/llvm-symbolizer-41", 20: "first/llvm-symbolizer-20"}, 41),
        ({19: "first/llvm-symbolizer-19", 20: "second/llvm-symbolizer"}, 20),
        ({19: "second/llvm-symbolizer", 20: "first/llvm-symbolizer-20.old", 21: "first/my-llvm-symbolizer"}, 19),
    ],
)
def test_the_newest_is_asked(who_answers, paths, version):
    assert who_answers(paths) == f"from_{version}"


def test_nothing_is_run_from_the_current_folder(who_answers):
    assert who_answers({19: "second/llvm-symbolizer", 20: "llvm-symbolizer", 21: "llvm-symbolizer-21"}) == "from_19"


def test_what_cannot_be_run_is_passed_over(who_answers, write, tmp_path):
    write("", "first/llvm-symbolizer")
    write("", "first/llvm-symbolizer.js")
    (tmp_path / "first/llvm-symbolizer.exe").mkdir()
    (tmp_path / "first/llvm-symbolizer-20").mkdir()
    assert who_answers({19: "second/llvm-symbolizer"}) == "from_19"


def test_one_that_is_too_old_is_not_asked(who_answers, said):
    assert not who_answers({12: "first/llvm-symbolizer", 11: "first/llvm-symbolizer-11"}).startswith("from_")
    assert "llvm-symbolizer 13 or later" in "".join(said)


@on_windows
def test_letter_case_does_not_count(who_answers):
    assert who_answers({19: "first/LLVM-Symbolizer"}) == "from_19"


@on_windows
def test_it_is_found_where_its_installer_puts_it(who_answers):
    assert who_answers({17: "first/llvm-symbolizer", 19: "Program Files/LLVM/bin/llvm-symbolizer"}) == "from_19"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a link to a folder")
def test_one_file_under_two_paths_is_asked_for_its_version_once(who_answers, write_program, tmp_path):
    count = f"import sys\nif '--version' in sys.argv: open({str(tmp_path / 'asked')!r}, 'a').write('x')\n"
    write_program(count + LLVM.format(version=19), "first/llvm-symbolizer")
    (tmp_path / "second").symlink_to("first")
    assert who_answers({}) == "from_19"
    assert (tmp_path / "asked").read_text() == "x"
