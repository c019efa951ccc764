"""A login or a signed query reaches its own server, and nothing else."""

from pathlib import Path

import pytest

from tests.plugins.locators.entries import DRIVER, DRIVER_PATH, Reply, any_has
from tests.support.corpus import SMALL, SMALL_COUNTS

LOGIN, BASIC = "Aladdin:open%20sesame", "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="  # The example in RFC 7617
QUERY = "sv=1&sig=sesame%2B%3D"


def secret_url(server):
    return f"http://{LOGIN}@{server.host}/?{QUERY}"


def test_the_login_and_the_query_reach_the_server_through_its_own_redirect(serve, names):
    server = serve({DRIVER_PATH: Reply(302, {"Location": "/moved"}), "moved": DRIVER})
    assert names(SMALL["stacks"], secret_url(server)) == SMALL_COUNTS
    assert [(request.query, request.headers["Authorization"]) for request in server.requests] == [(QUERY, BASIC)] * 2


@pytest.mark.parametrize(
    ("in_the_redirect", "received"), [("", ""), (f"{QUERY}&a=b", "a=b"), ("sv=1&sig=its-own", "sv=1&sig=its-own")]
)
def test_neither_follows_a_redirect_to_another_host(serve, names, in_the_redirect, received):
    other = serve({"blob": DRIVER})
    server = serve({DRIVER_PATH: Reply(302, {"Location": f"{other.url}/blob?{in_the_redirect}"})})
    assert names(SMALL["stacks"], secret_url(server)) == SMALL_COUNTS
    (request,) = other.requests
    assert (request.query, request.headers["Authorization"]) == (received, None)


@pytest.mark.parametrize(
    "reply",
    [
        *map(Reply, (401, 403, 404, 500)),
        Reply(200, body=b"MSCF"),
        Reply(302, {"Location": f"/again?{QUERY}"}),
        Reply(302, {"Location": f"http://127.0.0.1:sesame/?{QUERY}"}),
    ],
)
@pytest.mark.parametrize("command", [[], ["doctor"], ["doctor", "--json"]], ids=["run", "doctor", "json"])
def test_neither_is_printed(serve, write, run, command, reply):
    server = serve({}, otherwise=reply)
    result = run(*command, write(SMALL["stacks"]), "--symbol-server", secret_url(server), "--symbol-cache", "cache")
    assert f"the symbol server {server.url} " in result.err
    assert "sesame" not in result.out + result.err


def test_neither_is_stored(serve, names):
    names(SMALL["stacks"], secret_url(serve({})), secret_url(serve({DRIVER_PATH: DRIVER})))
    for path in Path("cache").rglob("*"):
        assert "sesame" not in path.name
        assert path.is_dir() or b"sesame" not in path.read_bytes()


def test_a_miss_without_a_login_does_not_stop_a_request_with_one(serve, names):
    server = serve({})
    names(SMALL["stacks"], server.url)
    server.table[DRIVER_PATH] = DRIVER
    assert names(SMALL["stacks"], secret_url(server)) == SMALL_COUNTS


@pytest.mark.parametrize(
    "login", ["127.0.0.1:sesame/x", "127.0.0.1:{port}/sesame", "127.0.0.1:{port}#sesame", "[sesame"]
)
def test_a_malformed_url_is_neither_printed_nor_asked(serve, names, said, notes, login):
    server = serve({})
    names(SMALL["stacks"], f"http://{login.format(port=server.server_port)}@{server.host}/")
    assert any_has(said, "malformed", "percent-encode")
    assert not any_has(said + notes, "sesame")
    assert server.requests == []


@pytest.mark.parametrize("url", ["htps://user:sesame@127.0.0.1/", "127.0.0.1/symbols?sig=sesame"])
def test_a_url_of_another_kind_is_refused_without_its_secret(write, run, url):
    result = run(write(SMALL["stacks"]), "--symbol-server", url)
    assert "not an http or https URL" in result.err
    assert "sesame" not in result.err
