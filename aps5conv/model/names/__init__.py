"""From a symbol to the name that people read."""

import re
from collections.abc import Iterable
from typing import Literal

from aps5conv.model.names import rust
from aps5conv.model.names.demangling import demangle

NameStyle = Literal["full", "short", "raw"]

MANGLED = ("_Z", "?", "_R")
# Without its number, `.clone` or `.part` is a method of another language.
_NUMBERED_CLONES = "cold|hot|isra|constprop|part|lto_priv|localalias|clone|llvm|specialized|__uniq|__part"
_CLONE_SUFFIX = rf"\.(?:(?:{_NUMBERED_CLONES})(?:\.\d+)+|cold|localalias)"
_CLONE = re.compile(rf"{_CLONE_SUFFIX}(?=\.|$)")
_SHOWN_CLONE = re.compile(r"(?: \[clone [^\]]{1,60}\]){1,8}$")
_START_OF_A_SUFFIX = re.compile(r"\.(?!_anon_|_\d)")  # GCC calls a type without a name `._anon_7`, or formerly `._7`.
_SUFFIX_PART = re.compile(r"\.[^.]*(?:\.\d+(?=\.|$))*")
_NID_LENGTH = 11
_HASH_SUFFIX = "_nid_no_patch_cut"
_NID = re.compile(r"(?<=\w)(?:_nid_(?:postfix|no_patch_cut|no_patch|disambig\d+)){1,8}\b")

# Most names are of this kind once their templates are gone, and need no parser. One with a return type has a scope.
_SIMPLE = re.compile(
    r"""(?ax)
        (?: (?:[A-Za-z_]\w*+::)*+ [A-Za-z_]\w*+ (?:\ const)? [*&]*+ \ (?=\w++::) )?
        (?P<name> (?:[A-Za-z_]\w*+:: | \(anonymous\ namespace\)::)*+ ~?[A-Za-z_]\w*+ )
        \( (?![\d:]) (?:[\w *&,]++ | :: | \(anonymous\ namespace\)::)*+ \) (?:\ const)?
    """
)
_PLAIN_TEMPLATE = re.compile(r"<(?<=\w<)[\w :,*&]++>(?![\w<])", re.A)
_USUAL_NESTING = 6
# What compilers and profilers put around a signature. A short name keeps it.
_LEAD = r"""(?x)
    (?: (?!operator)[\w.+-]++[!`](?! = | \((?!anonymous) ) )?
    (?: (?:non-virtual|virtual|covariant\ return)\ thunk\ to[ ] | invocation\ function\ for\ block\ in[ ]
      | (?: (?:non-)?transaction\ clone | TLS\ (?:init|wrapper)\ function | thread-local\ \w+\ routine
          | guard\ variable | vtable | VTT | typeinfo(?:\ name)? )\ for[ ] )?"""
_TAIL = rf"(?: \[clone [^\]]+\]| \[[^\]]+:(?:\d+|\?)\]| \(\.[\w.]+\)|@@?[\w.]+|_\[\w\]|{_CLONE_SUFFIX})++$"
_LONGEST_TAIL = 300


def display_name(symbol: str, style: NameStyle) -> str:
    """The symbol demangled, and without AnyPS5's `_nid_` suffixes. A symbol that is not understood stays as it is."""
    if style == "raw":
        return symbol
    if symbol.endswith("@plt") and not symbol.endswith("@plt@plt"):
        return display_name(symbol.removesuffix("@plt"), style) + "@plt"
    if "_nid_" in symbol:
        symbol = _NID.sub("", symbol)
    name, clones = symbol, ""
    if symbol.startswith(rust.LEGACY_STARTS) and (legacy := rust.legacy(symbol)):
        return legacy.path + _shown_clones(legacy.suffix)
    if symbol.startswith(MANGLED):
        stem, suffix = _split_off_suffix(symbol)
        if demangled := demangle(stem):
            name = _NID.sub("", demangled) if "_nid_" in demangled else demangled
            clones = _shown_clones(suffix) if suffix else ""
    elif "$" in symbol:
        name = rust.unescaped(symbol)
    return (shorten(name) if style == "short" and not rust.is_symbol(symbol) else name) + clones


