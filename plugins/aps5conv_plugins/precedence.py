"""A release that adds a built-in plugin must not break someone else's that had the name first."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TypeVar

from aps5conv.api import Input, Locator, Output, SymbolSource

D = TypeVar("D", Input, Locator, SymbolSource, Output)


def giving_way(descriptors: Iterable[D], *, always_ours: Collection[str]) -> list[D]:
    """`always_ours` has the names of the first release, which no other plugin can have had."""
    return [each if each.name in always_ours else replace(each, gives_way=True) for each in descriptors]
