"""Text cannot be given other `--names`. So a profile that is compared with it is spelled as the text is."""

from collections.abc import Iterable

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.model.function import Function, told_apart
from aps5conv.model.names import MANGLED, NameStyle, display_name, shorten
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context

_Name = tuple[str, str]
"""Those of a module and of a function."""


def in_the_style_of(text: Profile, profile: Profile, context: Context) -> Profile:
    """The profile with demangled or short names, where more of them then are in the text."""
    style = _coarser_style(text, profile)
    if style is None:
        return profile
    shown_in = context.settings.names or "full"
    if style == "short" and shown_in != "short":
        context.note(f"{text.title} seems to have short names, so overloads and a template's instances are one row")
    functions = told_apart([_in_style(function, style) for function in profile.functions])
    # In the usual case the symbols can stay, by which a view of code knows its function.
    is_usual = style == shown_in == "full"
    if not is_usual:
        functions = [_with_its_name_for_a_symbol(function, shown_in) for function in functions]
    return profile if functions == profile.functions else rewrite_functions(profile, functions)


def _coarser_style(text: Profile, profile: Profile) -> NameStyle | None:
    """None if the profile's symbols match the text best as they are."""
    written = _names(text.functions, "raw")
    styles: list[NameStyle] = ["raw", "full"]
    if not any(_has_arguments(name) for _, name in written):  # Else a bare name is an inlined copy's.
        styles.append("short")
    best = max(styles, key=lambda style: len(written & _names(profile.functions, style)))
    return None if best == "raw" else best


def _names(functions: Iterable[Function], style: NameStyle) -> set[_Name]:
    native = filter(_is_native, functions)
    return {(each.module.name if each.module else "", display_name(each.symbol, style)) for each in native}


def _has_arguments(name: str) -> bool:
    """An operator's short name may end in brackets too."""
    return name.endswith((")", ") const")) and "operator" not in name and shorten(name) != name


def _is_native(function: Function) -> bool:
    """A label without a module, such as `Load(forest)`, must not be taken for C++."""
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
