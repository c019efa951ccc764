"""Makes the functions of several runs comparable, though they come from different builds or kinds of file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from aps5conv.analysis.grouping import one_address_row
from aps5conv.analysis.inlined_names import bare_functions, with_bare_names
from aps5conv.analysis.merge import common_grouping
from aps5conv.analysis.pairing import pair
from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.analysis.script_paths import functions_with_equal_paths, with_equal_paths
from aps5conv.analysis.text_profiles import note_unknown_builds, recognise_spellings
from aps5conv.analysis.unequal_inlining import note_inlining_in_text, with_equal_inlining
from aps5conv.analysis.unequal_names import named_unequally, seem_named_unequally
from aps5conv.base.text import listed, printable
from aps5conv.model.function import UNNAMED_CODE, WHOLE_MODULE, Function, in_one_style
from aps5conv.model.module import NO_MODULE, Module, rebuilt
from aps5conv.model.names import NameStyle, rust, without_clones
from aps5conv.model.names.labels import split_native
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context

_PERHAPS_COLD = re.compile(r"(?!.*\.\d)[\w./]+\.cold")
_GENERATED_CODE = r"perf-\d+\.map|jit-\d+(?:\.dump)?|jitted-\d+-\d+\.so"


def join(profiles: Sequence[Profile], context: Context) -> list[Profile]:
    """The profiles with functions that are told apart by module name and function name alone."""
    common_grouping(profiles, context.settings.by)  # Raises if they differ.
    profiles = with_bare_names(with_equal_paths(recognise_spellings(profiles, context.settings.by)))
    _say_what_is_named_unequally(profiles, context)
    note_unknown_builds(profiles, context)
    note_inlining_in_text(profiles, context)
    profiles = with_equal_inlining(profiles, context)
    return [rewrite_functions(profile, rows) for profile, rows in zip(profiles, _rows(profiles, context), strict=True)]


def rows_to_be(profiles: Sequence[Profile], context: Context) -> list[list[Function]]:
    """For each function of profiles that are `evened_out`, the row that `join` would count it in."""
    bare = bare_functions(profiles)
    renamed = [
        replace(profile, functions=[bare.get(function, function) for function in functions])
        for profile, functions in zip(profiles, functions_with_equal_paths(profiles), strict=True)
    ]
    return _rows(renamed, context._silenced())


def _say_what_is_named_unequally(profiles: Sequence[Profile], context: Context) -> None:
    name_of = {module.name.lower(): module.name for profile in profiles for module in profile.modules}
    one_sided = named_unequally(profiles)
    if one_sided and profiles[0].grouping != "module":
        names = listed(sorted(name_of[name] for name in one_sided))
        context.warn(
            f"{names}: the file, or its symbols or PDB, was found for one side only, so it is compared as a whole; "
            "pass --before-libs and --after-libs, or save the baseline again with those files at hand"
        )
    if perhaps := seem_named_unequally(profiles) - one_sided:
        names = listed(sorted(name_of[name] for name in perhaps))
        context.note(f"{names}: one side may have more symbols, so functions that come and go may only have new names")


def _rows(profiles: Sequence[Profile], context: Context) -> list[list[Function]]:
    every_module = [module for profile in profiles for module in profile.modules]
    generated = _generated_anew(profiles)
    modules = {module.name.lower(): Module(module.name) for module in every_module}
    modules |= dict.fromkeys(generated, Module("[jit]"))
    moved = rebuilt(every_module) | generated | {NO_MODULE}
    one_sided = named_unequally(profiles)
    style = context.settings.names or "full"
    folded = _folded_groups(profiles, style)
    labels = _address_labels(profiles)

    @cache  # Most functions are on both sides.
    def joined(function: Function) -> Function:
        name = function.module.name.lower() if function.module else ""
        module = modules.get(name)
        if module and function.kind == "group" and function.start is None:
            return Function(module.name, module, kind="group")
        if name in one_sided:
            return Function(WHOLE_MODULE, module)
        if function._has_a_name and not _is_a_guessed_start(function):
            lasting = _lasting_name(function, style)
            group = folded.get((name, lasting), (lasting,))
            return Function(group[0], module, kind=function.kind).with_aliases(group[1:])
        if name in moved:
            return Function(UNNAMED_CODE, module)
        symbol = labels[name, function.start] if function.kind == "group" and module else function.symbol
        return Function(symbol, module, function.start, function.kind)

    sides = [list(map(joined, profile.functions)) for profile in profiles]
    same_build = {module.name.lower() for module in every_module if module.is_recorded} - moved
    return _paired(sides, same_build, context)


def evened_out(profiles: Sequence[Profile], context: Context) -> list[Profile]:
    """The profiles spelled and inlined alike, however each was saved, so that a pattern finds the same code in all."""
    names = {(each.symbol, each.name) for profile in profiles for each in profile.functions if each._is_styled}
    if len(names) > len({symbol for symbol, _ in names}):
        style = context.settings.names or "full"
        profiles = [rewrite_functions(profile, in_one_style(profile.functions, style)) for profile in profiles]
    return with_equal_inlining(recognise_spellings(profiles, context.settings.by), context)


def _generated_anew(profiles: Sequence[Profile]) -> set[str]:
    """The lower-case names of the modules of generated code, if they differ. Each holds the id of its process."""
    sides = []
    for profile in profiles:
        names = {function.module.name.lower() for function in profile.functions if function.module}
        sides.append({name for name in names if re.fullmatch(_GENERATED_CODE, name)})
    return set() if all(side == sides[0] for side in sides) else set.union(*sides)


def _paired(sides: list[list[Function]], same_build: set[str], context: Context) -> list[list[Function]]:
    """Gives one name to a function whose hash or number differs between the sides."""
    names: dict[Module | None, list[set[str]]] = defaultdict(lambda: [set() for _ in sides])
    for index, side in enumerate(sides):
        for function in side:
            if function._has_a_name:
                names[function.module][index].add(function.symbol)
    pairings = {
        module: pair(found, is_one_build=module is not None and module.name.lower() in same_build)
        for module, found in names.items()
    }
    if renumbered := sorted(name for pairing in pairings.values() for name in pairing.renumbered):
        context.note(f"{listed(renumbered)}: the number differs between the sides, and is taken for one function's")
    if together := sorted(name for pairing in pairings.values() for name in pairing.together):
        context.note(f"{listed(together)}: several functions are one row, because their hashes or numbers changed")

    def renamed(function: Function) -> Function:
        if function._has_a_name and (name := pairings[function.module].renamed.get(function.symbol)):
            return function._replace(symbol=name)
        return function

    return [list(map(renamed, side)) for side in sides]


def _address_labels(profiles: Sequence[Profile]) -> dict[tuple[str, int | None], str]:
    """One for each row of `--by address`, by module and RVA. It has each side's name for the function there."""
    rows: dict[tuple[str, int | None], list[Function]] = defaultdict(list)
    for row in (function for profile in profiles for function in profile.functions):
        if row.kind == "group" and row.module and row.start is not None:
            rows[row.module.name.lower(), row.start].append(row)
    return {place: one_address_row(same) for place, same in rows.items()}


