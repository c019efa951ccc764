"""Downloads from one symbol server after another, side by side, each into its server's cache."""

import queue
import threading
import time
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
    answers: dict[Server, Answers] = {}
    fetched: set[Wanted] = set()
    for server in dict.fromkeys(servers):
        downloads = _Downloads(server, keeper, given_up)
        missing = [each for each in wanted if each not in fetched]
        try:
            for _ in context.track(downloads.run(missing), "downloading symbols", size=lambda size: size):
                pass
        finally:
            downloads.stop()
        answers[server] = downloads.answers
        fetched |= downloads.fetched
    for server, its_answers in answers.items():
        its_answers.tell(server, fetched, context)
        Cache(server.cache).forget_old_misses()


class _Downloads:
    """From one server. Its threads are daemons that write nothing once stopped, so that nothing need wait for them."""

    def __init__(self, server: Server, keeper: Keeper, given_up: set[Address]) -> None:
        self.answers = Answers()
        self.fetched: set[Wanted] = set()
        self._server, self._keeper, self._given_up = server, keeper, given_up
        self._asking: dict[int, str] = {}
        """By thread, the file that it is waiting for."""
        self._timeouts = 0
        self._progress: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        """The size of each chunk that arrives, and None from each thread that ends."""
        self._writing = threading.Lock()
        self._stopped = threading.Event()
        client = Client(server.address, SILENCE_SECONDS, self._progress.put, self._stopped)
        self._store = Debuginfod(client) if server.is_debuginfod else RemoteStore(client)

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
            # A socket's timeout ends neither the look-up of a name nor headers that come a byte at a time.
            if time.monotonic() - last_sign_of_life > 2 * SILENCE_SECONDS:
                self._given_up.add(self._server.address)
                self.answers.problems += [f"{name}: it timed out" for name in list(self._asking.values())]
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
            while not self._stopped.is_set() and self._server.address not in self._given_up:
                with self._writing:
                    if not jobs:
                        return
                    wanted = jobs.pop()
                self._ask(wanted)
        finally:
            self._progress.put(None)

    def _ask(self, wanted: Wanted) -> None:
        server, url = self._server, self._store.url_of(wanted)
        if url is None:
            return
        if not server.address.has_secret and Cache(server.cache).missed_lately(url):
            self.answers.remembered_misses.append(wanted)
            return
        try:
            self._download(wanted)
        except NotThereError as miss:
            self._record_miss(wanted, url, miss.status)
        except UnusableServerError as problem:
            self._given_up.add(server.address)
            self._record_problem(wanted, str(problem))
        except TimeoutError:
            self._timeouts += 1
            if self._timeouts >= _AT_ONCE:  # One stalled file does not make a dead server.
                self._given_up.add(server.address)
            self._record_problem(wanted, "it timed out")
        except Error as problem:
            self._record_problem(wanted, str(problem))

    def _download(self, wanted: Wanted) -> None:
        assert wanted.store_path
        self._asking[threading.get_ident()] = wanted.name
        try:
            url, data = self._store.fetch(wanted)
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
                self._keeper.keep(self._server.cache, wanted.store_path, data)
                self.fetched.add(wanted)

    def _record_problem(self, wanted: Wanted, problem: str) -> None:
        with self._writing:
            if not self._stopped.is_set():
                self.answers.problems.append(f"{wanted.name}: {problem}")

    def _record_miss(self, wanted: Wanted, url: str, status: int) -> None:
        # A miss is filed under the URL without its secrets, and another login or token may be shown more.
        holds_for_everyone = status != FORBIDDEN and not self._server.address.has_secret
        with self._writing:
            if not self._stopped.is_set():
                self.answers.statuses[wanted] = status
                if holds_for_everyone:
                    Cache(self._server.cache).remember_miss(url)
