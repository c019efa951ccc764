"""Which of an assembler's labels only mark a place inside a function."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache


def local_labels(
    labels: Mapping[int, Collection[str]], starts: Iterable[int], names_at: Callable[[int], Iterable[str]]
) -> set[str]:
    """The names among `labels` that begin no function. `starts` and `names_at` are for all symbols, labels included.

    NASM writes the label `.loop` of `copy` as `copy.loop`, and a macro's as `..@12.loop`. A dot alone says nothing,
    since Go and OCaml have one in every name: what precedes it must be the function that the label lies in.
    """
    if not any("." in name for names in labels.values() for name in names):
        return set()
    symbols_at = cache(lambda start: set(names_at(start)))
    local = set()
    function = None
    for start in sorted(starts):
        for name in labels.get(start, ()):
            owner, dot, _ = name.partition(".")
            is_in_its_owner = owner in symbols_at(start) or (function is not None and owner in symbols_at(function))
            if dot and (is_in_its_owner or not owner):
                local.add(name)
        if start not in labels or not symbols_at(start) <= local:
            function = start
    return local
