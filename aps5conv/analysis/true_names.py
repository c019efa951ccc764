"""A profile that was named without a dictionary has NIDs where another has the names that hash to them."""

from collections.abc import Sequence

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.model.function import Function
from aps5conv.model.names import looks_like_a_nid
from aps5conv.model.profile import Profile


def with_true_names(profiles: Sequence[Profile]) -> list[Profile]:
    """Each NID gets the name that any of the profiles has for it in that module."""
    functions = [each for profile in profiles for each in profile.functions if each.module and each._has_a_name]
    with_nids = {_module_of(function) for function in functions if looks_like_a_nid(function.symbol)}
    if not with_nids:
        return list(profiles)
    from aps5conv.model.names.nids import nid_of  # hashlib takes a while to load.

    true_names = {}
    for function in functions:
        if _module_of(function) in with_nids:
            name = function.symbol.removesuffix("@plt")
            true_names[_module_of(function), nid_of(name.encode(errors="replace"))] = name

    def renamed(function: Function) -> Function:
        nid = function.symbol.removesuffix("@plt").partition("#")[0]
        name = true_names.get((_module_of(function), nid))
        if name is None:
            return function
        return function._replace(symbol=f"{name}@plt" if function.symbol.endswith("@plt") else name, given_name="")

    results = []
    for profile in profiles:
        new = list(map(renamed, profile.functions))
        results.append(profile if new == profile.functions else rewrite_functions(profile, new))
    return results


def _module_of(function: Function) -> str:
    return function.module.name.lower() if function.module else ""
