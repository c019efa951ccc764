"""The built-in places to look for modules and their companions, in the order in which they are tried."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from aps5conv.api import Context, Locator, Wanted, hookimpl, lazy
from aps5conv_plugins.locators.folders import Folders
from aps5conv_plugins.precedence import giving_way


def _wants_symbol_stores(context: Context) -> bool:
    settings = context.settings
    by_flag = settings.symbol_servers or settings.debuginfod or settings.symbol_cache or settings.offline
    return bool(by_flag or any(map(os.environ.get, ("_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH", "DEBUGINFOD_URLS"))))


@hookimpl
def aps5conv_locators() -> Iterable[Locator]:
    return giving_way(_locators(), always_ours=("libs", "nearby", "system", "renamed", "stores"))


def _locators() -> Iterator[Locator]:
    folders = Folders()
    stores = cache(lazy("aps5conv_plugins.locators.stores.search:Stores"))  # Made on first use, once a run.

    def in_system(wanted: Wanted, context: Context) -> Iterable[Path]:
        if context.settings.system_dlls and (context.settings.system_root or sys.platform == "win32"):
            yield from lazy("aps5conv_plugins.locators.system:find")(folders, wanted, context)

    def where_recorded(wanted: Wanted, context: Context) -> Iterable[Path]:
        if wanted.loaded_from or wanted.build_id:
            yield from lazy("aps5conv_plugins.locators.recorded:find")(folders, wanted, context)

    def in_stores(wanted: Wanted, context: Context) -> Iterable[Path]:
        if _wants_symbol_stores(context):
            yield from stores().find(wanted, context)

    def download(wanted: Sequence[Wanted], context: Context) -> None:
        if _wants_symbol_stores(context):
            stores().prepare(wanted, context)

    yield Locator(name="libs", help="--libs and every folder below it", priority=10, find=folders.in_libs)
    yield Locator(
        name="recorded", help="where a recording says it was, and perf's copies", priority=15, find=where_recorded
    )
    yield Locator(
        name="nearby", help="the capture's folder, this one, and their libs/", priority=20, find=folders.nearby
    )
    yield Locator(name="system", help="System32 and the driver store, or --system-root", priority=30, find=in_system)
    yield Locator(
        name="companions",
        help="debug files, Breakpad files and a guest's originals",
        priority=35,
        kinds=("debug", "breakpad", "original"),
        find=partial(lazy("aps5conv_plugins.locators.companions:find"), folders),
    )
    yield Locator(
        name="renamed",
        help="a copy under another name, by its identity, and symbols that are named after their module",
        priority=40,
        kinds=("module", "pdb", "debug"),
        find=folders.renamed,
    )
    yield Locator(
        name="stores",
        help="symbol stores, the cache, symbol servers and debuginfod",
        priority=80,
        kinds=("module", "pdb", "debug", "breakpad"),
        find=in_stores,
        prepare=download,
    )
