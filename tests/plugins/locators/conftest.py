"""Servers on loopback that answer from a table, and a run that keeps its notes."""

import threading
import urllib.parse
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import aps5conv
from tests.plugins.locators.entries import Reply, Request
from tests.support.corpus import counts


class TableHandler(BaseHTTPRequestHandler):
    """`server.table` gives each path its bytes, its Reply, or a list of those to use up. It heeds letter case."""

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        path = urllib.parse.unquote(url.path).removeprefix("/")
        self.server.requests.append(Request(path, url.query, self.headers))
        reply = self.server.table.get(path, self.server.otherwise)
        if isinstance(reply, list):
            reply = reply.pop(0)
        if isinstance(reply, bytes):
            reply = Reply(200, body=reply)
        self.send_response(reply.status)
        for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def _no_other_cache(monkeypatch, tmp_path):
    # Windows takes no notice of XDG_CACHE_HOME.
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *arguments, **options: tmp_path / "default cache")


@pytest.fixture
def serve():
    with ExitStack() as servers:

        def serve(table, otherwise=404):
            server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), TableHandler))
            server.table, server.requests = table, []
            server.otherwise = Reply(otherwise) if isinstance(otherwise, int) else otherwise
            server.host = f"127.0.0.1:{server.server_port}"
            server.url = f"http://{server.host}"
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            servers.callback(server.shutdown)
            return server

        yield serve


@pytest.fixture
def notes():
    return []


@pytest.fixture
def names(write, said, notes):
    """The counts by name of a capture. Warnings go to `said` and notes to `notes`."""

    def on_message(level, text):
        (said if level == "warning" else notes).append(text)

    def names(capture, *urls, **options):
        options = {"system_dlls": False, "symbol_cache": "cache", "symbol_servers": urls} | options
        return counts(aps5conv.load(write(capture), on_message=on_message, **options))

    return names
