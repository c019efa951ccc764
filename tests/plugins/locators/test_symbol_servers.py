"""Symbol stores and the cache, against a server on loopback that misbehaves on demand."""

import contextlib
import os
import socket
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from aps5conv_plugins.locators.stores import cache, servers
from aps5conv_plugins.locators.stores.client import Client
from tests.plugins.locators.entries import (
    DLL,
    DLL_PATH,
    DRIVER,
    DRIVER_PATH,
    MSVC,
    PDB,
    PDB_PATH,
    PRIVATE,
    any_has,
    files_in,
)
from tests.support import images
from tests.support.corpus import BLIT, LIBS, OTHER_BUILD, SMALL, SMALL_COUNTS, counts

FILES = {DRIVER_PATH: DRIVER, DLL_PATH: DLL, PDB_PATH: PDB}


class Handler(BaseHTTPRequestHandler):
    """The first part of the path says how to behave."""

    def do_GET(self):
        _, mood, path = urllib.parse.unquote(self.path).split("/", 2)
        self.server.requests.append(path)
        body = FILES.get(path)
        if mood == "together":
            self.server.barrier.wait(20)
        if mood == "stall":
            self.server.closing.wait(20)
        elif mood == "drip":
            with contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
                while not self.server.closing.wait(0.02):
                    self.wfile.write(b"x")
        elif mood == "redirect":
            self.answer(302, Location=f"/good/{urllib.parse.quote(path)}")
        elif mood in ("404", "500") or body is None:
            self.answer(500 if mood == "500" else 404)
        else:
            body = (OTHER_BUILD / "libDriver.prx").read_bytes() if mood == "wrong" else body
            self.answer(
                200, **{} if mood == "silent-cut" else {"Content-Length": 1 << 40 if mood == "huge" else len(body)}
            )
            self.wfile.write(body[: 5000 if mood in ("truncate", "silent-cut", "huge") else None])

    def answer(self, code, **headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.closing, server.barrier = [], threading.Event(), threading.Barrier(2)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def fetch(load, write, server):
    def fetch(capture, *moods, **options):
        urls = [f"{server.url}/{mood}" for mood in moods]
        return counts(load(write(capture), symbol_servers=urls, symbol_cache="cache", **options))

    return fetch


@pytest.mark.parametrize("mood", ["good", "redirect"])
def test_a_dll_and_then_its_pdb_are_fetched_once(fetch, server, said, mood):
    assert PRIVATE in fetch(MSVC, mood)
    assert files_in("cache") == {DLL_PATH, PDB_PATH}
    server.requests.clear()
    assert PRIVATE in fetch(MSVC, mood)
    assert PRIVATE in fetch(MSVC, offline=True)
    assert server.requests == said == []


def test_a_stripped_pdb_beside_the_module_gives_way_to_a_servers_full_one(load, write, server):
    write(DLL, "msvc style.dll")
    write(images.marked_as_stripped(PDB), "msvc style.pdb")
    (report,) = load(write(MSVC), symbol_servers=f"{server.url}/good", symbol_cache="cache").reports.values()
    assert report.pdb_path.read_bytes() == PDB
    assert server.requests == [PDB_PATH]


def test_a_stripped_pdb_in_the_cache_is_not_fetched_again(fetch, write, server):
    write(DLL, "msvc style.dll")
    write(images.marked_as_stripped(PDB), f"cache/{PDB_PATH}")
    assert PRIVATE in fetch(MSVC, "good")
    assert server.requests == []


def test_downloads_run_side_by_side(fetch, write):
    write(FILES[PDB_PATH], "msvc style.pdb")
    assert {BLIT, PRIVATE} <= fetch(SMALL["stacks"] + MSVC, "together").keys()


@pytest.mark.parametrize(
    ("mood", "reason"),
    [
        ("stall", "timed out"),
        ("drip", "timed out"),
        ("truncate", "truncated"),
        ("silent-cut", "damaged"),
        ("500", "500"),
        ("wrong", "another build"),
        ("huge", "limit"),
    ],
)
def test_a_bad_answer_costs_a_warning_and_is_neither_kept_nor_remembered(fetch, said, monkeypatch, mood, reason):
    monkeypatch.setattr(servers, "SILENCE_SECONDS", 0.2 if reason == "timed out" else 15)
    assert BLIT not in fetch(SMALL["stacks"], mood)
    assert reason in said[0]
    assert list(Path().glob("cache/**/*")) == []
    monkeypatch.setattr(servers, "SILENCE_SECONDS", 15)
    assert fetch(SMALL["stacks"], *[mood] * (reason != "timed out"), "good") == SMALL_COUNTS


def test_a_server_that_never_ends_its_answer_does_not_keep_the_next_from_being_asked(fetch, said, monkeypatch):
    def impatient_with_the_first(address, silence_seconds, *others):
        monkeypatch.setattr(servers, "SILENCE_SECONDS", 0.2 if "/drip" in address.shown else 15)
        return Client(address, 15, *others)

    monkeypatch.setattr(servers, "Client", impatient_with_the_first)
    assert fetch(SMALL["stacks"], "drip", "good") == SMALL_COUNTS
    (warning,) = said
    assert ("/drip" in warning, "timed out" in warning) == (True, True)


def test_the_time_to_unpack_is_not_the_servers_silence(names, serve, said, monkeypatch):
    now = time.monotonic
    lost_seconds = []

    def slowly(data):
        time.sleep(0.3)  # The watch looks five times a second.
        lost_seconds.append(3 * servers.SILENCE_SECONDS)
        time.sleep(0.3)
        return data

    monkeypatch.setattr(servers, "time", SimpleNamespace(monotonic=lambda: now() + sum(lost_seconds)))
    monkeypatch.setattr(servers, "unpacked", slowly)
    assert (names(SMALL["stacks"], serve(FILES).url), said) == (SMALL_COUNTS, [])


def test_a_dead_server_costs_one_warning(load, write, said):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        write(DLL, "msvc style.dll")
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        assert load(write(SMALL["stacks"] + MSVC), symbol_servers=url, symbol_cache="cache").total == 11
    assert len([text for text in said if url in text]) == 1


def test_a_miss_is_remembered_for_a_day(fetch, server):
    fetch(SMALL["stacks"], "404")
    one_search = list(server.requests)
    assert one_search.count(DRIVER_PATH) == 1
    fetch(SMALL["stacks"], "404")
    assert server.requests == one_search
    (miss,) = Path("cache/.aps5conv/misses").iterdir()
    os.utime(miss, (0, miss.stat().st_mtime - 25 * 3600))
    fetch(SMALL["stacks"], "404")
    assert server.requests == one_search * 2


def test_nothing_is_fetched_offline_or_for_a_module_at_hand(fetch, server):
    assert BLIT not in fetch(SMALL["stacks"], "good", offline=True)
    assert fetch(SMALL["stacks"], "good", libs=LIBS) == SMALL_COUNTS
    assert server.requests == []


def test_a_damaged_file_in_the_cache_is_fetched_again(fetch, write):
    write(FILES[DRIVER_PATH][:9000], f"cache/{DRIVER_PATH}")
    assert fetch(SMALL["stacks"], "good") == SMALL_COUNTS


@pytest.mark.parametrize("name", ["../../x.dll", "..\\x.dll", "/x.dll", "C:x.dll", "..", "nul.dll", "x.dll."])
def test_a_name_cannot_reach_outside_the_cache(fetch, server, tmp_path, name):
    fetch(SMALL["stacks"].replace("libDriver.prx", name), "good")
    assert server.requests == []
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]


