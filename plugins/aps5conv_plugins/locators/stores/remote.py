"""A symbol store behind a server: the paths under which it may have a file, and the order in which they are tried."""

import threading
from collections.abc import Iterator

from aps5conv.api import MODULE_BYTES, Error, Wanted
from aps5conv_plugins.locators.stores import layout
from aps5conv_plugins.locators.stores.client import Client, StatusError
from aps5conv_plugins.locators.stores.pointers import POINTER_BYTES, target_on_server

FORBIDDEN = 403  # Object stores answer so for a file that they lack, and so do proxies and expired tokens.
NOT_THERE = (FORBIDDEN, 404, 410)


class NotThereError(Exception):
    def __init__(self, statuses: set[int]) -> None:
        self.status = FORBIDDEN if FORBIDDEN in statuses else min(statuses)


class RemoteStore:
    """Several threads may share one."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._has_two_tiers: bool | None = None
        self._asking_for_tiers = threading.Lock()

    def url_of(self, wanted: Wanted) -> str | None:
        return self._client.address.url_of(wanted.store_path) if wanted.store_path else None

    def fetch(self, wanted: Wanted) -> tuple[str, bytes]:
        """The entry's URL and its bytes, which may be packed. Raises NotThereError, Error or TimeoutError."""
        assert wanted.store_path
        statuses = set()
        for path in self._paths(wanted.store_path):
            url = self._client.address.url_of(path)
            try:
                return url, self._follow(url) if path.endswith(f"/{layout.POINTER}") else self._get(url)
            except StatusError as answer:
                if answer.status not in NOT_THERE:
                    raise
                statuses.add(answer.status)
        raise NotThereError(statuses)

    def _paths(self, store_path: str) -> Iterator[str]:
        yield store_path  # Most files are here, and cost one request.
        spellings = layout.spellings(store_path)
        paths = [*spellings, *map(layout.compressed, spellings), layout.pointer_beside(store_path)]
        if self._is_two_tiered():
            yield from map(layout.in_two_tiers, paths)
        else:
            yield from paths[1:]

    def _is_two_tiered(self) -> bool:
        with self._asking_for_tiers:
            if self._has_two_tiers is None:
                try:
                    self._get(self._client.address.url_of(layout.TWO_TIER_MARKER))
                    self._has_two_tiers = True
                except StatusError:  # symsrv too carries on, whatever the status.
                    self._has_two_tiers = False
            return self._has_two_tiers

    def _follow(self, pointer_url: str) -> bytes:
        content = self._client.get(pointer_url, POINTER_BYTES)
        try:
            return self._get(target_on_server(content, pointer_url, self._client.address))
        except StatusError as answer:
            raise Error(f"{answer} for the file that its file.ptr points to") from None

    def _get(self, url: str) -> bytes:
        return self._client.get(url, MODULE_BYTES)
