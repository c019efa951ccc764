"""Which stores and servers the user named, by flag, in `_NT_SYMBOL_PATH` or in `_NT_ALT_SYMBOL_PATH`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from aps5conv.api import Context
from aps5conv_plugins.locators.stores.address import SCHEMES, Address

_VARIABLES = ("_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH")
_PARTS_BEFORE_THE_PLACES = {"srv": 1, "cache": 1, "symsrv": 2}  # The last is `symsrv*DLL*...`.


class Server(NamedTuple):
    address: Address
    cache: Path
    is_debuginfod: bool = False


class SymbolPath(NamedTuple):
    stores: list[Path]
    """Every folder, the caches included."""
    plain_folders: list[Path]
    """The folders that were named without `srv*` or `cache*`."""
    servers: list[Server]
    cache: Path
    """For whatever has no cache of its own."""


class _Element(NamedTuple):
    """What stands between two semicolons."""

    keyword: str
    folders: list[Path]
    urls: list[str]
    cache: Path | None


def symbol_path(context: Context) -> SymbolPath:
    elements = list(_elements(context))
    chosen_cache = context.settings.symbol_cache
    first_cache = next((element.cache for element in elements if element.cache), None)
    main_cache = chosen_cache or first_cache or _default_cache()

    caches_by_url = dict.fromkeys(context.settings.symbol_servers, main_cache)
    cache_in_force = main_cache
    for element in elements:
        if element.keyword == "cache" and element.cache:
            cache_in_force = element.cache
        for url in element.urls:
            caches_by_url.setdefault(url, chosen_cache or element.cache or cache_in_force)

    servers: dict[Address, Server] = {}
    for url, cache in caches_by_url.items():
        if address := _address(url, context):
            servers.setdefault(address, Server(address, cache))
    urls = dict.fromkeys([*context.settings.debuginfod, *os.environ.get("DEBUGINFOD_URLS", "").split()])
    addresses = (_address(url, context) for url in urls if url.lower().startswith(SCHEMES))
    debuginfods = [Server(address, main_cache, is_debuginfod=True) for address in addresses if address]
    folders = [folder for element in elements for folder in element.folders]
    return SymbolPath(
        stores=list(dict.fromkeys([main_cache, *folders, *caches_by_url.values()])),
        plain_folders=[folder for element in elements if not element.keyword for folder in element.folders],
        servers=[*debuginfods, *servers.values()],
        cache=main_cache,
    )


def is_for_another_system(path: str) -> bool:
    """Whether it has a drive or a share, which only Windows knows. Elsewhere it would pass for a relative path."""
    return sys.platform != "win32" and not path.startswith("/") and bool(PureWindowsPath(path).drive)


def _elements(context: Context) -> Iterator[_Element]:
    for variable in _VARIABLES:
        for text in os.environ.get(variable, "").split(";"):
            yield _element(text, variable, context)


def _element(text: str, variable: str, context: Context) -> _Element:
    parts = [part.strip().strip('"') for part in text.split("*")]
    keyword = parts[0].lower() if len(parts) > 1 else ""
    places = [part for part in parts[_PARTS_BEFORE_THE_PLACES.get(keyword, 0) :] if part]
    urls = [place for place in places if place.lower().startswith(SCHEMES)]
    # The last place of a chain is its source. What comes before it is a cache.
    has_cache = bool(places) and places[0] not in urls and (keyword == "cache" or len(places) > 1)

    folders = []
    for place in places:
        if is_for_another_system(place):
            instead = "; the default cache stands in for it" if has_cache and not context.settings.symbol_cache else ""
            context.note(f"{place} in {variable} is a Windows path, which this system cannot open{instead}")
        elif place not in urls:
            folders.append(Path(place))

    cache = None
    if has_cache:
        cache = _default_cache() if is_for_another_system(places[0]) else Path(places[0])
    return _Element(keyword, folders, urls, cache)


def _address(url: str, context: Context) -> Address | None:
    try:
        return Address.parse(url)
    except ValueError:
        # There is no telling which part of a malformed URL is a password, so none is shown.
        context.warn(
            "a symbol server's URL is malformed, and is left out; "
            "check its host and port, and percent-encode any of / ? # * ; in a password and @ in a path"
        )
        return None


def _default_cache() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("aps5conv", appauthor=False) / "symbols"
