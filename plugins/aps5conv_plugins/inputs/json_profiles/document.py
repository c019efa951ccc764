"""A source's JSON, parsed once for all the inputs that ask. Of a file that is cut off, the part that is whole."""

import codecs
import json
import re
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from aps5conv.api import Error, Source

_BLANKS = " \t\r\n"
_SPACE = re.compile(f"[{_BLANKS}]*")
_PART_OF_A_TOKEN = re.compile(r"[\w.+\\-]{0,32}")
_value_at = json.JSONDecoder().raw_decode


class Document(NamedTuple):
    root: Any
    is_cut_off: bool = False
    flaw: Error | None = None
    """Why it cannot be parsed."""


_parsed: WeakKeyDictionary[Source, Document] = WeakKeyDictionary()


def of(source: Source) -> Document:
    if source not in _parsed:
        _parsed[source] = _parse(source)
    return _parsed[source]


def take(source: Source) -> Document:
    """For the reader, after which nobody needs it."""
    return _parsed.pop(source, None) or _parse(source)


def _escape(failure: UnicodeError) -> tuple[str | bytes, int]:
    """`backslashreplace` within a JSON string. Names that differ only in such bytes must stay apart."""
    escapes, end = codecs.backslashreplace_errors(failure)
    return str(escapes).replace("\\", "\\\\"), end


codecs.register_error("aps5conv.json", _escape)


def _parse(source: Source) -> Document:
    # A crash leaves zeros at the end, and `copy a+b` a Ctrl-Z.
    text = source.data.decode(json.detect_encoding(source.data), "aps5conv.json").rstrip(f"{_BLANKS}\0\x1a")
    try:
        return _whole_or_cut(text)
    except json.JSONDecodeError as failure:
        problem = f"the JSON is malformed at column {failure.colno} ({failure.msg.removesuffix(' at')})"
        return Document(None, flaw=source.error(failure.lineno, problem, "mend it, or copy the file again"))
    except RecursionError:
        problem = "the JSON is nested more deeply than any profile"
    except ValueError:
        problem = "a number in the JSON has thousands of digits"
    return Document(None, flaw=source.error(None, problem, "give the file that the recorder wrote"))


def _whole_or_cut(text: str) -> Document:
    start = _past_space(text, 0)
    if text.startswith("[", start) and (last := text.removesuffix("]").rstrip(_BLANKS)).endswith(("}", ",")):
        # A list of trace events may lack its bracket, and have a comma after the last one.
        closed = last.removesuffix(",") + "]"
    else:
        closed = text
    try:
        return Document(json.loads(closed))
    except json.JSONDecodeError as failure:
        is_at_the_end = _PART_OF_A_TOKEN.fullmatch(text, min(failure.pos, len(text))) and failure.msg != "Extra data"
        is_at_the_bracket = closed is not text and failure.pos >= len(closed) - 1
        if not (is_at_the_end or is_at_the_bracket or failure.msg.startswith("Unterminated string")):
            raise
    if text.startswith("[", start):
        return Document(_whole_items(text, start), is_cut_off=True)
    return Document(_whole_members(text, start), is_cut_off=True)


def _whole_members(text: str, position: int) -> dict[str, Any]:
    """Of the object that opens here. If the cut is in a member that is a list, its whole items are kept."""
    members = {}
    while (key := _whole_value(text, position + 1)) and isinstance(key[0], str):
        name, colon = key
        if value := _whole_value(text, colon + 1):
            members[name], position = value
            continue
        start = _past_space(text, colon + 1)
        if text.startswith("[", start):
            members[name] = _whole_items(text, start)
        break
    return members


def _whole_items(text: str, position: int) -> list[Any]:
    """Of the list that opens here."""
    items = []
    while value := _whole_value(text, position + 1):
        item, position = value
        items.append(item)
    return items


def _whole_value(text: str, position: int) -> tuple[Any, int] | None:
    """The value here, and the place of the sign that follows it."""
    try:
        value, end = _value_at(text, _past_space(text, position))
    except json.JSONDecodeError:
        return None
    end = _past_space(text, end)
    may_have_had_more_digits = isinstance(value, int | float) and not text.startswith((",", "]"), end)
    return None if may_have_had_more_digits else (value, end)


def _past_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
