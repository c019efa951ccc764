"""Finds the captures of a merge that hold the same samples or the same thread, as those of one wildcard may."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from aps5conv.base.files import real_path
from aps5conv.model import samples
from aps5conv.model.capture import Capture, Thread
from aps5conv.model.libraries import is_system
from aps5conv.reading.read import input_suffixes, stem_of
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins

# In another run, a rare address is about as likely to have a lower count as an equal one. So this many equal counts,
# and none that is lower, are no chance.
_LEAST_EQUAL_COUNTS = 10
_MOST_LARGER_THREADS_TO_TRY = 8
# Two runs of one thread have most of their own code's samples at the same addresses, and two threads hardly any.
_LEAST_SHARE_IN_COMMON = 1 / 3
_MOST_CAPTURES_TO_PAIR = 8

_Address = tuple[str, int]
"""A module's name and an RVA."""


class _Leaves(NamedTuple):
    """One thread's self samples."""

    path: Path
    counts: Counter[_Address]


def warn_of_copies(captures: Sequence[Capture], paths: Sequence[Path], plugins: Plugins, context: Context) -> None:
    pairs = list(_sharing_a_file(captures, paths, are_parts=bool(context.settings.since)))
    saved_pairs = list(_saved_beside_their_captures(captures, paths, plugins))
    if pairs:
        first, second = pairs[0]
        more = f", as do {len(pairs) - 1} more" if len(pairs) > 1 else ""
        context.warn(f"{first} and {second} hold the same samples{more}, which now count twice; give only one")
    for saved, original in saved_pairs:
        problem = f"{saved} seems to have been saved from {original}, whose samples now count twice"
        context.warn(f"{problem}; leave it out, as a wildcard that ends in / does")
    if not pairs and not saved_pairs and (copies := _earlier_and_later_copy(captures, paths)):
        early, late = copies
        context.warn(f"by its counts, {late} holds the samples of {early}, which now count twice; give only one")


def look_like_repeats(captures: Sequence[Capture], paths: Sequence[Path]) -> bool:
    """The parts of one run are in files of different names, and are not mainly of one process or thread."""
    busiest = [max(capture.threads, key=lambda thread: thread.total) for capture in captures]
    names = [name for thread in busiest if (name := thread.process or thread.name)]
    if len({path.name for path in paths}) == 1 or len(set(names)) < len(names):
        return True
    if names or any(thread.id is not None for thread in busiest):
        return False
    shares = map(_shares_in_own_code, busiest[:_MOST_CAPTURES_TO_PAIR], captures)
    return any(_in_common(one, other) > _LEAST_SHARE_IN_COMMON for one, other in combinations(shares, 2))


def are_other_threads_of_one_run(pair: Sequence[Capture], paths: Sequence[Path]) -> bool:
    """Whether two captures have the frames of one run, and nothing suggests that they have a thread in common."""
    one, other = (capture.threads[0].frame_times for capture in pair)
    if not one or not other or one.run != other.run:
        return False
    ids, other_ids = ({thread.id for thread in capture.threads} - {None} for capture in pair)
    return ids.isdisjoint(other_ids) and not look_like_repeats(pair, paths)


def _shares_in_own_code(thread: Thread, capture: Capture) -> dict[object, float]:
    """By address, or by name in a saved file that has none. All threads wait in the same few places of the system's."""
    own: Counter[object] = Counter()
    for stack, count in samples.busy(thread).items():
        index, rva, _ = capture.locations[stack[-1]]
        module = "" if index is None else capture.modules[index].name
        if is_system(module):
            continue
        if rva is not None:
            own[module, rva] += count
        elif capture.origin.is_saved:
            function = capture.functions[capture.frames[stack[-1]][-1].function]
            if not function.is_library:
                own[function] += count
    total = own.total()
    return {place: count / total for place, count in own.items()}


def _in_common(one: Mapping[object, float], other: Mapping[object, float]) -> float:
    return sum(min(share, other.get(place, 0)) for place, share in one.items())


def _sharing_a_file(
    captures: Sequence[Capture], paths: Sequence[Path], *, are_parts: bool
) -> Iterator[tuple[Path, Path]]:
    """A snapshot has its folder among its paths. Parts of one run share the files that lie between them."""
    first_with: dict[str, Path] = {}
    for capture, path in zip(captures, paths, strict=True):
        if are_parts:
            own = [*capture.paths[:1], *(twin for twin in capture.origin.twins if capture.is_flat and twin in paths)]
        else:
            own = [*capture.paths, *filter(os.path.isfile, capture.origin.twins)]
        files = list(map(real_path, own))
        if others := [first_with[file] for file in files if file in first_with]:
            yield others[0], path
        first_with |= dict.fromkeys(files, path)


def _saved_beside_their_captures(
    captures: Sequence[Capture], paths: Sequence[Path], plugins: Plugins
) -> Iterator[tuple[Path, Path]]:
    """Without -o, a profile is named after its capture."""
    suffixes = input_suffixes(plugins)
    originals = {
        (stem_of(path, suffixes), capture.captured): path
        for capture, path in zip(captures, paths, strict=True)
        if not capture.origin.is_saved
    }
    for capture, path in zip(captures, paths, strict=True):
        stem = Path(path.name.removesuffix(".gz").removesuffix(".json")).stem
        if capture.origin.is_saved and (original := originals.get((stem, capture.captured))):
            yield path, original


def _earlier_and_later_copy(captures: Sequence[Capture], paths: Sequence[Path]) -> tuple[Path, Path] | None:
    """A sampler's counts only grow, so they give a copy away. Bytes and calls may be equal in any two runs."""
    by_thread_id: dict[int | None, list[_Leaves]] = defaultdict(list)
    for capture, path in zip(captures, paths, strict=True):
        if capture.unit.is_samples and capture.unit.is_time:
            for thread in capture.threads:
                by_thread_id[thread.id].append(_Leaves(path, _leaf_counts(thread, capture)))
    for threads in by_thread_id.values():
        threads.sort(key=lambda thread: thread.counts.total())
        for next_index, early in enumerate(threads, 1):
            for late in threads[next_index : next_index + _MOST_LARGER_THREADS_TO_TRY]:
                if late.path != early.path and _goes_on_from(late.counts, early.counts):
                    return early.path, late.path
    return None


def _leaf_counts(thread: Thread, capture: Capture) -> Counter[_Address]:
    by_location: Counter[int] = Counter()
    for stack, count in thread.stacks.items():
        by_location[stack[-1]] += count
    counts: Counter[_Address] = Counter()
    for location, count in by_location.items():
        module, rva, _ = capture.locations[location]
        if module is not None and rva is not None:
            counts[capture.modules[module].name, rva] += count
    return counts


def _goes_on_from(late: Counter[_Address], early: Counter[_Address]) -> bool:
    if any(late[address] < count for address, count in early.items()):
        return False
    return sum(late[address] == count for address, count in early.items()) >= _LEAST_EQUAL_COUNTS
