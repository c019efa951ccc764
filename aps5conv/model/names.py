"""From a symbol to the name that people read."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Literal

NameStyle = Literal["full", "short", "raw"]

MANGLED = ("_Z", "?", "_R")
# The demangler recurses on the C stack, which a longer name could overflow.
_LONGEST_MANGLED = 4096
_USUAL_NESTING = 8
_CLONE_KINDS = "cold|hot|isra|constprop|part|lto_priv|localalias|clone|llvm|specialized|__uniq"
_CLONE = re.compile(rf"\.(?:{_CLONE_KINDS})(?:\.\d+)*(?=\.|$)")
_SHOWN_CLONE = re.compile(r"(?: \[clone [^\]]{1,60}\]){1,8}$")
_SUFFIX_PART = re.compile(r"\.[^.]*(?:\.\d+(?=\.|$))*")
_NID = re.compile(r"(?<=\w)(?:_nid_(?:postfix|no_patch_cut|no_patch|disambig\d+))+\b")

_TOKEN = r"""(?x)
    (?:
        \(anonymous\ namespace\) | `anonymous\ namespace'
      | \boperator\b\ ?(?: \(\) | \[\] | <=> | <<=?(?![\w:]) | >>=? | ->\*? | &&|\|\||\+\+|-- | [-+*/%^&|~!=<>,]=?
                         | ""\ ?\w+ | (?:[\w:*&\[\]]|\ (?!<))+ )
      | \{[^{}]*\} | `[\w\ ]+' | <lambda\w*> | \[abi:\w+\]
    ) | [^\s<>(){}`\[:*&]+ | .
    """
# Most names are of this kind once their template arguments are gone, and need no tokens.
_INNERMOST_TEMPLATE = re.compile(r"<(?!lambda)[^<>()]*>")
_ANGLED_OPERATOR = re.compile("operator[<> -]")
_SIMPLE = re.compile(r"([\w:~]+)\([^()<>]*\)(?: const)?")
_QUALIFIERS = frozenset(["const", "volatile", "restrict", "noexcept", "__ptr64", "__restrict", "&", " "])


@lru_cache(1 << 14)  # A writer often asks for a name, its spelling and its short form.
def display_name(symbol: str, style: NameStyle) -> str:
    """The symbol demangled, and without AnyPS5's `_nid_` suffixes. A symbol that is not understood stays as it is."""
    if style == "raw":
        return symbol
    if symbol.endswith("@plt") and not symbol.endswith("@plt@plt"):
        return display_name(symbol.removesuffix("@plt"), style) + "@plt"
    if "_nid_" in symbol:
        symbol = _NID.sub("", symbol)
    name, clones = symbol, ""
    if symbol.startswith(MANGLED):
        stem, dot, suffix = (symbol, "", "") if symbol[0] == "?" else symbol.partition(".")
        if demangled := _demangle(stem):
            name = _NID.sub("", demangled) if "_nid_" in demangled else demangled
            clones = "".join(f" [clone {part}]" for part in _SUFFIX_PART.findall(dot + suffix)) if dot else ""
    return (shorten(name) if style == "short" else name) + clones


def looks_like_a_nid(symbol: str) -> bool:
    """Whether it has the form of the hash under which a game's module exports a function. Some true names have too."""
    return bool(re.fullmatch(r"[A-Za-z0-9+-]{10}[AEIMQUYcgkosw048](#[^@]*)?(@plt)?", symbol))


def folded_into(symbol: str, aliases: Iterable[str]) -> tuple[str, ...]:
    """Of the names of one piece of code, those of other functions. `free` and `__libc_free` are one function."""

    def plain(name: str) -> str:
        return without_clones(display_name(name.removesuffix(".localalias"), "full")).strip("_")

    own = plain(symbol)
    # `NID#guest` is the hash of a name, and no other function.
    others = {plain(alias): alias for alias in sorted(aliases, reverse=True) if "#" not in alias}
    return tuple(sorted(alias for name, alias in others.items() if _bare(name) != _bare(own)))


def _bare(name: str) -> str:
    """Without what marks a name as a second one: glibc's prefixes, or a suffix that says so."""
    return name.removeprefix("GI_").lstrip("_").removeprefix("libc_").removesuffix("_alias")


def without_clones(name: str) -> str:
    """The name of the function that the compiler split or specialised to make this one."""
    return _CLONE.sub("", _SHOWN_CLONE.sub("", name))


def shorten(name: str) -> str:
    """A demangled C++ name without its return type, template arguments and argument list."""
    if "(" not in name and "<" not in name:
        return name
    if clones := _SHOWN_CLONE.search(name):
        return shorten(name[: clones.start()]) + clones[0]
    if name.endswith(")@plt"):
        return shorten(name.removesuffix("@plt")) + "@plt"
    if name.startswith("<"):  # Rust's `<T as Trait>::method` has nothing to spare.
        return name
    plain = name if _ANGLED_OPERATOR.search(name) else _without_templates(name)
    if simple := "operator" not in plain and _SIMPLE.fullmatch(plain):
        return simple[1]
    kept: list[str] = []
    prefix = ""
    depth = 0
    after_arguments = False
    for token in re.findall(_TOKEN, plain):
        if token in ("<", "("):
            depth += 1
        elif token in (">", ")") and depth:
            depth -= 1
            after_arguments = not depth and token == ")" and bool(kept)
        elif depth or (after_arguments and token in _QUALIFIERS):
            continue
        elif token in (" ", "*", "&"):  # What came before was a return type or a calling convention.
            if kept and (not kept[-1].startswith("operator") or token != " "):
                prefix += "".join(kept) + " "
                kept.clear()
        else:
            after_arguments = False
            kept.append(token)
    if depth or not kept:
        return name
    short = "".join(kept)
    return prefix + short if prefix.endswith(("thunk to ", "function for ")) else short


def _without_templates(name: str) -> str:
    for _ in range(_USUAL_NESTING):
        name, removed = _INNERMOST_TEMPLATE.subn("", name)
        if not removed or "<" not in name:
            break
    return name


def _demangle(symbol: str) -> str | None:
    try:
        return _demangler()(symbol) if len(symbol) <= _LONGEST_MANGLED else None
    except ValueError:
        return None


@cache
def _demangler() -> Callable[[str], str | None]:
    try:
        from pycxxfilt import demangle
    except ImportError:
        return lambda symbol: None
    return demangle
