"""`--open`: shows a file in its viewer."""

import secrets
import subprocess
import threading
import time
import urllib.parse
import webbrowser
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from aps5conv.api import Context, Error
from aps5conv_plugins.other_programs import check_arguments, find_programs, folders_on_path

WAIT_SECONDS = 300.0


def open_in_browser(path: Path, context: Context) -> None:
    if not webbrowser.open(path.resolve().as_uri()):
        raise Error("no browser could be started", "open the file in one yourself")


def open_in_speedscope(path: Path, context: Context) -> None:
    _serve_to("https://www.speedscope.app/#profileURL=", path, context)


def open_in_firefox_profiler(path: Path, context: Context) -> None:
    _serve_to("https://profiler.firefox.com/from-url/", path, context)


def open_in_pprof(path: Path, context: Context) -> None:
    if pprof := find_programs("pprof", folders_on_path()):
        command = [pprof[0].path]
    elif go := find_programs("go", folders_on_path()):
        command = [go[0].path, "tool", "pprof"]
    else:
        raise Error("pprof is not installed", "install Go, which includes it, or use --to flamegraph")
    command += ["-http=127.0.0.1:", str(path.resolve())]
    check_arguments(command)
    context.note("pprof is serving the profile; Ctrl-C stops it")
    with suppress(KeyboardInterrupt):
        if status := subprocess.run(command).returncode:
            raise Error(f"pprof exited with status {status}")


def _serve_to(viewer: str, path: Path, context: Context) -> None:
    """Let a hosted viewer's page fetch this one file from this machine, and stop when it has."""
    # The name matters: speedscope picks its reader by it.
    secret = f"/{secrets.token_urlsafe(24)}/{urllib.parse.quote(path.name, errors='replace')}"
    data, fetched = path.read_bytes(), threading.Event()

    class OneFile(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            if self._answer(len(data)):
                with suppress(OSError):
                    self.wfile.write(data)
                    fetched.set()

        def do_OPTIONS(self) -> None:
            self._answer(0)

        def _answer(self, length: int) -> bool:
            if self.path != secret:
                self.send_error(HTTPStatus.NOT_FOUND)
                return False
            self.send_response(HTTPStatus.OK)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Access-Control-Allow-Private-Network", "true")
            self.send_header("Content-Type", "application/octet-stream")
            self.send_header("Content-Length", str(length))
            self.end_headers()
            return True

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), OneFile) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            url = viewer + urllib.parse.quote(f"http://127.0.0.1:{server.server_port}{secret}", safe="")
            context.note(f"waiting for a browser to load {url}")
            webbrowser.open(url)
            deadline = time.monotonic() + WAIT_SECONDS
            while not fetched.wait(0.2):  # Windows cannot interrupt one long wait.
                if time.monotonic() > deadline:
                    raise Error("the viewer did not fetch it", "drop the file on the viewer's page instead")
        finally:
            server.shutdown()
