"""Finds the function's own name in a demangled C++ signature, as LLVM, GNU and MSVC spell them.

    public: A<int> * __cdecl ns::B<int>::get(int) const
                             ns::B     ::get

No demangler takes demangled text, and most names that reach us from PDBs and other tools are just that.
"""

import re
from typing import NamedTuple

from aps5conv.model.names.brackets import UnbalancedError, end_of_group

_DEEPEST = 8
_BUILT_IN_TYPE = re.compile(
    r"void|bool|char(8_t|16_t|32_t)?|wchar_t|short|int|long|signed|unsigned|float|double|auto|__int\d+|__float128|half"
)
_MODIFIER = re.compile(
    r"const|volatile|restrict|struct|class|union|enum|typename|static|virtual|inline|complex|_Complex"
    r"|__(cdecl|(std|this|fast|vector|clr|reg)call|ptr64|restrict|unaligned)"
)
_ACCESS = re.compile(r'(?:\[thunk\]: ?)?(?:(?:public|protected|private): )?(?:extern "C" )?')
_WORD = re.compile(
    r"""(?x)
        (?P<operator> operator\b\ ?
            (?: \(\) | \[\] | <=> | <<=?(?![\w:]|\(anonymous\ namespace) | >>=? | ->\*? | && | \|\| | \+\+ | --
              | [-+*/%^&|~!=<>,]=? | ""\ ?\w+ | (?:new|delete)\b(?:\ ?\[\])? | co_await\b ) )
      | (?P<conversion> operator(?=\ ) )
      | (?P<computed> (?:decltype|typeof)\ ?(?=\() )
      | ~?(?:[^\W\d]|\$)[\w$]* | \(anonymous\ namespace\) | '[\w-]+' | <(?:lambda|unnamed|auto|decltype)[\w-]*>
      | \{[cd]tor\}
      | (?P<group> (?=`|\{(?:lambda|unnamed|default\ arg)) )
    """
)
_TAGS = re.compile(r"(?:\[abi:\w+\])*(?:`(?:adjustor|vtordisp\w*)\{[-\d, ]+\}' ?|\{\d+, \{flat\}\})?")
_QUALIFIERS = r"(?: ?(?:(?:const|volatile|restrict|noexcept|__ptr64|__restrict|__unaligned)\b|&))*+"
_AFTER_ARGUMENTS = re.compile(_QUALIFIERS)
_END = re.compile(r" ?$| -> | requires | \[(?:enable_if:|with )")
_AFTER_A_CONVERSION = re.compile(rf"{_QUALIFIERS}(?: ?$|::)")
# The rest of `operator<char> char *`, after its first angle.
_MSVC_CONVERSION = re.compile(r"[\w :,*&]+>(?= \w)")
_TYPE_TEXT = re.compile(r"(?:[\w$ *&\[\]']|::|\(anonymous namespace\)|`anonymous namespace')*+")
_BETWEEN_WORDS = re.compile(r"(?: vector\[\d+\]| __vector\(\d+\))?(?:::\*)?[ *&]*+")
_POINTER = re.compile(r"\((?:__(?:cdecl|\w+call) ?)?(?:[*&]|[\w:]+(?:<[^()]*>)?::\*)")
# What stands in the brackets of `frame(12)`, `f(a.py:3)`, Swift's `f(x:)` and Julia's `f(::Int)`.
_NO_TYPES = re.compile(r"\((?:[\d\"]|::|[^<({\[`]*?(?:\w[.=/]\w|(?<!:):(?!:)))")


class _NotCppError(Exception):
    pass


class _Name(NamedTuple):
    """Words joined by `::`. The flags are those of the last."""

    short: str
    end: int
    is_template: bool
    has_arguments: bool
    is_local: bool
    """Whether an earlier word is a function."""


def own_name(signature: str, depth: int = 0) -> str | None:
    """The qualified name, without its return type, template arguments and argument list. None if it is no C++."""
    try:
        return _declared(signature, depth)
    except (_NotCppError, UnbalancedError):
        return None