def _split_off_suffix(symbol: str) -> tuple[str, str]:
    dot = None if symbol.startswith("?") else _START_OF_A_SUFFIX.search(symbol)
    return (symbol[: dot.start()], symbol[dot.start() :]) if dot else (symbol, "")


def _shown_clones(suffix: str) -> str:
    return "".join(f" [clone {part}]" for part in _SUFFIX_PART.findall(suffix))


def looks_like_a_nid(symbol: str) -> bool:
    """Whether it has the form of the hash under which a game's module exports a function. Some true names have too."""
    if symbol[_NID_LENGTH : _NID_LENGTH + 1] not in ("", "#", "@"):  # As for nearly all, and quicker than the pattern.
        return False
    return bool(re.fullmatch(r"[A-Za-z0-9+-]{10}[AEIMQUYcgkosw048](#[^@]*)?(@plt)?", symbol))


def is_a_hosts_hash(symbol: str) -> bool:
    """Whether it is the second name under which a host library exports a function: a NID, and a suffix."""
    return symbol.endswith(_HASH_SUFFIX) and looks_like_a_nid(symbol.removesuffix(_HASH_SUFFIX))


def folded_into(symbol: str, aliases: Iterable[str]) -> tuple[str, ...]:
    """Of the names of one piece of code, those of other functions. `free` and `__libc_free` are one function."""

    def plain(name: str) -> str:
        return without_clones(display_name(name.removesuffix(".localalias"), "full")).strip("_")

    own = plain(symbol)
    # `NID#guest` is the hash of a name, and no other function.
    names = (alias for alias in aliases if "#" not in alias and not is_a_hosts_hash(alias))
    others = {plain(alias): alias for alias in sorted(names, reverse=True)}
    return tuple(sorted(alias for name, alias in others.items() if _bare(name) != _bare(own)))


def _bare(name: str) -> str:
    """Without what marks a name as a second one: glibc's prefixes, or a suffix that says so."""
    return name.removeprefix("GI_").lstrip("_").removeprefix("libc_").removesuffix("_alias")


def without_clones(name: str) -> str:
    """The name of the function that the compiler split or specialised to make this one."""
    if "." not in name and "[" not in name:  # Neither pattern can match, and they are slow on long names.
        return name
    return _CLONE.sub("", _SHOWN_CLONE.sub("", name))


def without_place(name: str) -> str:
    """Without what tells inlined namesakes apart, as in `update [audio.cpp:14]` and `operator() [draw.cpp]`."""
    if not name.endswith("]"):
        return name
    bare, _, place = name.rpartition(" [")
    is_a_lambda = bare.rpartition("!")[2].startswith("operator()") and not place.startswith("clone ")
    return bare if bare and (is_a_lambda or re.search(r":(?:\d+|\?)\]$", place)) else name


def shorten(name: str) -> str:
    """A C++ name without its return type, template arguments and argument list. Any other name stays whole."""
    if "(" not in name and "<" not in name and not name.startswith("[thunk]"):
        return name
    if rust.looks_demangled(name):
        return name
    if "operator" not in name and (simple := _SIMPLE.fullmatch(_without_plain_templates(name))):
        return simple["name"]
    return _parsed(name)


def _parsed(name: str) -> str:
    from aps5conv.model.names.cpp import own_name  # Its patterns take a while to compile.

    lead = re.match(_LEAD, name)
    tail = None if name.endswith((")", "const")) and " (." not in name else re.search(_TAIL, name[-_LONGEST_TAIL:])
    before, after = lead[0] if lead else "", tail[0] if tail else ""
    short = own_name(name.removeprefix(before).removesuffix(after))
    return f"{before}{short}{after}" if short else name


def _without_plain_templates(name: str) -> str:
    """Those of types and numbers alone, as far as they are nested as deeply as is usual."""
    for _ in range(_USUAL_NESTING):
        if "<" not in name:
            break
        name, removed = _PLAIN_TEMPLATE.subn("", name)
        if not removed:
            break
    return name
