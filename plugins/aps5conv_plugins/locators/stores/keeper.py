"""Keeps what a run downloads or unpacks: in a cache, or until the run ends if that cannot be written."""

import shutil
import tempfile
import weakref
from pathlib import Path

from aps5conv.api import Context, Error
from aps5conv_plugins.locators.stores.cache import Cache


class Keeper:
    """For one thread at a time."""

    def __init__(self) -> None:
        self.temporary_store: Path | None = None
        self._grown: set[Path] = set()
        self._unwritable: dict[Path, str | None] = {}
        """With the reason for each."""

    def keep(self, cache: Path, store_path: str, data: bytes) -> None:
        """Raises Error if there is no place at all."""
        try:
            Cache(cache).store(store_path, data)
            self._grown.add(cache)
        except OSError as failure:
            self._keep_for_now(cache, store_path, data)
            self._unwritable[cache] = failure.strerror

    def tidy_up(self, in_use: set[str], context: Context) -> None:
        """Bring the caches that have grown back within their cap, and name those that cannot be written."""
        while self._grown:
            Cache(self._grown.pop()).evict(keep=in_use)
        for cache, reason in self._unwritable.items():
            context.note(
                f"the symbol cache {cache} cannot be written ({reason}), so its files are kept for this run only; "
                "pass --symbol-cache DIR"
            )

    def _keep_for_now(self, cache: Path, store_path: str, data: bytes) -> None:
        try:
            if self.temporary_store is None:
                self.temporary_store = Path(tempfile.mkdtemp(prefix="aps5conv-symbols-"))
                weakref.finalize(self, shutil.rmtree, self.temporary_store, ignore_errors=True)
            Cache(self.temporary_store).store(store_path, data)
        except OSError as failure:
            problem = f"its file cannot be kept in {cache} or in a temporary folder ({failure.strerror})"
            raise Error(problem, "pass --symbol-cache DIR") from None
