"""The locator for symbol stores: the folders in the symbol path, and the caches that symbol servers fill."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from aps5conv.api import MODULE_BYTES, Context, Error, Wanted
from aps5conv_plugins.locators.folders import Folders, passes_the_gate
from aps5conv_plugins.locators.stores import local
from aps5conv_plugins.locators.stores.address import Address
from aps5conv_plugins.locators.stores.any_case import files_in_any_case
from aps5conv_plugins.locators.stores.cache import Cache
from aps5conv_plugins.locators.stores.keeper import Keeper
from aps5conv_plugins.locators.stores.symbol_path import SymbolPath, symbol_path


class Stores:
    """One for each run."""

    def __init__(self) -> None:
        self._keeper, self._folders = Keeper(), Folders()
        self._given_up: set[Address] = set()

    def find(self, wanted: Wanted, context: Context) -> Iterator[Path]:
        places = symbol_path(context)
        if wanted.store_path is None:  # No store can file it, but it may lie loose.
            for folder in places.plain_folders:
                yield from self._folders.inside(folder, wanted.name)
            return
        for store in places.stores:
            Cache(store).mark_used(wanted.store_path)
        for path in self._files(wanted, places, context):
            if not local.is_compressed(path, wanted):
                yield path

    def prepare(self, wanted: Sequence[Wanted], context: Context) -> None:
        """Put into a cache what the folders have only in compressed form, and what only the servers have."""
        places = symbol_path(context)
        missing = [each for each in wanted if each.store_path and not self._make_ready(each, places, context)]
        if missing and places.servers and not context.settings.offline:
            from aps5conv_plugins.locators.stores.servers import fetch_all

            fetch_all(missing, places.servers, self._keeper, self._given_up, context)
        self._keeper.tidy_up({each.store_path for each in wanted if each.store_path}, context)

    def _make_ready(self, wanted: Wanted, places: SymbolPath, context: Context) -> bool:
        """Whether a folder has the right file. If that is compressed, it is unpacked into the cache."""
        for path in self._files(wanted, places, context):
            if local.is_compressed(path, wanted):
                if self._unpack(wanted, path, places.cache, context):
                    return True
            elif passes_the_gate(wanted, path):
                return True
        return False

    def _files(self, wanted: Wanted, places: SymbolPath, context: Context) -> Iterator[Path]:
        assert wanted.store_path
        if self._keeper.temporary_store:
            yield from files_in_any_case(self._keeper.temporary_store, wanted.store_path)
        for store in places.stores:
            yield from local.in_store(store, wanted.store_path, context)
            yield from files_in_any_case(store, wanted.name)
            if store in places.plain_folders:
                yield from local.below_plain_folder(store, wanted)

    def _unpack(self, wanted: Wanted, archive: Path, cache: Path, context: Context) -> bool:
        from aps5conv_plugins.locators.stores.unpack import read_within, unpacked

        assert wanted.store_path
        try:
            with open(archive, "rb") as file:
                packed = read_within(file, MODULE_BYTES)
            data = unpacked(packed)
            if objection := wanted.objection(data):
                raise Error(f"the file in it is {objection}", "add the right file to the store")
            self._keeper.keep(cache, wanted.store_path, data)
            return True
        except OSError as failure:
            context.warn(f"{archive}: cannot read it: {failure.strerror}; check its permissions")
        except Error as problem:
            context.warn(f"{archive}: {problem}")
        return False