def _is_a_guessed_start(function: Function) -> bool:
    return function.kind == "guess" and bool(re.fullmatch("sub_[0-9a-f]+", function.symbol))


def _folded_groups(profiles: Sequence[Profile], style: NameStyle) -> dict[tuple[str, str], tuple[str, ...]]:
    """By module and name, the names that share code in any of the profiles. They can be compared only together.

    The first is one that a profile shows by itself too.
    """
    groups: dict[tuple[str, str], tuple[str, ...]] = {}
    shown = set()
    for function in (function for profile in profiles for function in profile.functions if function.aliases):
        module = function.module.name.lower() if function.module else ""
        names = {_lasting_name(each, style) for each in (function, *function.twins)}
        names = names.union(*(groups.get((module, name), ()) for name in names))
        shown.add(_lasting_name(function, style))
        group = (*sorted(names & shown), *sorted(names - shown))
        groups |= {(module, name): group for name in group}
    return groups


def _lasting_name(function: Function, style: NameStyle) -> str:
    """The name that stays the same from build to build, whatever `--names` a profile was saved with."""
    given_name = "" if function._is_styled else function.given_name
    if style != "raw" and (legacy := rust.legacy(function.symbol)):
        return printable(f"{legacy.path}::h{legacy.hash}")
    if function.module is None and (native := split_native(function.symbol)) and not native[0]:
        return f"[unnamed] ({native[1]})"  # Its address is where the library was loaded this time.
    name = Function(function.symbol, style=style, given_name=given_name).name
    # In a text of any language, `Water.cold` may be a method. It is a clone if `pair` finds a `Water`.
    if function.module is None and _PERHAPS_COLD.fullmatch(name):
        return name
    return without_clones(name)
