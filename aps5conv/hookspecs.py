"""The four hooks. They only register: each returns descriptors, and does no work."""

from collections.abc import Iterable

import pluggy

from aps5conv.descriptors import Input, Locator, Output, SymbolSource

PROJECT = "aps5conv"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def aps5conv_inputs() -> Iterable[Input]:
    """Formats to read."""
    raise NotImplementedError


@hookspec
def aps5conv_locators() -> Iterable[Locator]:
    """Places to look for modules and PDBs."""
    raise NotImplementedError


@hookspec
def aps5conv_symbol_sources() -> Iterable[SymbolSource]:
    """Ways to name addresses in a binary."""
    raise NotImplementedError


@hookspec
def aps5conv_outputs() -> Iterable[Output]:
    """Formats to write."""
    raise NotImplementedError
