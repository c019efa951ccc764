"""JSON may hold anything anywhere. These return what they are given, if it is what the format has in that place."""

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

_LARGEST = 2.0**63
_LAST_LINE = 1 << 31


class DamagedError(Exception):
    """Its text follows "the profile is damaged: "."""


def text(value: Any) -> str:
    """Empty for null. JSON can spell half of a surrogate pair, which no output could hold."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise DamagedError(f"a name is {value!r:.40}")
    return value if value.isascii() else value.encode(errors="replace").decode()


def line(value: Any) -> int:
    """0 for any of the ways in which a file says that it knows none."""
    return value if type(value) is int and 0 < value < _LAST_LINE else 0


def number(value: Any, what: str) -> float:
    if type(value) not in (int, float) or not -_LARGEST < value < _LARGEST:
        raise DamagedError(f"{what} is {value!r:.40}")
    checked: float = value
    return checked


def numbers(values: Any, what: str) -> list[float]:
    if not isinstance(values, list):
        raise DamagedError(f"{what} is missing")
    if not (set(map(type, values)) <= {int, float} and sum(map(abs, values)) < _LARGEST):
        for value in values:
            number(value, what)
    return values


def item(table: Sequence[T], index: Any, what: str) -> T:
    if type(index) is not int or not 0 <= index < len(table):
        raise DamagedError(f"there is no {what} {index!r:.40}")
    return table[index]


def same_length(*columns: Collection[Any]) -> None:
    if len(set(map(len, columns))) > 1:
        raise DamagedError("the columns of its samples differ in length")


def id_of(value: Any) -> int | None:
    """A thread's or process's id, which may be written as text or as `7.0`. None if it is no number."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19:
        return int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < _LARGEST else None
