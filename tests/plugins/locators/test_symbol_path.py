"""`_NT_SYMBOL_PATH` and `_NT_ALT_SYMBOL_PATH`, by Microsoft's "Symbol Paths" and "Advanced SymSrv Use"."""

import os
import sys
from pathlib import Path

import pytest

from aps5conv_plugins.locators.stores import client
from tests.plugins.locators.cabinets import PACKED_PDB
from tests.plugins.locators.entries import DLL, DLL_PATH, MSVC, PDB, PDB_FOLDER, PDB_PATH, PRIVATE, any_has, files_in


@pytest.mark.parametrize("variable", ["_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH"])
@pytest.mark.parametrize("below", [".", "dll", "symbols/dll", "Symbols/DLL"])
def test_a_plain_folder_is_searched_as_dbghelp_does(write, names, monkeypatch, variable, below):
    write(DLL, f"plain/{below}/msvc style.dll")
    write(PDB, f"other/{below}/msvc style.pdb")
    monkeypatch.setenv(variable, "plain;other")
    assert PRIVATE in names(MSVC, symbol_cache=None)


@pytest.mark.parametrize("setting", ["srv*A*{0};srv*B*{1}", "cache*A;srv*{0};cache*B;srv*{1}"])
def test_each_server_fills_its_own_cache(serve, names, monkeypatch, setting):
    monkeypatch.setenv("_NT_SYMBOL_PATH", setting.format(serve({DLL_PATH: DLL}).url, serve({PDB_PATH: PDB}).url))
    assert PRIVATE in names(MSVC, symbol_cache=None)
    assert (files_in("A"), files_in("B")) == ({DLL_PATH}, {PDB_PATH})
    assert PRIVATE in names(MSVC, symbol_cache=None, offline=True)


def test_the_flag_overrides_every_cache(serve, names, monkeypatch):
    monkeypatch.setenv("_NT_SYMBOL_PATH", f"srv*A*{serve({DLL_PATH: DLL, PDB_PATH: PDB}).url}")
    assert PRIVATE in names(MSVC, symbol_cache="chosen")
    assert (files_in("A"), files_in("chosen")) == (set(), {DLL_PATH, PDB_PATH})


def test_a_store_in_a_folder_is_unpacked_into_its_cache_and_left_as_it_is(write, names, monkeypatch):
    entries = {DLL_PATH: DLL, f"{PDB_FOLDER}/msvc style.pd_": PACKED_PDB}
    for path, content in entries.items():
        write(content, f"store/{path}")
    monkeypatch.setenv("_NT_SYMBOL_PATH", "srv*A*store")
    assert PRIVATE in names(MSVC, symbol_cache=None)
    assert (files_in("A"), files_in("store")) == ({PDB_PATH}, set(entries))


def test_a_cache_that_cannot_be_written_costs_no_names_and_leaves_nothing(serve, write, spawn, tmp_path):
    write("a file, where the folder would be", "cache")
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    server = serve({DLL_PATH: DLL, PDB_PATH: PDB})
    flags = ["--symbol-server", server.url, "--symbol-cache", "cache", "--no-system-dlls", "--strict"]
    result = spawn(write(MSVC), *flags, env={**os.environ, "TMPDIR": str(temporary)})
    assert result.returncode == 0
    assert PRIVATE in result.stdout.decode()
    assert "the symbol cache cache cannot be written" in result.stderr.decode()
    assert list(temporary.iterdir()) == []


def test_a_download_needs_no_temporary_folder(serve, names, no_temporary_folder):
    server = serve({DLL_PATH: DLL, PDB_PATH: PDB})
    assert PRIVATE in names(MSVC, symbol_servers=[server.url])


def test_a_large_download_gathers_in_a_temporary_file(serve, names, monkeypatch, no_temporary_folder):
    monkeypatch.setattr(client, "MOST_BYTES_IN_MEMORY", 1000)
    server = serve({DLL_PATH: DLL, PDB_PATH: PDB})
    assert PRIVATE not in names(MSVC, symbol_servers=[server.url])
    no_temporary_folder.mkdir()
    assert PRIVATE in names(MSVC, symbol_servers=[server.url])


@pytest.mark.skipif(sys.platform == "win32", reason="it is a real folder there")
def test_a_windows_cache_elsewhere_gives_way_to_the_default(serve, names, said, notes, monkeypatch):
    monkeypatch.setenv("_NT_SYMBOL_PATH", rf"srv*C:\Symbols*{serve({DLL_PATH: DLL, PDB_PATH: PDB}).url}")
    assert PRIVATE in names(MSVC, symbol_cache=None)
    assert {path.name for path in Path().iterdir()} == {"in.txt", "default cache"}
    assert files_in("default cache/symbols") == {DLL_PATH, PDB_PATH}
    assert any_has(notes, r"C:\Symbols", "default cache")
    assert said == []


@pytest.mark.parametrize("variable", ["_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH"])
def test_whoever_has_a_server_is_not_told_to_name_one(names, serve, said, monkeypatch, variable):
    monkeypatch.setenv(variable, f"srv*{serve({}).url}")
    names(MSVC)
    assert any_has(said, "not found")
    assert not any_has(said, "--symbol-server")
