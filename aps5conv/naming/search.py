"""Asks each locator in turn for the files that are still wanted, and puts what it suggests to the gate."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aps5conv.base.errors import PLUGIN_FAILURES, explain_plugin
from aps5conv.base.files import real_path
from aps5conv.model.module import AMBIGUOUS, Identity, Rejection
from aps5conv.model.names import looks_like_a_nid
from aps5conv.naming import calls, originals, sampled
from aps5conv.naming.binary import Binary
from aps5conv.naming.companions import has_dwarf
from aps5conv.naming.descriptors import Locator
from aps5conv.naming.gate import admit, shares_its_build_id
from aps5conv.naming.headers import pdb
from aps5conv.naming.wanted import OriginalIdentity, Wanted
from aps5conv.run.context import Context
from aps5conv.run.plugins import context_for

_NAME_TABLES = ("symbols", "dynamic_strings", "exports")
_CLEARLY_WORSE = 2  # One stray word of a truncated stack may happen to follow a call in the wrong build.


@dataclass(eq=False)
class Search:
    """How far the search for one file has got."""

    wanted: Wanted
    rejected: list[Rejection] = field(default_factory=list)
    is_ambiguous: bool = False
    found_at: Path | None = None
    seen: set[str] = field(default_factory=set)
    """The real paths of the files that are not to be tried."""

    @property
    def is_open(self) -> bool:
        return self.found_at is None and not self.is_ambiguous


class Finder:
    def __init__(self, locators: Sequence[Locator], context: Context) -> None:
        self._locators = locators
        self._context = context
        self._failed: set[str] = set()

    def find(self, searches: Sequence[Search]) -> Iterator[tuple[Search, Binary | bytes]]:
        """Each file that passes the gate, as soon as it does, so that the caller can let go of one before the next."""
        for locator in self._locators:
            remaining = [search for search in searches if search.is_open and search.wanted.kind in locator.kinds]
            context = context_for(locator, self._context)
            if remaining and locator.prepare:
                try:
                    locator.prepare([search.wanted for search in remaining], context)
                except PLUGIN_FAILURES as failure:
                    self._warn(locator, failure)
            for search in remaining:
                if file := _choose(search, self._suggestions(locator, search.wanted, context)):
                    yield search, file
                    del file

    def _suggestions(self, locator: Locator, wanted: Wanted, context: Context) -> Iterator[Path]:
        try:
            yield from filter(os.path.exists, map(Path, locator.find(wanted, context)))
        except PLUGIN_FAILURES as failure:
            self._warn(locator, failure)

    def _warn(self, locator: Locator, failure: BaseException) -> None:
        if locator.name not in self._failed:
            self._failed.add(locator.name)
            self._context.warn(f"the locator {locator.name} failed: {explain_plugin(failure)}")


def _choose(search: Search, paths: Iterable[Path]) -> Binary | bytes | None:
    """The first file that passes, or its twin with more names. Where there is a doubt, all must be one build."""
    passing = _passing(search, paths)
    path, file = next(passing, (None, None))
    if search.wanted.kind == "pdb" and isinstance(file, bytes) and pdb.is_stripped(file):
        whole = ((each, data) for each, data in passing if isinstance(data, bytes) and not pdb.is_stripped(data))
        path, file = next(whole, (path, file))
    elif isinstance(file, Binary) and not _needs_no_rival(file, search.wanted):
        file = _best_build(search, file, (other for _, other in passing if isinstance(other, Binary)))
        path = file.path if file else None
    search.found_at = path
    return file


def _needs_no_rival(binary: Binary, wanted: Wanted) -> bool:
    """Whether no other file could be surer, or have more names."""
    if wanted.kind == "debug":
        return True
    return _is_beyond_doubt(binary, wanted) and bool("symbols" in binary.tables or binary.pdb_name)


def _best_build(search: Search, best: Binary, others: Iterable[Binary]) -> Binary | None:
    """None if another build fits about as well. The files that lose are noted in the search."""
    wanted = search.wanted
    is_sure = _is_beyond_doubt(best, wanted)
    rivals: list[tuple[Path, int]] = []
    misfit = 0
    for other in others:
        if _is_same_build(best, other, wanted):
            best = max(best, other, key=_wealth_of_names)
        elif not is_sure:
            if not rivals:  # Most files have none, and measuring takes a while.
                misfit = _misfit(best, wanted)
            other_misfit = _misfit(other, wanted)
            if other_misfit < misfit:
                rivals.append((best.path, misfit))
                best, misfit = other, other_misfit
            else:
                rivals.append((other.path, other_misfit))
    as_good = [rival for rival, its_misfit in rivals if its_misfit < misfit + _CLEARLY_WORSE]
    worse = [rival for rival, _ in rivals if rival not in as_good]
    search.rejected += [Rejection(each, "other", f"a worse fit than {best.path}") for each in worse]
    if as_good:
        search.rejected += [Rejection(each, "other", AMBIGUOUS) for each in (best.path, *as_good)]
        search.is_ambiguous = True
        return None
    return best


def _misfit(binary: Binary, wanted: Wanted) -> int:
    """The evidence against a file that passed: bytes of code that differ, or addresses that are out of place."""
    if isinstance(wanted._companion, OriginalIdentity):
        return originals.patched_bytes(wanted._companion.image, binary)
    # Of two builds that the samples both speak against, neither is the better.
    is_doubted = sampled.weigh(binary, wanted).raises_a_doubt
    return calls.weigh(binary, wanted).strays + (_CLEARLY_WORSE if is_doubted else 0)


def _is_beyond_doubt(binary: Binary, wanted: Wanted) -> bool:
    """Two programs of one build can share an identity, so a renamed file must also say what it was linked as."""
    if wanted._build_id:
        return not shares_its_build_id(binary)
    is_named_so = binary.own_name is not None or binary.path.name.lower() == wanted.name.lower()
    return isinstance(wanted.identity, Identity) and wanted.identity.is_strong and is_named_so


def _passing(search: Search, paths: Iterable[Path]) -> Iterator[tuple[Path, Binary | bytes]]:
    for path in paths:
        real = real_path(path)
        if real not in search.seen:
            search.seen.add(real)
            verdict = admit(search.wanted, path)
            if isinstance(verdict, Rejection):
                search.rejected.append(verdict)
            elif verdict is not None:
                yield path, verdict


def _is_same_build(one: Binary, other: Binary, wanted: Wanted) -> bool:
    """Twins have the same code, and differ in the names of their exports or in that one is stripped."""
    has_that_name = one.path.name.lower() == wanted.name.lower()
    if one.identity.is_strong and has_that_name and wanted.kind == "module":
        return one.identity == other.identity
    if wanted._build_id:
        return not shares_its_build_id(one) or _code(one) == _code(other)
    if one.data == other.data:
        return True
    if one.build_id and other.build_id and one.build_id != other.build_id:  # Equal code may have other lines.
        return False
    if one.build_id and other.build_id and has_dwarf(one) != has_dwarf(other):  # As after `strip --strip-debug`.
        return _code(one) == _code(other)
    is_stripped = not ("symbols" in one.tables and "symbols" in other.tables)
    has_same_symbols = is_stripped or all(_table(one, name) == _table(other, name) for name in ("symbols", "strings"))
    has_other_names = any(_table(one, name) != _table(other, name) for name in _NAME_TABLES)
    return has_same_symbols and has_other_names and _code(one) == _code(other)


def _table(binary: Binary, name: str) -> bytes:
    return binary.contents(binary.tables[name]) if name in binary.tables else b""


def _code(binary: Binary) -> list[tuple[int, bytes]]:
    return [(section.rva, binary.contents(section)) for section in binary.sections if section.is_code]


def _wealth_of_names(binary: Binary) -> tuple[int, int, bool]:
    """Its symbols, then how many of its exports' names are no hashes, and then whether it has DWARF."""
    exported = (_table(binary, "dynamic_strings") or _table(binary, "exports")).split(b"\0")
    true_names = sum(len(name) > 3 and not looks_like_a_nid(name.decode("latin-1")) for name in exported)
    return len(_table(binary, "symbols")), true_names, has_dwarf(binary)
