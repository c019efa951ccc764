"""Gives an inlined function one name on both sides of a diff.

Debug information may have only a bare name for an inlined copy: `blend`, where the symbol is `blend(unsigned int)`.
A symbol source adds a place to such a name if it has namesakes, which may have been sampled on one side only.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.model.function import Function
from aps5conv.model.module import rebuilt
from aps5conv.model.names import MANGLED, display_name, without_clones, without_place
from aps5conv.model.profile import Profile
from aps5conv.model.source_paths import parts_of

_LAMBDA = "operator()"

_File = tuple[str, str]
"""The names of a module and of a source file, in lower case."""


def with_bare_names(profiles: Sequence[Profile]) -> list[Profile]:
    bare = bare_functions(profiles)
    if not bare:
        return list(profiles)
    return [rewrite_functions(profile, [bare.get(each, each) for each in profile.functions]) for profile in profiles]


def bare_functions(profiles: Sequence[Profile]) -> dict[Function, Function]:
    """Those that change. A lambda keeps its file, unless a side was saved by a release that gave it none."""
    every = [function for profile in profiles for function in profile.functions if function.module]
    keeps_lambdas = not any(function.symbol == _LAMBDA and function.start is None for function in every)
    bare_name_of = _called_and_inlined(profiles)
    changed = {}
    for function in every:
        assert function.module
        name = bare_name_of.get((function.module.name.lower(), function.symbol)) or without_place(function.symbol)
        if name != function.symbol and not (keeps_lambdas and name.startswith(_LAMBDA)):
            changed[function] = function._replace(symbol=name, given_name="")
    return changed


def _called_and_inlined(profiles: Sequence[Profile]) -> dict[tuple[str, str], str]:
    """By module and symbol, the bare name under which a build inlined it, if no other of its file has that name."""
    moved = rebuilt(module for profile in profiles for module in profile.modules)
    if not moved or not all(profile.has_lines for profile in profiles):
        return {}
    inlined: dict[_File, set[str]] = defaultdict(set)
    for symbol, file in _with_files(profiles, slice(1, None)):
        if file[0] in moved and not symbol.startswith(MANGLED):
            inlined[file].add(without_place(symbol))
    called: dict[tuple[str, str], set[str]] = defaultdict(set)
    for symbol, file in _with_files(profiles, slice(1)):
        if file in inlined and (name := _bare_name(symbol)) in inlined[file]:
            called[file[0], name].add(symbol)
    return {
        (module, symbol): name
        for (module, name), symbols in called.items()
        if len(set(map(without_clones, symbols))) == 1
        for symbol in symbols
    }


def _with_files(profiles: Sequence[Profile], levels: slice) -> Iterator[tuple[str, _File]]:
    """The symbols at these levels of inlining."""
    for profile in profiles:
        for index, file in {frame[:2] for frames in set(profile.frames) for frame in frames[levels]}:
            function = profile.functions[index]
            if file and function.module and function.kind == "named":
                yield function.symbol, (function.module.name.lower(), parts_of(file)[-1].lower())


def _bare_name(symbol: str) -> str:
    """A PDB has a function's scopes. GCC has none for one that is static or in an anonymous namespace."""
    name = without_clones(display_name(symbol, "short"))
    own = name.rpartition("::")[2]
    is_static = f"L{len(own)}{own}" in symbol
    return own if is_static or "(anonymous namespace)" in name else name
