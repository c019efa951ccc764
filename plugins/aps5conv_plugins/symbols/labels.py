"""Which of an assembler's labels only mark a place inside a function."""

from collections.abc import Callable, Collection, Iterable, Mapping


def local_labels(
    labels: Mapping[int, Collection[str]], starts: Iterable[int], functions_at: Callable[[int], Iterable[str]]
) -> set[str]:
    """The names among `labels` that begin no function. `starts` are those of the symbols that surely do.

    NASM writes the label `.loop` of `copy` as `copy.loop`, and a macro's as `..@12.loop`. A dot alone says nothing,
    since Go and OCaml have one in every name: what precedes it must be the function that the label lies in.
    """
    if not any("." in name for names in labels.values() for name in names):
        return set()
    functions = set(starts)

    def names_at(start: int) -> set[str]:
        names = set(labels.get(start, ()))
        return names.union(functions_at(start)) if start in functions else names

    local: set[str] = set()
    before: set[str] = set()
    passed = None
    for start in sorted(functions.union(labels)):
        if start not in labels:
            passed = start  # Its names are decoded only if a label follows.
            continue
        if passed is not None:
            before, passed = names_at(passed), None
        here = names_at(start)
        for name in labels[start]:
            owner, dot, _ = name.partition(".")
            if dot and (not owner or owner in before or owner in here):
                local.add(name)
        if not here <= local:
            before = here
    return local
