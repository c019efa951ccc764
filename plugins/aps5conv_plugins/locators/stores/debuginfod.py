"""A debuginfod server, which has ELF modules and their debug files by their build ids."""

from aps5conv.api import MODULE_BYTES, Wanted
from aps5conv_plugins.locators.stores.client import Client, StatusError
from aps5conv_plugins.locators.stores.remote import NOT_THERE, NotThereError


class Debuginfod:
    def __init__(self, client: Client) -> None:
        self._client = client

    def url_of(self, wanted: Wanted) -> str | None:
        """None for a file of a kind that it cannot have."""
        kind = "debuginfo" if wanted.kind == "debug" else "executable"
        return self._client.address.url_of(f"buildid/{wanted.build_id}/{kind}") if wanted.build_id else None

    def fetch(self, wanted: Wanted) -> tuple[str, bytes]:
        """The file's URL and its bytes. Raises NotThereError, Error or TimeoutError."""
        url = self.url_of(wanted)
        assert url
        try:
            return url, self._client.get(url, MODULE_BYTES)
        except StatusError as answer:
            if answer.status in NOT_THERE:
                raise NotThereError({answer.status}) from None
            raise
