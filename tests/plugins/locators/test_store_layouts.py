"""Stores as Microsoft's tools write them: compressed entries, pointers and two tiers, in folders and on servers."""

import io
import sys
import zipfile
from pathlib import Path

import pytest

from aps5conv.api import Error
from aps5conv_plugins.locators.stores import cache, layout, pointers, unpack
from tests.plugins.locators import cabinets
from tests.plugins.locators.cabinets import PACKED_DLL, PACKED_PDB, cabinet
from tests.plugins.locators.entries import (
    DLL,
    DLL_FOLDER,
    DLL_PATH,
    DRIVER,
    MSVC,
    PDB,
    PDB_FOLDER,
    PDB_PATH,
    PRIVATE,
    Reply,
    any_has,
    files_in,
)
from tests.support.corpus import SMALL

PD_, POINTER = f"{PDB_FOLDER}/msvc style.pd_", f"{PDB_FOLDER}/file.ptr"


def zipped(*contents, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for index, content in enumerate(contents):
            archive.writestr(f"file{index}", content)
    return file.getvalue()


@pytest.fixture
def folder_store(write, tmp_path, monkeypatch):
    def folder_store(entries):
        for path, content in entries.items():
            write(content, f"store/{path}")
        monkeypatch.setenv("_NT_SYMBOL_PATH", f"srv*{tmp_path / 'store'}")

    return folder_store


@pytest.fixture(params=["folder", "server"])
def store(request, folder_store, serve, monkeypatch):
    if request.param == "folder":
        return folder_store
    return lambda entries: monkeypatch.setenv("_NT_SYMBOL_PATH", f"srv*{serve(entries).url}")


def test_compressed_entries_are_unpacked_into_the_cache(store, names, said):
    store({f"{DLL_FOLDER}/msvc style.dl_": PACKED_DLL, PD_: PACKED_PDB})
    assert PRIVATE in names(MSVC)
    assert said == []
    assert files_in("cache") == {DLL_PATH, PDB_PATH}
    assert Path("cache", PDB_PATH).read_bytes() == PDB


ARCHIVES = {
    "mszip": lambda: cabinet(DRIVER),
    "named in a code page": lambda: cabinet(DRIVER).replace(b"file\0", b"f\xfcle\0", 1),
    "stored": lambda: cabinet(DRIVER, cabinets.STORED),
    "signed": lambda: cabinet(DRIVER, flags=cabinets.HAS_RESERVE),
    "zip": lambda: zipped(DRIVER),
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_an_archive_unpacks_up_to_the_limit_and_no_further(kind, monkeypatch):
    monkeypatch.setattr(unpack, "MODULE_BYTES", len(DRIVER))
    assert unpack.unpacked(ARCHIVES[kind]()) == DRIVER
    monkeypatch.setattr(unpack, "MODULE_BYTES", len(DRIVER) - 1)
    with pytest.raises(Error, match="limit"):
        unpack.unpacked(ARCHIVES[kind]())


ON_WINDOWS = pytest.param("expand.exe", marks=pytest.mark.skipif(sys.platform != "win32", reason="is Windows's own"))


@pytest.mark.parametrize("program", [ON_WINDOWS, pytest.param("cabextract", marks=pytest.mark.needs("cabextract"))])
def test_an_lzx_cabinet_is_unpacked_by_the_systems_program(program):
    assert unpack.unpacked(cabinet(PDB, cabinets.LZX)) == PDB


@pytest.mark.needs("cabextract")
def test_an_lzx_cabinet_that_cannot_be_unpacked_says_why(monkeypatch):
    with pytest.raises(Error, match="LZX cabinet is damaged"):
        unpack.unpacked(cabinet(PDB, cabinets.LZX)[:-100])
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Error, match="compressed with LZX; install cabextract"):
        unpack.unpacked(cabinet(PDB, cabinets.LZX))


def test_a_good_lzx_cabinet_is_not_blamed_for_a_lack_of_room(no_temporary_folder):
    with pytest.raises(Error, match="LZX cabinet cannot be copied to a temporary folder"):
        unpack.unpacked(cabinet(PDB, cabinets.LZX))


BAD_ARCHIVES = {
    "one part of a set": cabinet(PDB, flags=cabinets.HAS_NEXT),
    "cabinet is damaged": PACKED_PDB[:-100],
    "is damaged; add": PACKED_PDB[:200] + bytes(8) + PACKED_PDB[208:],
    "SZDD": b"SZDD\x88\xf0\x27\x33",
    "exactly one file": zipped(PDB, PDB),
    "only Deflate": zipped(PDB, method=zipfile.ZIP_BZIP2),
    "ZIP archive is damaged": zipped(PDB)[:-30],
}


@pytest.mark.parametrize("reason", BAD_ARCHIVES)
def test_a_bad_archive_costs_its_own_names_and_a_warning(store, names, said, reason):
    store({DLL_PATH: DLL, PD_: BAD_ARCHIVES[reason]})
    assert PRIVATE not in names(MSVC)
    assert any_has(said, "style.pd_", reason)
    assert PDB_PATH not in files_in("cache")


def test_an_archive_of_another_build_is_not_kept(store, names, said):
    store({f"{DLL_FOLDER}/msvc style.dl_": cabinet(DRIVER)})
    names(MSVC)
    assert any_has(said, "msvc style.dl", "another build")
    assert files_in("cache") == set()


def test_a_damaged_file_in_the_cache_is_unpacked_again_even_offline(folder_store, write, names):
    folder_store({DLL_PATH: DLL, PD_: PACKED_PDB})
    write(PDB[:100], f"cache/{PDB_PATH}")
    assert PRIVATE in names(MSVC, offline=True)


def test_a_store_with_index2_has_two_tiers(store, names, said):
    store({"index2.txt": b"", f"ms/{DLL_PATH}": DLL, f"ms/{PD_}": PACKED_PDB})
    assert PRIVATE in names(MSVC)
    assert said == []


def test_a_cache_with_index2_is_written_read_and_evicted_in_two_tiers(serve, write, names, monkeypatch):
    write(b"", "cache/index2.txt")
    monkeypatch.setattr(cache, "SIZE_CAP", 0)
    server = serve({DLL_PATH: DLL, PDB_PATH: PDB, "libDriver.prx/68E77864271000/libDriver.prx": DRIVER})
    names(SMALL["stacks"], server.url)
    assert files_in("cache") == {"index2.txt", "li/libDriver.prx/68E77864271000/libDriver.prx"}
    monkeypatch.setattr(cache, "SIZE_CAP", len(DLL) + len(PDB))
    names(MSVC, server.url)
    assert files_in("cache") == {"index2.txt", f"ms/{DLL_PATH}", f"ms/{PDB_PATH}"}
    assert PRIVATE in names(MSVC, offline=True)


def test_a_server_that_fails_on_index2_has_one_tier(serve, names, said):
    assert PRIVATE in names(MSVC, serve({"index2.txt": Reply(500), DLL_PATH: DLL, PD_: PACKED_PDB}).url)
    assert said == []


def test_a_tier_cannot_lead_out_of_the_store():
    assert layout.in_two_tiers("..a.dll/1/..a.dll") == "..a.dll/1/..a.dll"


def test_a_folder_may_have_one_name_in_two_cases(folder_store, names):
    folder_store({"msvc style.dll/0/msvc style.dll": b"", DLL_PATH.upper(): DLL, PDB_PATH: PDB})
    assert PRIVATE in names(MSVC)


@pytest.mark.parametrize("text", ["PATH:{}", "{}\r\n", r"PATH:..\..\..\build\msvc style.pdb"])
@pytest.mark.parametrize("name", ["msvc style.pdb", "msvc style.pd_"])
def test_a_pointer_in_a_folder_is_followed(folder_store, write, names, said, text, name):
    build = write(PDB if name.endswith("b") else PACKED_PDB, f"build/{name}").parent
    folder_store({DLL_PATH: DLL, POINTER: text.format(build / "msvc style.pdb")})
    assert PRIVATE in names(MSVC)
    assert said == []


@pytest.mark.parametrize(
    ("text", "reason"), [(b"MSG: Ask the build team", "Ask the build team"), (b"", "no path"), (b"a\0b", "no path")]
)
def test_a_pointer_without_a_path_is_reported(store, names, said, text, reason):
    store({DLL_PATH: DLL, POINTER: text})
    assert PRIVATE not in names(MSVC)
    assert any_has(said, "msvc style.pdb", reason)


def test_a_pointer_to_nothing_is_reported(store, names, said):
    store({DLL_PATH: DLL, POINTER: b"PATH:gone.pdb"})
    assert PRIVATE not in names(MSVC)
    assert any_has(said, "file.ptr", "points to")


@pytest.mark.parametrize(
    "target", [r"\\other\s\a.pdb", "//other/s/a.pdb", r"/\other\s\a", r"\\?\UNC\other\s\a", r"\??\UNC\other\s\a"]
)
@pytest.mark.parametrize("pointer", ["store/file.ptr", r"\\own\store\file.ptr", r"\\?\C:\store\file.ptr"])
def test_a_pointer_in_a_folder_gives_no_path_on_another_host(target, pointer):
    """This function opens nothing."""
    with pytest.raises(Error, match="another host"):
        pointers.target_in_folder(f"PATH:{target}".encode(), Path(pointer))


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has shares")
def test_a_pointer_on_a_share_may_give_a_path_on_the_same_host():
    target = r"\\OWN\builds\a.pdb"
    assert pointers.target_in_folder(target.encode(), Path(r"\\own\store\file.ptr")) == Path(target)


@pytest.mark.parametrize("text", ["PATH:{}/builds/a.pdb", r"PATH:..\..\builds\a.pdb"])
def test_a_servers_pointer_is_followed_on_that_server(serve, names, text):
    server = serve({DLL_PATH: DLL, "builds/a.pdb": PDB})
    server.table[POINTER] = text.format(server.url).encode()
    assert PRIVATE in names(MSVC, server.url)


@pytest.mark.parametrize(
    "text", ["{url}/a.pdb?sig=hush", "//{host}/a.pdb", r"\\{host}\a.pdb", "{file}", "{uri}", "http://127.0.0.1:x/a.pdb"]
)
def test_a_servers_pointer_leads_nowhere_else(serve, write, names, said, text):
    other, file = serve({"a.pdb": PDB}), write(PDB, "build/a.pdb")
    target = text.format(url=other.url, host=other.host, file=file, uri=file.as_uri())
    server = serve({DLL_PATH: DLL, POINTER: f"PATH:{target}".encode()})
    assert PRIVATE not in names(MSVC, server.url)
    assert other.requests == []
    assert any_has(said, "msvc style.pdb", "not followed", "--libs")
    assert not any_has(said, "hush")