def _declared(text: str, depth: int) -> str:
    position = _skip(_ACCESS, text, 0)
    return_type: list[str] = []
    while True:
        if return_type and _POINTER.match(text, position):
            # It returns a pointer to a function or an array, and so stands inside that type: void (*pick(int))(char)
            if depth > _DEEPEST:
                raise _NotCppError
            return _declared(f"void {text[position + 1 : end_of_group(text, position) - 1]}", depth + 1)
        name = _name(text, position, depth)
        if _END.match(text, name.end):
            break
        after = _skip(_BETWEEN_WORDS, text, name.end)
        if (name.has_arguments and not name.is_local) or after == name.end:
            raise _NotCppError
        is_class_of_a_member = text.startswith("::*", name.end)
        if name.is_local:  # The words so far were the return type of the function that this type is in.
            return_type = ["auto"]
        elif not is_class_of_a_member:
            return_type.append(name.short)
        position = after
    if return_type and not name.is_local and not _can_return(return_type, name):
        raise _NotCppError
    return name.short


def _can_return(words: list[str], name: _Name) -> bool:
    """Whether the words are one type, and not the start of a phrase such as `Load level(forest)`."""
    types = [word for word in words if not _MODIFIER.fullmatch(word)]
    own_types = [word for word in types if not _BUILT_IN_TYPE.fullmatch(word)]
    if not own_types:
        return name.has_arguments or name.is_template or "::" in name.short
    if len(types) > 1:
        return False
    has_modifiers = len(words) > 1
    is_qualified = "::" in name.short or "::" in own_types[0]
    return name.is_template or (name.has_arguments and (has_modifiers or is_qualified))


def _name(text: str, position: int, depth: int) -> _Name:
    words = []
    is_local = False
    while True:
        word, position = _word(text, position, depth)
        tags_start, position = position, _skip(_TAGS, text, position)
        words.append(word + text[tags_start:position].rstrip())
        if word.startswith("operator") and text.startswith(" <", position):
            position += 1
        is_template = text.startswith("<", position)
        while text.startswith("<", position):  # MSVC gives a constructor its class's arguments, and then its own.
            position = end_of_group(text, position)
        if word == "operator<" and (template := _MSVC_CONVERSION.match(text, tags_start)):
            target, position = _conversion_target(text, template.end())
            words[-1], is_template = f"operator{target}", True
        if has_arguments := text.startswith("(", position) and not _POINTER.match(text, position):
            end = end_of_group(text, position)
            if _NO_TYPES.match(text, position, end):
                raise _NotCppError
            position = _skip(_AFTER_ARGUMENTS, text, end)
        if not text.startswith("::", position) or text.startswith("::*", position):
            return _Name("::".join(words), position, is_template, has_arguments, is_local)
        is_local = is_local or has_arguments
        position += len("::")


def _word(text: str, start: int, depth: int) -> tuple[str, int]:
    """One part of a qualified name, and its end."""
    match = _WORD.match(text, start)
    if not match:
        raise _NotCppError
    if match.lastgroup == "conversion":
        target, end = _conversion_target(text, match.end())
        return f"operator{target}", end
    if match.lastgroup == "computed":
        return "auto", end_of_group(text, match.end())
    if match.lastgroup == "group":
        end = end_of_group(text, start)
        # MSVC quotes the whole signature of the function that a lambda is in.
        if text[start] == "`" and depth < _DEEPEST and (host := own_name(text[start + 1 : end - 1], depth + 1)):
            return f"`{host}'", end
        return _without_templates(text[start:end]), end
    return match[0], match.end()


def _without_templates(text: str) -> str:
    """For the arguments in GNU's `{lambda(A<int>)#1}`."""
    for _ in range(_DEEPEST):
        text = re.sub(r"(?<=\w)<[^<>]*>", "", text)
    return text


def _conversion_target(text: str, position: int) -> tuple[str, int]:
    """The type in `operator TYPE() const`, and its end. It may have brackets of its own: `void (*)()`."""
    parts = []
    follows_a_pointer = False
    while True:
        start, position = position, _skip(_TYPE_TEXT, text, position)
        parts.append(text[start:position])
        if not text.startswith(("<", "("), position):
            return "".join(parts), position
        end = end_of_group(text, position)
        if text[position] == "(":
            is_pointer = bool(_POINTER.match(text, position))
            is_the_types = is_pointer or (follows_a_pointer and not parts[-1])
            if not is_the_types and _AFTER_A_CONVERSION.match(text, end):
                return "".join(parts), position
            parts.append(text[position:end])
            follows_a_pointer = is_pointer
        position = end


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
