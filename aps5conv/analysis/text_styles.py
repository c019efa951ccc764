"""Text keeps the `--names` that it was written with. So a profile that is compared with it takes on those."""

from collections.abc import Sequence, Set

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.model.function import Function, told_apart
from aps5conv.model.names import MANGLED, NameStyle, display_name
from aps5conv.model.profile import Profile

_FINEST_FIRST: tuple[NameStyle, ...] = ("raw", "full", "short")

_Name = tuple[str, str]
"""Those of a module and of a function."""


def in_the_style_of(texts: Sequence[Profile], profile: Profile, asked_for: NameStyle | None) -> Profile:
    """The profile spelled in the style that most of the texts' names have."""
    written = {_name(function, "raw") for text in texts for function in text.functions}
    style = _style_of(written, list(filter(_is_native, profile.functions))) if written else "raw"
    if style == "raw":
        return profile
    functions, shown_in = told_apart([_in_style(each, style) for each in profile.functions]), asked_for or "full"
    if (style, shown_in) != ("full", "full"):  # Only then, since a view of code knows a function by its symbol.
        functions = [_with_its_name_for_a_symbol(function, shown_in) for function in functions]
    return profile if functions == profile.functions else rewrite_functions(profile, functions)


def _style_of(written: Set[_Name], functions: Sequence[Function]) -> NameStyle:
    # Shortening is slow, and between two texts of one style few names are unmatched.
    unmatched = [function for function in functions if _name(function, "raw") not in written]
    if not any(_name(function, style) in written for function in unmatched for style in _FINEST_FIRST):
        return "raw"
    return max(_FINEST_FIRST, key=lambda style: sum(_name(function, style) in written for function in functions))


def _name(function: Function, style: NameStyle) -> _Name:
    return function.module.name if function.module else "", display_name(function.symbol, style)


def _is_native(function: Function) -> bool:
    """A label of another kind, such as `Load(forest)`, must not be taken for C++."""
    has_a_module = function.module is not None or "!" in function.symbol
    return function._has_a_name and (has_a_module or function.symbol.startswith(MANGLED))


def _in_style(function: Function, style: NameStyle) -> Function:
    if not _is_native(function) or (function.given_name and not function._is_styled):
        return function
    return function._replace(style=style, given_name="")


def _with_its_name_for_a_symbol(function: Function, style: NameStyle) -> Function:
    """As the text has it, so that `--names` does the same to both."""
    if not _is_native(function):
        return function
    name = function._replace(kind="named").name
    aliases = tuple(display_name(alias, function.style) for alias in function.aliases)
    return function._replace(symbol=name, style=style, given_name="").with_aliases(aliases)
