"""Symbol stores: the folders in `_NT_SYMBOL_PATH`, and the cache that symbol servers fill."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from aps5conv.api import MODULE_BYTES, Context, Wanted
from aps5conv_plugins.locators.stores.cache import Cache
from aps5conv_plugins.locators.stores.symbol_path import symbol_path


def find(wanted: Wanted, context: Context) -> Iterator[Path]:
    if wanted.store_path is None:
        return
    folders, _, cache = symbol_path(context.settings)
    Cache(cache).mark_used(wanted.store_path)
    for folder in dict.fromkeys([cache, *folders]):
        if found := _in_any_case(folder, wanted.store_path):
            yield found
        if found := _in_any_case(folder, wanted.name):
            yield found


def download(wanted: Sequence[Wanted], dead_servers: set[str], context: Context) -> None:
    """Put into the cache what the servers have and no store does."""
    _, servers, cache = symbol_path(context.settings)
    if context.settings.offline or not servers:
        return
    missing = [each for each in wanted if each.store_path and not any(_is_good(each, p) for p in find(each, context))]
    if missing:
        from aps5conv_plugins.locators.stores.servers import fetch_all

        fetch_all(missing, servers, Cache(cache), dead_servers, context)
        Cache(cache).evict(keep={each.store_path for each in wanted if each.store_path})


def _is_good(wanted: Wanted, path: Path) -> bool:
    try:
        return path.stat().st_size <= MODULE_BYTES and wanted.objection(path.read_bytes()) is None
    except OSError:
        return False


def _in_any_case(folder: Path, relative: str) -> Path | None:
    """Stores come from Windows, where letter case does not matter."""
    path = folder
    for part in relative.split("/"):
        if not os.path.exists(path / part):
            try:
                part = next(name for name in sorted(os.listdir(path)) if name.lower() == part.lower())
            except (OSError, StopIteration):
                return None
        path /= part
    return path if os.path.isfile(path) else None