def test_eviction_takes_only_our_least_recently_used_files(fetch, write, monkeypatch):
    theirs = write(bytes(500_000), "cache/other.pdb/AB1/other.pdb")
    fetch(SMALL["stacks"], "good")
    monkeypatch.setattr(cache, "SIZE_CAP", 100_000)
    fetch(MSVC, "good")
    assert files_in("cache") == {DLL_PATH, PDB_PATH, "other.pdb/AB1/other.pdb"}
    assert theirs.stat().st_size == 500_000


@pytest.mark.parametrize(
    "setting", ["srv*{folder}*{url}", "cache*{folder};SRV*{url}", "symsrv*symsrv.dll*{folder}*{url}"]
)
def test_nt_symbol_path_names_a_server_and_a_cache(load, write, server, tmp_path, monkeypatch, setting):
    monkeypatch.setenv("_NT_SYMBOL_PATH", setting.format(folder=tmp_path / "cache", url=f"{server.url}/good"))
    assert PRIVATE in counts(load(write(MSVC)))
    assert files_in("cache") == {DLL_PATH, PDB_PATH}


def test_a_pdb_is_found_in_a_local_store_or_in_libs(load, write, tmp_path, monkeypatch):
    write(DLL, "msvc style.dll")
    write(FILES[PDB_PATH], f"store/{PDB_PATH.lower()}")
    assert PRIVATE in counts(load(write(MSVC), libs="store"))
    monkeypatch.setenv("_NT_SYMBOL_PATH", f"missing;{tmp_path / 'store'}")
    assert PRIVATE in counts(load(write(MSVC), symbol_cache="cache"))


def test_a_doubted_module_that_has_its_timestamp_is_not_fetched_again(names, serve, write, notes):
    image = images.pe_file([(".text", 0x1000, 0x1000, b"\x90" * 64, images.CODE)], timestamp=7)
    write(image, "m.dll")
    stacks = "".join(f"m.dll+{rva:#x};m.dll+0x1000 1\n" for rva in (0x1010, 0x1020, 0x1030))
    server = serve({})
    names(images.record_for("m.dll", image) + stacks, server.url)
    assert (any_has(notes, "follow no call"), server.requests) == (True, [])
