"""Tells apart the inlined functions that come with a bare name, as GCC's static functions and lambdas do.

| `update`                | no other function of that name was sampled, or this is the one that also has its own code |
| `update [audio.cpp:14]` | another begins elsewhere                                                                  |
| `update [audio.cpp:?]`  | nothing says where it begins, and another lies in another file                            |
| `operator() [draw.cpp]` | every lambda has that name, and GCC does not say where one begins                         |
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import PureWindowsPath
from typing import cast

from aps5conv.api import SourceLine
from aps5conv_plugins.symbols.aliases import MANGLED
from aps5conv_plugins.symbols.replies import Chain, Level

_LINES_NEAR_THE_FIRST = 50

_Home = tuple[str, int]
"""The name of the file in which a function begins, and its first line or 0."""


def told_apart(chains: Mapping[int, Chain]) -> Mapping[int, Sequence[SourceLine]]:
    distinct = set(chains.values())
    marked = _with_places({chain[0] for chain in distinct}, {level for chain in distinct for level in chain[1:]})
    if marked:
        changed = {
            chain: (chain[0], *map(marked.get, chain[1:], chain[1:]))
            for chain in distinct
            if not marked.keys().isdisjoint(chain)
        }
        chains = {address: changed.get(chain, chain) for address, chain in chains.items()}
    return cast("Mapping[int, Sequence[SourceLine]]", chains)  # A Level has the same fields, and copying all is slow.


def _with_places(outermost: set[Level], inlined: set[Level]) -> dict[Level, Level]:
    """The inlined levels whose names need a place."""
    home_of = _homes(outermost | inlined)
    homes_of_the_called, homes_of_the_inlined = _by_name(outermost, home_of), _by_name(inlined, home_of)
    # The file of code without a line is often another function's, so it gives no ground to mark code that has one.
    sure_homes = _by_name({level for level in inlined if level.line or level.first_line}, home_of)
    places = {}
    for level in inlined:
        if level.symbol.startswith("operator()") and level.file:
            places[level] = _file_name(level.file)
        elif home := home_of.get(level):
            homes = sure_homes.get(level.symbol) or homes_of_the_inlined[level.symbol]
            may_go_bare = homes & homes_of_the_called.get(level.symbol, homes)
            if may_go_bare != {home}:
                places[level] = f"{home[0]}:{home[1] or '?'}"
    return {level: level._replace(symbol=f"{level.symbol} [{place}]") for level, place in places.items()}


def _homes(levels: Collection[Level]) -> dict[Level, _Home]:
    """For those with a bare name.

    An optimiser gives some of a function's code a line in another file, or none. So a file is a function's home only
    if it has a line near the function's first, or else the nearest.
    """
    alike: dict[tuple[str, int], list[Level]] = defaultdict(list)
    for level in levels:
        if level.file and not level.symbol.startswith(MANGLED):
            alike[level.symbol, level.first_line].append(level)
    homes = {}
    for (_, first_line), group in alike.items():
        nearest = min(group, key=lambda level: (abs(level.line - level.first_line), level.file))
        near = {_file_name(level.file) for level in group if 0 <= level.line - first_line < _LINES_NEAR_THE_FIRST}
        for level in group:
            is_at_home = not first_line or _file_name(level.file) in near
            likely_file = level.file if is_at_home else nearest.file
            homes[level] = _file_name(level.first_file or likely_file), first_line
    return homes


def _by_name(levels: Collection[Level], home_of: Mapping[Level, _Home]) -> dict[str, set[_Home]]:
    homes: dict[str, set[_Home]] = defaultdict(set)
    for level in home_of.keys() & levels:
        homes[level.symbol].add(home_of[level])
    return homes


@cache
def _file_name(path: str) -> str:
    """Without its folder, since each unit may spell a header's path in its own way."""
    return PureWindowsPath(path).name
