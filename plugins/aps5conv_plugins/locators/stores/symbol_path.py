"""Which stores and servers the user named, by flag or in `_NT_SYMBOL_PATH`."""

import os
from pathlib import Path
from typing import NamedTuple

from aps5conv.api import Settings

_PARTS_BEFORE_THE_PLACES = {"srv": 1, "cache": 1, "symsrv": 2}  # The last is `symsrv*DLL*...`.


class SymbolPath(NamedTuple):
    folders: list[Path]
    servers: list[str]
    cache: Path


def symbol_path(settings: Settings) -> SymbolPath:
    folders: list[Path] = []
    servers = list(settings.symbol_servers)
    cache = settings.symbol_cache
    for element in os.environ.get("_NT_SYMBOL_PATH", "").split(";"):
        parts = [part.strip().strip('"') for part in element.split("*")]
        keyword = parts[0].lower() if len(parts) > 1 else ""
        places = [part for part in parts[_PARTS_BEFORE_THE_PLACES.get(keyword, 0) :] if part]
        urls = [place for place in places if place.lower().startswith(("http://", "https://"))]
        own_folders = [Path(place) for place in places if place not in urls]
        servers += urls
        folders += own_folders
        if cache is None and own_folders and (keyword == "cache" or urls):
            cache = own_folders[0]
    if cache is None:
        from platformdirs import user_cache_path

        cache = user_cache_path("aps5conv", appauthor=False) / "symbols"
    return SymbolPath(folders, list(dict.fromkeys(server.rstrip("/") for server in servers)), cache)
