"""Downloads from symbol servers, side by side, each into its server's cache."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from aps5conv.api import Context, Error, Wanted
from aps5conv_plugins.locators.stores.address import Address
from aps5conv_plugins.locators.stores.answers import Answers
from aps5conv_plugins.locators.stores.cache import Cache
from aps5conv_plugins.locators.stores.client import Client, UnusableServerError
from aps5conv_plugins.locators.stores.debuginfod import Debuginfod
from aps5conv_plugins.locators.stores.keeper import Keeper
from aps5conv_plugins.locators.stores.remote import FORBIDDEN, NotThereError, RemoteStore
from aps5conv_plugins.locators.stores.symbol_path import Server
from aps5conv_plugins.locators.stores.unpack import unpacked

SILENCE_SECONDS = 15.0
_AT_ONCE = 4


def fetch_all(
    wanted: Sequence[Wanted], servers: Sequence[Server], keeper: Keeper, given_up: set[Address], context: Context
) -> None:
    """Servers that are of no use are added to `given_up`, and those in it are not asked."""
    downloads = _Downloads(servers, keeper, given_up)
    try:
        for _ in context.track(downloads.run(wanted), "downloading symbols", size=lambda size: size):
            pass
    finally:
        downloads.stop()
    for server in servers:
        downloads.answers[server].tell(server, downloads.fetched, context)
        Cache(server.cache).forget_old_misses()


class _Downloads:
    """Its threads are daemons that write nothing once stopped, so that Ctrl-C need not wait for a server."""

    def __init__(self, servers: Sequence[Server], keeper: Keeper, given_up: set[Address]) -> None:
        self.answers = {server: Answers() for server in servers}
        self.fetched: set[Wanted] = set()
        self._keeper, self._given_up = keeper, given_up
        self._asking: dict[int, tuple[Server, str]] = {}
        """By thread, the server and the file that it is waiting for."""
        self._timeouts: Counter[Server] = Counter()
        self._progress: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        """The size of each chunk that arrives, and None from each thread that ends."""
        self._writing = threading.Lock()
        self._stopped = threading.Event()
        self._stores: dict[Server, RemoteStore | Debuginfod] = {}
        for server in servers:
            client = Client(server.address, SILENCE_SECONDS, self._progress.put, self._stopped)
            self._stores[server] = Debuginfod(client) if server.is_debuginfod else RemoteStore(client)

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
                if not self._asking:  # Unpacking a large file takes a while too.
                    last_sign_of_life = time.monotonic()
            # A socket's timeout does not end a server that sends its headers a byte at a time.
            if time.monotonic() - last_sign_of_life > 2 * SILENCE_SECONDS:
                for server, name in list(self._asking.values()):
                    self._given_up.add(server.address)
                    self.answers[server].problems.append(f"{name}: it timed out")
                return
            if size is None:
                running -= 1
            else:
                yield size

    def stop(self) -> None:
        with self._writing:
            self._stopped.set()

    def _work(self, jobs: list[Wanted]) -> None:
        try:
            while not self._stopped.is_set():
                with self._writing:
                    if not jobs:
                        return
                    wanted = jobs.pop()
                for server in self._stores:
                    if server.address not in self._given_up and wanted not in self.fetched:
                        self._ask(server, wanted)
        finally:
            self._progress.put(None)

    def _ask(self, server: Server, wanted: Wanted) -> None:
        answers, url = self.answers[server], self._stores[server].url_of(wanted)
        if url is None:
            return
        if not server.address.has_secret and Cache(server.cache).missed_lately(url):
            answers.remembered_misses.append(wanted)
            return
        try:
            self._download(server, wanted)
        except NotThereError as miss:
            self._record_miss(server, wanted, url, miss.status)
        except UnusableServerError as problem:
            self._given_up.add(server.address)
            answers.problems.append(f"{wanted.name}: {problem}")
        except TimeoutError:
            self._timeouts[server] += 1
            if self._timeouts[server] >= _AT_ONCE:  # One stalled file does not make a dead server.
                self._given_up.add(server.address)
            answers.problems.append(f"{wanted.name}: it timed out")
        except Error as problem:
            answers.problems.append(f"{wanted.name}: {problem}")

    def _download(self, server: Server, wanted: Wanted) -> None:
        assert wanted.store_path
        self._asking[threading.get_ident()] = server, wanted.name
        try:
            url, data = self._stores[server].fetch(wanted)
        finally:
            del self._asking[threading.get_ident()]
        try:
            data = unpacked(data)
        except Error as problem:
            raise Error(str(problem), path=url) from None
        if objection := wanted.objection(data):
            raise Error(f"the file that it sent is {objection}")
        with self._writing:
            if not self._stopped.is_set():
                self._keeper.keep(server.cache, wanted.store_path, data)
                self.fetched.add(wanted)

    def _record_miss(self, server: Server, wanted: Wanted, url: str, status: int) -> None:
        # A miss is filed under the URL without its secrets, and another login or token may be shown more.
        holds_for_everyone = status != FORBIDDEN and not server.address.has_secret
        with self._writing:
            if not self._stopped.is_set():
                self.answers[server].statuses[wanted] = status
                if holds_for_everyone:
                    Cache(server.cache).remember_miss(url)
