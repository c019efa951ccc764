"""What real servers answer: encodings, refusals, other letter cases and requests to wait."""

import gzip

import pytest

from aps5conv_plugins.locators.stores import client, remote
from tests.plugins.locators.entries import (
    DLL,
    DLL_PATH,
    DRIVER,
    DRIVER_PATH,
    MSVC,
    PDB,
    PDB_PATH,
    PRIVATE,
    Reply,
    any_has,
    files_in,
)
from tests.support.corpus import BLIT, SMALL, SMALL_COUNTS

SIXTY_MODULES = "".join(f"# module m{n}.dll 0x5000 0x68e7792c\nm{n}.dll+0x1066 1\n" for n in range(60))


@pytest.mark.parametrize("encoding", ["gzip", "X-Gzip", "", "identity"])
def test_gzip_is_offered_and_decoded(serve, names, encoding):
    body = gzip.compress(DRIVER) if "zip" in encoding else DRIVER
    server = serve({DRIVER_PATH: Reply(200, {"Content-Encoding": encoding}, body)})
    assert names(SMALL["stacks"], server.url) == SMALL_COUNTS
    (request,) = server.requests
    assert request.headers["Accept-Encoding"] == "gzip"


@pytest.mark.parametrize(("encoding", "reason"), [("gzip", "damaged or truncated"), ("br", "Content-Encoding br")])
def test_a_body_that_cannot_be_decoded_costs_a_warning(serve, names, said, encoding, reason):
    server = serve({DRIVER_PATH: Reply(200, {"Content-Encoding": encoding}, gzip.compress(DRIVER)[:-100])})
    assert BLIT not in names(SMALL["stacks"], server.url)
    assert any_has(said, "libDriver.prx", reason)


def test_gzip_is_decoded_only_within_the_limit(serve, names, said, monkeypatch):
    monkeypatch.setattr(remote, "MODULE_BYTES", len(DRIVER) - 1)
    server = serve({DRIVER_PATH: Reply(200, {"Content-Encoding": "gzip"}, gzip.compress(DRIVER))})
    assert BLIT not in names(SMALL["stacks"], server.url)
    assert any_has(said, "libDriver.prx", "limit")


def test_a_403_is_reported_and_the_next_run_asks_again(serve, names, notes):
    server = serve({}, otherwise=403)
    assert BLIT not in names(SMALL["stacks"], server.url)
    assert any_has(notes, server.url, "403 for libDriver.prx", "token")
    server.table[DRIVER_PATH] = DRIVER
    assert names(SMALL["stacks"], server.url) == SMALL_COUNTS


def test_a_403_for_one_spelling_does_not_end_the_search(serve, names):
    assert names(SMALL["stacks"], serve({DRIVER_PATH.lower(): DRIVER}, otherwise=403).url) == SMALL_COUNTS


@pytest.mark.parametrize("command", [[], ["doctor"]], ids=["run", "doctor"])
def test_each_servers_answer_is_told_and_so_is_a_remembered_miss(serve, write, run, command):
    lacking, refusing = serve({}), serve({}, otherwise=403)
    flags = ["--symbol-server", lacking.url, "--symbol-server", refusing.url, "--symbol-cache", "cache"]
    first, second = (run(*command, write(SMALL["stacks"]), *flags).err for _ in range(2))
    assert f"{lacking.url} answered 404 for libDriver.prx" in first
    assert f"{lacking.url} was not asked for libDriver.prx" in second
    assert f"{refusing.url} answered 403 for libDriver.prx" in first
    assert f"{refusing.url} answered 403 for libDriver.prx" in second


def test_a_miss_is_no_news_when_another_server_has_the_file(serve, names, said, notes):
    assert names(SMALL["stacks"], serve({}).url, serve({DRIVER_PATH: DRIVER}).url) == SMALL_COUNTS
    assert said == []
    assert not any_has(notes, "symbol server")


@pytest.mark.parametrize("dll_path", [DLL_PATH, DLL_PATH.lower()])
def test_a_name_in_capitals_is_tried_in_lower_case(serve, names, dll_path):
    """By SSQP's key conventions a name is in lower case, and so is a PDB's key, but not a module's timestamp."""
    server = serve({dll_path: DLL, PDB_PATH.lower(): PDB})
    found = names(MSVC.replace("msvc style.dll", "MSVC STYLE.DLL"), server.url)
    assert [name.lower() for name in found] == [PRIVATE]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("wait", ["0", "Fri, 31 Dec 1999 23:59:59 GMT", "soon"])
def test_a_busy_server_is_asked_once_more(serve, names, said, monkeypatch, status, wait):
    monkeypatch.setattr(client, "_USUAL_PAUSE_SECONDS", 0)
    server = serve({DRIVER_PATH: [Reply(status, {"Retry-After": wait}), DRIVER]})
    assert names(SMALL["stacks"], server.url) == SMALL_COUNTS
    assert said == []


@pytest.mark.parametrize(
    ("reply", "requests_a_thread"),
    [
        (Reply(429, {"Retry-After": "3600"}), 1),
        (Reply(503, {"Retry-After": "Fri, 31 Dec 2999 23:59:59 GMT"}), 1),
        (Reply(503, {"Retry-After": "0"}), 2),
        (Reply(401), 1),
    ],
)
def test_a_server_that_turns_us_away_is_left_alone(serve, names, said, reply, requests_a_thread):
    server = serve({}, otherwise=reply)
    names(SIXTY_MODULES, server.url)
    assert len(server.requests) <= 4 * requests_a_thread
    (warning,) = (text for text in said if server.url in text)
    assert f"answered {reply.status}" in warning
    assert files_in("cache") == set()
