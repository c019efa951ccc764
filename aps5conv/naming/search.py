"""Asks each locator in turn for the files that are still wanted, and puts what it suggests to the gate."""

import filecmp
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aps5conv.base.errors import PLUGIN_FAILURES, explain_plugin
from aps5conv.base.files import real_path
from aps5conv.model.module import AMBIGUOUS, AS_GOOD, Identity, Rejection
from aps5conv.naming import originals
from aps5conv.naming.binary import Binary
from aps5conv.naming.companions import has_dwarf
from aps5conv.naming.descriptors import Locator
from aps5conv.naming.fit import CLEAR_MARGIN, Fit, Standing, fit_of
from aps5conv.naming.gate import admit, disagrees_despite_its_timestamp, is_told_by_its_code, shares_its_build_id
from aps5conv.naming.headers import pdb
from aps5conv.naming.twins import is_same_build, wealth_of_names
from aps5conv.naming.wanted import DebugIdentity, OriginalIdentity, Wanted
from aps5conv.run.context import Context
from aps5conv.run.plugins import context_for


class _Choice(NamedTuple):
    """The best file of one place."""

    path: Path
    fit: Fit | None
    """Only for a module that its code must tell from other builds."""
    as_good: Sequence[Path]
    """The other builds there that fit about as well."""
    is_second_best: bool = False


@dataclass(eq=False)
class Search:
    """How far the search for one file has got."""

    wanted: Wanted
    rejected: list[Rejection] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    """The real paths of the files that are not to be tried."""
    choice: _Choice | None = None

    @property
    def is_open(self) -> bool:
        """A doubted file must not hide the right one in a later place, nor a second-best companion the best."""
        return self.choice is None or self.choice.is_second_best or bool(self.fit and self.fit.is_doubted)

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.choice and self.choice.as_good)

    @property
    def found_at(self) -> Path | None:
        return self.choice.path if self.choice and not self.is_ambiguous else None

    @property
    def fit(self) -> Fit | None:
        return self.choice.fit if self.choice else None

    def has_a_use_for(self, locator: Locator) -> bool:
        """One that downloads asks by timestamp, and would only fetch the doubted module once more."""
        is_at_hand = self.fit is not None and self.wanted.store_path is not None and not self.wanted.build_id
        return self.is_open and self.wanted.kind in locator.kinds and not (locator.prepare and is_at_hand)

    def consider(self, new: _Choice) -> None:
        """An earlier place wins, unless this one's file fits clearly better, or is the best companion."""
        old = self.choice
        if old is None:
            self.choice = new
        elif old.is_second_best:
            self.choice = old if new.is_second_best else new
        elif old.fit and new.fit and not new.fit.standing.clearly_beats(old.fit.standing):
            self.reject([new.path, *new.as_good], f"not clearly a better fit than {old.path}")
        else:
            self.reject([old.path, *old.as_good], f"a worse fit than {new.path}")
            self.choice = new

    def reject(self, paths: Iterable[Path], reason: str) -> None:
        self.rejected += [Rejection(path, "other", reason) for path in paths]


class Finder:
    def __init__(self, locators: Sequence[Locator], context: Context) -> None:
        self._locators = locators
        self._context = context
        self._failed: set[str] = set()

    def find(self, searches: Sequence[Search]) -> Iterator[tuple[Search, Binary | bytes]]:
        """Each file that passes the gate, as soon as it does, so that the caller can let go of one before the next."""
        for position, locator in enumerate(self._locators, 1):
            remaining = [search for search in searches if search.has_a_use_for(locator)]
            context = context_for(locator, self._context)
            if remaining and locator.prepare:
                try:
                    locator.prepare([search.wanted for search in remaining], context)
                except PLUGIN_FAILURES as failure:
                    self._warn(locator, failure)
            for search in remaining:
                file = _choose(search, self._suggestions(locator, search.wanted, context))
                if file and search.found_at and not search.is_open:
                    if isinstance(file, Binary) and search.fit:
                        later = self._at_hand(self._locators[position:], search.wanted)
                        file = _or_a_better_build(search, file, later)
                    yield search, file
                del file
        for search in searches:
            if search.choice and search.is_ambiguous:
                search.reject([search.choice.path, *search.choice.as_good], AMBIGUOUS)
            elif search.found_at and search.is_open and (file := _read_again(search, search.found_at)):
                yield search, file
                del file

    def _at_hand(self, locators: Sequence[Locator], wanted: Wanted) -> Iterator[Path]:
        """What these locators have without a download."""
        for locator in locators:
            if wanted.kind in locator.kinds and not locator.prepare:
                yield from self._suggestions(locator, wanted, context_for(locator, self._context))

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
    """Gives the search the first file that passes, or its twin with more names, or a build that fits better."""
    wanted, passing = search.wanted, _passing(search, paths)
    path, file = next(passing, (None, None))
    if path is None:
        return None
    choice = _Choice(path, _fit_if_it_matters(file, search), (), _is_second_best(file, wanted))
    if choice.is_second_best:
        for path, other in passing:
            if not _is_second_best(other, wanted):
                choice, file = _Choice(path, None, ()), other
                break
    elif isinstance(file, Binary) and (choice.fit or not _needs_no_rival(file, wanted)):
        is_sure = not choice.fit and _is_beyond_doubt(file, wanted)
        others = (other for _, other in passing if isinstance(other, Binary))
        file, as_good = _best_build(search, file, others, is_sure=is_sure)
        has_another_fit = choice.fit and file.path != path
        choice = _Choice(file.path, fit_of(file, wanted) if has_another_fit else choice.fit, as_good)
    search.consider(choice)
    return file


