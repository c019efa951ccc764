"""Asks each locator in turn for the files that are still wanted, and puts what it suggests to the gate."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aps5conv.base.errors import PLUGIN_FAILURES, explain_plugin
from aps5conv.base.files import real_path
from aps5conv.model.module import AMBIGUOUS, Identity, Rejection
from aps5conv.naming import originals
from aps5conv.naming.binary import Binary
from aps5conv.naming.descriptors import Locator
from aps5conv.naming.fit import CLEARLY_WORSE, Fit, fit_of
from aps5conv.naming.gate import admit, is_told_by_its_code, shares_its_build_id
from aps5conv.naming.headers import pdb
from aps5conv.naming.twins import is_same_build, wealth_of_names
from aps5conv.naming.wanted import OriginalIdentity, Wanted
from aps5conv.run.context import Context
from aps5conv.run.plugins import context_for


@dataclass(eq=False)
class Search:
    """How far the search for one file has got."""

    wanted: Wanted
    rejected: list[Rejection] = field(default_factory=list)
    is_ambiguous: bool = False
    found_at: Path | None = None
    fit: Fit | None = None
    """That of the file that was found, if it is a module that only its code can tell from other builds."""
    in_reserve: tuple[Path, Fit] | None = None
    """A doubted file, which is used unless a later place has a better one."""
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
                file = _choose(search, self._suggestions(locator, search.wanted, context))
                if file and _ends_the_search(search, file):
                    yield search, file
                del file
        for search in searches:
            if file := _from_the_reserve(search):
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


def _ends_the_search(search: Search, file: Binary | bytes) -> bool:
    """A doubted module does not, since it must not hide the right one."""
    wanted = search.wanted
    if wanted.kind != "module" or not isinstance(file, Binary):
        return True
    fit = fit_of(file, wanted) if is_told_by_its_code(wanted, file) else None
    if search.in_reserve:
        path, its_fit = search.in_reserve
        if fit and not fit.clearly_beats(its_fit):
            search.rejected.append(Rejection(file.path, "other", f"no better fit than {path}"))
            search.found_at = None
            return False
        search.rejected.append(Rejection(path, "other", f"a worse fit than {file.path}"))
    if fit and fit.is_doubted:
        search.found_at, search.in_reserve = None, (file.path, fit)
        return False
    search.fit, search.in_reserve = fit, None
    return True


def _from_the_reserve(search: Search) -> Binary | None:
    """The file passes the gate again, since its bytes were let go."""
    if search.in_reserve is None:
        return None
    path, _ = search.in_reserve
    verdict = admit(search.wanted, path)
    if isinstance(verdict, Rejection):
        search.rejected.append(verdict)
    if not isinstance(verdict, Binary):
        return None
    search.found_at, search.fit = path, fit_of(verdict, search.wanted)
    return verdict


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
        if is_same_build(best, other, wanted):
            best = max(best, other, key=wealth_of_names)
        elif not is_sure:
            if not rivals:  # Most files have none, and measuring takes a while.
                misfit = _misfit(best, wanted)
            other_misfit = _misfit(other, wanted)
            if other_misfit < misfit:
                rivals.append((best.path, misfit))
                best, misfit = other, other_misfit
            else:
                rivals.append((other.path, other_misfit))
    as_good = [rival for rival, its_misfit in rivals if its_misfit < misfit + CLEARLY_WORSE]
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
    return fit_of(binary, wanted).misfit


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
