"""Downloads from symbol servers, side by side, into the cache."""

import http.client
import queue
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter
from collections.abc import Iterator, Sequence

from aps5conv.api import MODULE_BYTES, Context, Error, Wanted
from aps5conv_plugins.locators.stores.cache import Cache

SILENCE_SECONDS = 15.0
_SLOWEST_BYTES_A_SECOND = 10_000
_AT_ONCE = 4
_CHUNK = 1 << 18
_NOT_THERE = (403, 404, 410)  # Object stores answer 403 for a file that they lack.


def fetch_all(wanted: Sequence[Wanted], servers: Sequence[str], cache: Cache, dead: set[str], context: Context) -> None:
    """Servers that give no answer are added to `dead`, and those in it are not asked."""
    downloads = _Downloads(servers, cache, dead)
    try:
        for _ in context.track(downloads.run(wanted), "downloading symbols", size=lambda size: size):
            pass
    finally:
        downloads.stop()
    for server in servers:
        if problems := downloads.problems.get(server):
            more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
            context.warn(f"the symbol server {server} failed: {min(problems)}{more}")


class _Downloads:
    """Its threads are daemons that write nothing once stopped, so that Ctrl-C need not wait for a server."""

    def __init__(self, servers: Sequence[str], cache: Cache, dead: set[str]) -> None:
        self.problems: dict[str, list[str]] = {}
        self._servers, self._cache, self._dead = servers, cache, dead
        self._asking: dict[int, tuple[str, str]] = {}
        """By thread, the server and the file that it is waiting for."""
        self._timeouts: Counter[str] = Counter()
        self._progress: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        """The size of each chunk that arrives, and None from each thread that ends."""
        self._writing = threading.Lock()
        self._stopped = False

    def run(self, wanted: Sequence[Wanted]) -> Iterator[int]:
        """Yields the sizes of chunks as they arrive."""
        jobs = list(reversed(wanted))
        running = min(_AT_ONCE, len(jobs))
        for _ in range(running):
            threading.Thread(target=self._work, args=[jobs], daemon=True).start()
        last_sign_of_life = time.monotonic()
        while running:
            try:
                size = self._progress.get(timeout=0.2)  # Windows cannot interrupt a wait without a timeout.
                last_sign_of_life = time.monotonic()
            except queue.Empty:
                size = 0
            # A socket's timeout does not end a server that sends its headers a byte at a time.
            if time.monotonic() - last_sign_of_life > 2 * SILENCE_SECONDS:
                for server, name in list(self._asking.values()):
                    self._dead.add(server)
                    self.problems.setdefault(server, []).append(f"{name}: it timed out")
                return
            if size is None:
                running -= 1
            else:
                yield size

    def stop(self) -> None:
        with self._writing:
            self._stopped = True

    def _work(self, jobs: list[Wanted]) -> None:
        try:
            while not self._stopped:
                with self._writing:
                    if not jobs:
                        return
                    wanted = jobs.pop()
                for server in self._servers:
                    if server not in self._dead and self._fetch(wanted, server):
                        break
        finally:
            self._asking.pop(threading.get_ident(), None)
            self._progress.put(None)

    def _fetch(self, wanted: Wanted, server: str) -> bool:
        assert wanted.store_path
        url = f"{server}/{urllib.parse.quote(wanted.store_path)}"
        if self._cache.missed_lately(url):
            return False
        self._asking[threading.get_ident()] = server, wanted.name
        self._progress.put(0)
        try:
            data = self._get(url)
            if objection := wanted.objection(data):
                raise Error(f"the file that it sent is {objection}")
        except urllib.error.HTTPError as answer:
            answer.close()
            if answer.code in _NOT_THERE:
                self._cache.remember_miss(url)
                return False
            problem = f"it answered {answer.code}"
        except urllib.error.URLError as failure:
            self._dead.add(server)
            problem = f"it cannot be reached: {failure.reason}"
        except TimeoutError:
            self._timeouts[server] += 1
            if self._timeouts[server] >= _AT_ONCE:  # One stalled file does not make a dead server.
                self._dead.add(server)
            problem = "it timed out"
        except (OSError, ValueError, http.client.HTTPException, Error) as failure:
            problem = str(failure) or type(failure).__name__
        else:
            problem = self._store(wanted.store_path, data)
        if problem:
            self.problems.setdefault(server, []).append(f"{wanted.name}: {problem}")
        return not problem

    def _store(self, store_path: str, data: bytes) -> str:
        try:
            with self._writing:
                if not self._stopped:
                    self._cache.store(store_path, data)
        except OSError as failure:
            return f"its file cannot be kept in {self._cache.root} ({failure.strerror}); pass --symbol-cache DIR"
        return ""

    def _get(self, url: str) -> bytes:
        too_large = Error(f"the download is larger than the limit of {MODULE_BYTES >> 20} MiB")
        request = urllib.request.Request(url, headers={"User-Agent": "Microsoft-Symbol-Server/10.0.0.0 aps5conv"})
        began = time.monotonic()
        # Downloads gather on disk, so that several endless ones cannot fill the memory.
        with urllib.request.urlopen(request, timeout=SILENCE_SECONDS) as response, tempfile.TemporaryFile() as body:
            promised = int(response.headers.get("Content-Length") or 0)
            if promised > MODULE_BYTES:
                raise too_large
            while not self._stopped and (chunk := response.read1(_CHUNK)):
                self._progress.put(body.write(chunk))
                if body.tell() > MODULE_BYTES:
                    raise too_large
                if time.monotonic() - began > 2 * SILENCE_SECONDS + body.tell() / _SLOWEST_BYTES_A_SECOND:
                    raise TimeoutError
            if body.tell() < promised:
                raise Error(f"the download was truncated at {body.tell()} of {promised} bytes")
            body.seek(0)
            return body.read()