def _or_a_better_build(search: Search, first: Binary, later: Iterable[Path]) -> Binary:
    """A capture with few addresses fits many builds, so one in --libs may hide the one that ran beside the capture."""
    unlike = (path for path in later if real_path(path) not in search.seen and not _is_a_copy(path, first.path))
    others = (other for _, other in _passing(search, unlike) if isinstance(other, Binary))
    best, as_good = _best_build(search, first, others, is_sure=False)
    if first.path in as_good:  # The earlier place wins.
        as_good.remove(first.path)
        best, as_good = first, [best.path, *as_good]
    search.reject(as_good, AS_GOOD)
    if best is not first:
        search.choice = _Choice(best.path, fit_of(best, search.wanted), ())
    return best


def _is_a_copy(path: Path, other: Path) -> bool:
    """It is told without holding both in memory, as the gate would."""
    try:
        return filecmp.cmp(path, other, shallow=False)
    except OSError:
        return False


def _is_second_best(companion: Binary | bytes | None, wanted: Wanted) -> bool:
    """A PDB with only public symbols, or a debug file without DWARF that is not the one to which its module links.

    GNU ld leaves the symbols out of a build id, which then outlives the renaming of a static function.
    """
    if isinstance(wanted._companion, DebugIdentity) and isinstance(companion, Binary) and not has_dwarf(companion):
        return wanted._companion.crc is not None and wanted._companion.crc != zlib.crc32(companion.data)
    return wanted.kind == "pdb" and isinstance(companion, bytes) and pdb.is_stripped(companion)


def _fit_if_it_matters(file: Binary | bytes | None, search: Search) -> Fit | None:
    """Once one file with the right timestamp is in doubt, the others are weighed too."""
    wanted = search.wanted
    if wanted.kind != "module" or not isinstance(file, Binary):
        return None
    matters = search.fit or is_told_by_its_code(wanted, file) or disagrees_despite_its_timestamp(wanted, file)
    return fit_of(file, wanted) if matters else None


def _read_again(search: Search, path: Path) -> Binary | bytes | None:
    """Its bytes were let go while a better one was looked for, so it passes the gate again."""
    verdict = admit(search.wanted, path)
    if isinstance(verdict, Binary | bytes):
        search.choice = _Choice(path, _fit_if_it_matters(verdict, search), ())
        return verdict
    search.choice = None
    if isinstance(verdict, Rejection):
        search.rejected.append(verdict)
    return None


def _needs_no_rival(binary: Binary, wanted: Wanted) -> bool:
    """Whether no other file could be surer, or have more names."""
    if wanted.kind == "debug":
        return True
    return _is_beyond_doubt(binary, wanted) and bool("symbols" in binary.tables or binary.pdb_name)


def _best_build(search: Search, best: Binary, others: Iterable[Binary], *, is_sure: bool) -> tuple[Binary, list[Path]]:
    """The best, and the other builds that fit about as well. Those that lose are noted in the search."""
    wanted = search.wanted
    rivals: list[tuple[Path, Standing]] = []
    standing = Standing(0)
    for other in others:
        trusts_timestamps = is_sure and not disagrees_despite_its_timestamp(wanted, other)
        if is_same_build(best, other, wanted, trusts_timestamps=trusts_timestamps):
            best = max(best, other, key=wealth_of_names)
        elif not is_sure:
            if not rivals:  # Most files have none, and measuring takes a while.
                standing = _standing(best, wanted)
            other_standing = _standing(other, wanted)
            if other_standing.against < standing.against:
                rivals.append((best.path, standing))
                best, standing = other, other_standing
            else:
                rivals.append((other.path, other_standing))
    as_good = [rival for rival, its_standing in rivals if not standing.clearly_beats(its_standing)]
    search.reject([rival for rival, _ in rivals if rival not in as_good], f"a worse fit than {best.path}")
    return best, as_good


def _standing(binary: Binary, wanted: Wanted) -> Standing:
    """Against a file that passed speak another id or bytes of code that differ, or addresses that are out of place."""
    if isinstance(wanted._companion, OriginalIdentity):
        image = wanted._companion.image
        for_its_id = CLEAR_MARGIN if originals.has_another_build_id(image, binary) else 0
        return Standing(originals.patched_bytes(image, binary) + for_its_id)
    return fit_of(binary, wanted).standing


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
